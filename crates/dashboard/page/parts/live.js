// A run as it goes: a cell for each prompt and model.

import { ask } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { count, dollars } from '../lib/format.js';
import { pager } from '../lib/pager.js';
import { scrolling } from '../lib/table.js';
import { action, dialog, heading, notice } from '../lib/widgets.js';
import { answer, question } from './answer.js';
import { markOf } from './scores.js';
import { ENDINGS, watch } from './watch.js';

/** @import { CaseEvent, Finished, JobEvent, PromptHeading, Run, Started, Status } from '../types.js' */
/** @typedef {{ text: string, meaning: string, look: string }} Mark */
/** @typedef {{ mark: Mark, status: Status }} Cell */

const SAVED = { text: '·', meaning: 'from before', look: '' };
const WAITING = { text: '', meaning: 'waiting', look: 'queued' };

/** @param {AbortSignal} signal */
export function live(signal) {
  /** @type {Map<string, Cell>} By prompt and run. One that is not here was saved before. */
  const cells = new Map();
  /** @type {Map<string, () => void>} For the cells of the page that is shown. */
  const painters = new Map();
  /** @type {Map<string, number>} */
  const tally = new Map();
  let toAsk = 0;
  const grid = h('div.stack.tight');
  const next = [
    h('a.button', { href: '#/run' }, 'New run'),
    h('a.button.primary', { href: '#/leaderboard' }, 'See the leaderboard'),
  ];
  const { element, title, about, bar, notes, end } = watch({ kind: 'run', signal, hear, onEnd, next }, grid);

  /** @param {Started} started */
  function lay({ runs, prompts }) {
    for (const { id, to_ask } of runs)
      for (const prompt of to_ask) cells.set(`${prompt} ${id}`, { mark: WAITING, status: 'answered' });
    toAsk = cells.size;
    const line = (/** @type {PromptHeading} */ prompt) => {
      const row = runs.map(({ id, label }) => {
        const [key, button] = [`${prompt.id} ${id}`, action('', '', () => open(id, label, prompt))];
        const paint = () => {
          const { text, meaning, look } = cells.get(key)?.mark ?? SAVED;
          const ariaLabel = `${prompt.title}, ${label}: ${meaning}`;
          Object.assign(button, { className: `mark ${look}`, textContent: text, title: meaning, ariaLabel });
        };
        painters.set(key, paint);
        paint();
        return h('td', {}, button);
      });
      return h('tr', {}, h('th', { scope: 'row' }, prompt.title), row);
    };
    const titles = ['Prompt', ...runs.map(({ label }) => label)].map((text) => h('th', { scope: 'col' }, text));
    const body = h('tbody');
    const pages = pager('Page of prompts', (/** @type {PromptHeading[]} */ page) => {
      painters.clear();
      fill(body, page.map(line));
    });
    pages.show(prompts);
    fill(grid, pages.element, scrolling('Cases', h('table.grid', {}, h('thead', {}, h('tr', {}, titles)), body)));
    fill(title, 'Running');
  }

  /** @param {CaseEvent} event */
  function update(event) {
    const key = `${event.prompt_id} ${event.run}`;
    const cell = cells.get(key) ?? { mark: SAVED, status: 'answered' };
    tally.set(event.type, (tally.get(event.type) ?? 0) + 1);
    if (event.type === 'answered') cell.status = event.status;
    if (event.type === 'answered' || event.type === 'judged')
      cell.mark = markOf({ score: event.score, status: cell.status });
    else if (event.type === 'asking') cell.mark = { text: '', meaning: 'answering', look: 'working' };
    else cell.mark = { text: cell.mark.text, meaning: 'being judged', look: 'working' };
    cells.set(key, cell);
    painters.get(key)?.();
    const [answered = 0, judged = 0] = [tally.get('answered'), tally.get('judged')];
    fill(
      about,
      [toAsk > 0 && `${answered} of ${toAsk} answered`, judged > 0 && `${judged} judged`].filter(Boolean).join(', '),
    );
    if (answered < toAsk) Object.assign(bar, { max: toAsk, value: answered });
    else bar.removeAttribute('value');
  }

  function onEnd() {
    for (const cell of cells.values()) {
      const { text, look } = cell.mark;
      if (look === 'working' || look === 'queued') cell.mark = { text, meaning: 'unfinished', look: 'queued' };
    }
    for (const paint of painters.values()) paint();
  }

  /** @param {Finished} finished */
  function finish({ ending, failures, spent_usd }) {
    end(ENDINGS[ending]);
    if (spent_usd > 0) about.append(`. It cost ${dollars(spent_usd)}.`);
    if (failures === 0) return;
    notes.append(
      notice(
        'warn',
        `Missing or failed: ${count(failures, 'request')}. The rest is saved; resume or judge the run from Results.`,
      ),
    );
  }

  /** @param {JobEvent} event */
  function hear(event) {
    if (event.type === 'started') lay(event);
    else if (event.type === 'finished') finish(event);
    else if (event.type === 'warming_up') fill(about, `Warming up ${event.model}, so that its speed is true`);
    else update(event);
  }

  return [heading('h1', 'Run', 'It goes on if you close this page. Open a cell to read its answer.'), element];
}

/**
 * @param {string} run
 * @param {string} label
 * @param {PromptHeading} prompt
 */
async function open(run, label, { id, title }) {
  /** @type {Run} */
  const { results } = await ask('GET', `runs/${encodeURIComponent(run)}`);
  const found = results.find((it) => it.id === id);
  dialog(`${title} · ${label}`, 'wide', () => [...question(found ?? {}), ...answer(found)]);
}
