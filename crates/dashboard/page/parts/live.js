// A job as it goes: a cell for each prompt and run. Its events are replayed, so a reload loses nothing.

import { ask, listen, messageOf } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { count, dollars } from '../lib/format.js';
import { scrolling } from '../lib/table.js';
import { action, card, dialog, failure, heading, notice } from '../lib/widgets.js';
import { answer, question } from './answer.js';
import { markOf } from './scores.js';

/** @import { CaseEvent, Finished, JobEvent, PromptHeading, Run, Started, Status } from '../types.js' */
/** @typedef {{ button: HTMLButtonElement, name: string, status: Status }} Cell */

const ENDINGS = { complete: 'Finished', cancelled: 'Stopped', capped: 'Stopped at the cost limit' };

/** @param {AbortSignal} signal */
export function live(signal) {
  /** @type {Map<string, Cell>} */
  const cells = new Map();
  /** @type {Map<string, number>} */
  const tally = new Map();
  let [toAsk, hasEnded] = [0, false];
  const [title, about] = [h('h2', { 'aria-live': 'polite' }, 'Starting'), h('p.muted')];
  const controls = h(
    'div.row',
    {},
    action('Stop', 'danger', () => ask('DELETE', 'job')),
  );
  const bar = h('progress', { 'aria-label': 'Progress' });
  const [notes, grid] = [h('div.stack.tight.outcome'), h('div')];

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

  /** @param {string} how */
  function end(how) {
    hasEnded = true;
    bar.hidden = true;
    fill(title, how);
    for (const cell of cells.values()) {
      const text = cell.button.textContent ?? '';
      if (cell.button.matches('.working, .queued')) paint(cell, { text, meaning: 'unfinished', look: 'queued' });
    }
    const hadFocus = controls.contains(document.activeElement);
    const next = h('a.button.primary', { href: '#/leaderboard' }, 'See the leaderboard');
    fill(controls, h('a.button', { href: '#/run' }, 'New run'), next);
    if (hadFocus) next.focus();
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
    else if (event.type === 'notice') notes.append(notice('info', event.message));
    else if (event.type === 'failed') {
      end('Failed');
      notes.append(failure(event.error));
    } else update(event);
  }

  /** @param {unknown} [error] */
  function onClosed(error) {
    if (hasEnded || signal.aborted) return;
    bar.hidden = true;
    fill(title, 'Connection lost');
    fill(controls, h('button', { click: () => location.reload() }, 'Reconnect'));
    notes.append(failure(`Every finished answer is saved. ${error ? messageOf(error) : ''}`));
  }

  listen('job/events', signal, (/** @type {JobEvent[]} */ events) => events.forEach(hear)).then(onClosed, onClosed);
  return [
    heading('h1', 'Run', 'It goes on if you close this page. Open a cell to read its answer.'),
    card(h('div.spread', {}, h('div', {}, title, about), controls), bar, notes, grid),
  ];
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
