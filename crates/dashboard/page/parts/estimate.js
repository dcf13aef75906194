// Nothing is spent until the user has seen what it should cost.

import { ask } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { dollars } from '../lib/format.js';
import { table } from '../lib/table.js';
import { badge, dialog, form, notice } from '../lib/widgets.js';

/** @import { Column } from '../lib/table.js' */
/** @import { EstimateLine, Plan } from '../types.js' */

const priced = (/** @type {number | null} */ usd) => (usd == null ? 'unknown' : dollars(usd));

/** @type {Column<EstimateLine>[]} */
const COLUMNS = [
  { title: 'Model', namesRow: true, cell: (line) => [line.model, ' ', line.is_judge && badge('judge')] },
  { title: 'Requests', look: 'number', cell: (line) => `${line.requests}` },
  { title: 'Likely', look: 'number', cell: (line) => priced(line.usd) },
  { title: 'At most', look: 'number', cell: (line) => priced(line.max_usd) },
];

/**
 * Prices the work, and starts it if the user agrees.
 * @param {{ run: object } | { judge: object } | { resume: string[] }} wanted
 */
export async function propose(wanted) {
  /** @type {Plan} */
  const { id, estimate, warnings } = await ask('POST', 'plan', wanted);
  const work = async () => {
    await ask('POST', 'jobs', id);
    location.assign(`#/run?watch=${id.slice(0, 8)}`);
  };
  dialog('Before it starts', '', () =>
    form(
      { submit: 'Start', work },
      table('The estimate', COLUMNS, estimate.lines).element,
      h('p', {}, estimate.summary),
      warnings.map((warning) => notice('warn', warning)),
    ),
  );
}
