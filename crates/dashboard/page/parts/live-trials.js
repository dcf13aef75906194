// Trials as they go: a mark for each, by task and contender.

import { fill, h } from '../lib/dom.js';
import { count, dollars, words } from '../lib/format.js';
import { scrolling } from '../lib/table.js';
import { heading, notice } from '../lib/widgets.js';
import { legend, trialMark, trialName } from './outcomes.js';
import { ENDINGS, watch } from './watch.js';

/** @import { TrialCell, TrialEvent } from '../types.js' */

/** @param {AbortSignal} signal */
export function liveTrials(signal) {
  /** @type {Map<string, { element: HTMLElement, name: string }>} */
  const marks = new Map();
  /** @type {Map<string, string>} A trial that met an error may be run again. */
  const outcomes = new Map();
  let before = 0;
  const grid = h('div');
  const next = [
    h('a.button', { href: '#/new-trials' }, 'New trials'),
    h('a.button.primary', { href: '#/trials' }, 'See the standings'),
  ];
  const frame = watch({ kind: 'trials', signal, hear, onEnd, next }, grid, legend());

  /** @type {(name: string, meaning: string, look: string) => HTMLElement} */
  const pending = (name, meaning, look) =>
    h(`span.mark.${look}`, { role: 'img', title: meaning, 'aria-label': `${name}: ${meaning}` });

  /** @type {(id: string, make: (name: string) => HTMLElement) => void} */
  function replace(id, make) {
    const mark = marks.get(id);
    if (!mark) return;
    const element = make(mark.name);
    mark.element.replaceWith(element);
    mark.element = element;
  }

  /** @param {TrialCell[]} trials */
  function lay(trials) {
    const contenders = [...new Set(trials.map(({ contender }) => contender))];
    /** @type {Map<string, HTMLElement[]>} */
    const rows = new Map();
    for (const { id, task, contender, attempt } of trials) {
      const cells = rows.get(task) ?? contenders.map(() => h('div.marks'));
      const name = trialName(task, contender, attempt);
      const element = pending(name, 'waiting', 'queued');
      rows.set(task, cells);
      marks.set(id, { element, name });
      cells[contenders.indexOf(contender)]?.append(element);
    }
    const titles = ['Task', ...contenders].map((text) => h('th', { scope: 'col' }, text));
    const lines = [...rows].map(([task, cells]) =>
      h('tr', {}, h('th', { scope: 'row' }, task), ...cells.map((cell) => h('td.attempts', {}, cell))),
    );
    fill(grid, scrolling('Trials', h('table.trials', {}, h('thead', {}, h('tr', {}, titles)), h('tbody', {}, lines))));
    fill(frame.title, 'Running');
  }

  function onEnd() {
    for (const id of marks.keys()) if (!outcomes.has(id)) replace(id, (name) => pending(name, 'not run', 'queued'));
  }

  /** @param {TrialEvent} event */
  function hear(event) {
    if (event.type === 'started') {
      before = event.done;
      lay(event.trials);
    } else if (event.type === 'phase') {
      outcomes.delete(event.id);
      replace(event.id, (name) => pending(name, words(event.phase), 'working'));
    } else if (event.type === 'trial') {
      const { id, outcome, seals } = event.result;
      outcomes.set(id, outcome);
      replace(id, (name) => trialMark({ id, outcome, is_sealed: Object.values(seals).every(Boolean) }, name));
    } else {
      frame.end(event.ending === 'capped' ? 'Stopped at a limit' : ENDINGS[event.ending]);
      if (event.spent_usd > 0) frame.about.append(`. It cost ${dollars(event.spent_usd)}.`);
      const advice = `Without a score: ${count(event.missing, 'trial')}. Start the same trials again to run only those.`;
      if (event.missing > 0) frame.notes.append(notice('warn', advice));
      return;
    }
    fill(
      frame.about,
      `${outcomes.size} of ${count(marks.size, 'trial')} done`,
      before > 0 && `, and ${before} from before`,
    );
    Object.assign(frame.bar, { max: marks.size || 1, value: outcomes.size });
  }

  return [heading('h1', 'Trials', 'They go on if you close this page. Open a mark to read its trial.'), frame.element];
}
