// The recommendation, how sure it is, and adopting it.

import { ask } from '../lib/api.js';
import { fill, h, refill } from '../lib/dom.js';
import { badge, card, checkbox, dialog, failure, form, notice, select, sentence } from '../lib/widgets.js';
import { verbatim } from './answer.js';

/** @import { Adopted, Pick, Standing, Standings } from '../types.js' */

/** @param {URLSearchParams} query */
export const criterionOf = (query) => ({
  aim: query.has('quickest') ? 'quickest' : 'cheapest',
  prill_only: query.has('own'),
});

/**
 * @param {Standings} standings
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 */
export function pickCard({ contenders, pick, warnings: shown }, query, signal) {
  const [body, status] = [h('div.stack.tight', { 'aria-live': 'polite' }), h('span')];

  /** @param {Pick} pick */
  function draw({ verdict, chosen, headline, reasons, warnings }) {
    fill(status, chosen && (verdict === 'settled' ? badge('settled', 'good') : badge('not settled', 'warn')));
    const adopt =
      chosen?.kind === 'prill' &&
      h('button', { click: () => offer(chosen, criterionOf(query)) }, 'Use it in this project');
    refill(
      body,
      h('p.verdict', {}, sentence(headline)),
      reasons.length > 0 &&
        h(
          'div.muted',
          {},
          reasons.map((reason) => h('p', {}, reason)),
        ),
      warnings.filter((warning) => !shown.includes(warning)).map((warning) => notice('warn', warning)),
      adopt && h('div.row', {}, adopt),
    );
  }

  /** @type {(name: string, isOn: boolean) => Promise<void>} */
  async function change(name, isOn) {
    if (isOn) query.set(name, '1');
    else query.delete(name);
    const asked = `${query}`;
    history.replaceState(null, '', `#/trials${asked && '?'}${asked}`);
    try {
      /** @type {Standings} */
      const answer = await ask('POST', 'standings', criterionOf(query), signal);
      if (asked === `${query}`) draw(answer.pick);
    } catch (error) {
      fill(body, failure(error));
    }
  }

  const aim = select(
    [
      ['cheapest', 'The cheapest'],
      ['quickest', 'The quickest'],
    ],
    criterionOf(query).aim,
    { 'aria-label': 'What to pick by' },
  );
  aim.addEventListener('change', () => change('quickest', aim.value === 'quickest'));
  const hasRivals = contenders.some(({ kind }) => kind === 'rival');
  const own = hasRivals && checkbox('Only prill', query.has('own'), (isOn) => change('own', isOn));
  draw(pick);
  return card(h('div.spread', {}, h('div.row', {}, h('h2', {}, 'Pick'), status), h('div.row.aim', {}, own, aim)), body);
}

/**
 * @param {Standing} chosen
 * @param {ReturnType<typeof criterionOf>} criterion
 */
function offer({ key, label }, criterion) {
  dialog(`Use ${label} here?`, '', (close) => {
    async function work() {
      /** @type {Adopted} */
      const { file, changes, is_in_effect, warnings } = await ask('POST', 'adopt', { criterion, key });
      close();
      dialog(is_in_effect ? 'It is this project’s default' : 'Saved, and not yet in use', '', () => [
        h('p', {}, `Written to ${file}:`),
        verbatim(changes.join('\n')),
        ...warnings.map((warning) => notice('warn', warning)),
      ]);
    }
    const what =
      'Its model and settings go into the project’s `.prill/config.yaml`. The rest of that file stays as it is.';
    return form({ submit: 'Write the settings', work }, h('p', {}, sentence(what)));
  });
}
