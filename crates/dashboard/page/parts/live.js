// A run as it goes: a cell for each prompt and model.

import { ask } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { count, dollars } from '../lib/format.js';
import { scrolling } from '../lib/table.js';
import { action, dialog, heading, notice } from '../lib/widgets.js';
import { answer, question } from './answer.js';
import { markOf } from './scores.js';
import { ENDINGS, watch } from './watch.js';

/** @import { CaseEvent, Finished, JobEvent, PromptHeading, Run, Started, Status } from '../types.js' */
/** @typedef {{ button: HTMLButtonElement, name: string, status: Status }} Cell */

/** @param {AbortSignal} signal */
export function live(signal) {
  /** @type {Map<string, Cell>} */
  const cells = new Map();
  /** @type {Map<string, number>} */
  const tally = new Map();
  let toAsk = 0;
  const grid = h('div');
  const next = [
    h('a.button', { href: '#/run' }, 'New run'),
    h('a.button.primary', { href: '#/leaderboard' }, 'See the leaderboard'),
  ];
  const { element, title, about, bar, notes, end } = watch({ kind: 'run', signal, hear, onEnd, next }, grid);

  /** @type {(cell: Cell, mark: { text: string, meaning: string, look: string }) => void} */
  function paint({ button, name }, { text, meaning, look }) {
    Object.assign(button, {
      className: `mark ${look}`,
      textContent: text,
      title: meaning,
      ariaLabel: `${name}: ${meaning}`,
    });
  }

  /** @param {Started} started */
  function lay({ runs, prompts }) {
    toAsk = runs.reduce((sum, run) => sum + run.to_ask.length, 0);
    const line = (/** @type {PromptHeading} */ prompt) => {
      const row = runs.map(({ id, label, to_ask }) => {
        const isSaved = !to_ask.includes(prompt.id);
        const button = action('', '', () => open(id, label, prompt));
        /** @type {Cell} */
        const cell = { button, name: `${prompt.title}, ${label}`, status: 'answered' };
        cells.set(`${prompt.id} ${id}`, cell);
        paint(
          cell,
          isSaved ? { text: '·', meaning: 'from before', look: '' } : { text: '', meaning: 'waiting', look: 'queued' },
        );
        return h('td', {}, button);
      });
      return h('tr', {}, h('th', { scope: 'row' }, prompt.title), row);
    };
    const head = h(
      'tr',
      {},
      ['Prompt', ...runs.map(({ label }) => label)].map((text) => h('th', { scope: 'col' }, text)),
    );
    fill(grid, scrolling('Cases', h('table.grid', {}, h('thead', {}, head), h('tbody', {}, prompts.map(line)))));
    fill(title, 'Running');
  }

  /** @param {CaseEvent} event */
  function update(event) {
    const cell = cells.get(`${event.prompt_id} ${event.run}`);
    if (!cell) return;
    tally.set(event.type, (tally.get(event.type) ?? 0) + 1);
    if (event.type === 'answered') cell.status = event.status;
    if (event.type === 'answered' || event.type === 'judged')
      paint(cell, markOf({ score: event.score, status: cell.status }));
    else if (event.type === 'asking') paint(cell, { text: '', meaning: 'answering', look: 'working' });
    else paint(cell, { text: cell.button.textContent ?? '', meaning: 'being judged', look: 'working' });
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
      const text = cell.button.textContent ?? '';
      if (cell.button.matches('.working, .queued')) paint(cell, { text, meaning: 'unfinished', look: 'queued' });
    }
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
