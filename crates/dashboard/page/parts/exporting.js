// Saving runs as a document.

import { ask } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { action, dialog, outcomeBox } from '../lib/widgets.js';

const FORMATS = [
  { format: 'html', label: 'One HTML file', ending: 'html' },
  { format: 'markdown', label: 'Markdown', ending: 'md' },
  { format: 'csv', label: 'CSV', ending: 'csv' },
  { format: 'json', label: 'JSON', ending: 'json' },
];
const KEEP_MS = 60_000;

/** @param {string[]} runs */
export function exportButton(runs) {
  const content = (/** @type {() => void} */ close) => {
    const outcome = outcomeBox();
    const buttons = FORMATS.map(({ format, label, ending }) => {
      const save = async () => {
        /** @type {string} */
        const text = await ask('POST', 'export', { runs, format });
        const href = URL.createObjectURL(new Blob([text], { type: 'application/octet-stream' }));
        h('a', { href, download: `prill-bench.${ending}` }).click();
        setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
        close();
      };
      return action(label, '', save, outcome);
    });
    return [h('div.row', {}, buttons), outcome];
  };
  return h('button', { click: () => dialog('Export', '', content) }, 'Export');
}
