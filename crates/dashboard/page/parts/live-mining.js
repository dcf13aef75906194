// Mining as it goes: what became of each commit, and at the end why the rest fell out.

import { fill, h } from '../lib/dom.js';
import { count, dollars } from '../lib/format.js';
import { table } from '../lib/table.js';
import { badge, heading } from '../lib/widgets.js';
import { ENDINGS, watch } from './watch.js';

/** @import { Column } from '../lib/table.js' */
/** @import { Decision, Funnel, MineEvent } from '../types.js' */

/** @type {Column<Decision>[]} */
const COLUMNS = [
  { title: 'Commit', cell: ({ commit }) => h('code', {}, commit.slice(0, 8)) },
  { title: 'Subject', namesRow: true, look: 'prose', cell: ({ subject }) => subject },
  {
    title: 'Outcome',
    look: 'prose',
    cell: ({ task, label, detail }) => [
      task ? badge('task', 'good') : label,
      h('p.muted.small.brief', {}, task ?? detail),
    ],
  },
];

/** @type {(name: string, line: string) => HTMLElement | false} */
const command = (name, line) => line !== '' && h('p.muted.small.prose', {}, `${name}: `, h('code', {}, line));

/** @param {AbortSignal} signal */
export function liveMining(signal) {
  /** @type {Decision[]} The tasks first, and then the latest. */
  const decisions = [];
  let [commits, tasks, isDrawn] = [0, 0, true];
  const [step, funnel, list] = [h('p.small'), h('div.outcome'), table('Commits', COLUMNS, decisions)];
  const next = [h('a.button.primary', { href: '#/tasks' }, 'See the tasks')];
  const commands = h('div.outcome');
  const onEnd = () => step.remove();
  const frame = watch({ kind: 'mining', signal, hear, onEnd, next }, commands, step, funnel, list.element);
  list.element.hidden = true;

  /** A replay brings thousands of events at once. */
  function drawSoon() {
    if (!isDrawn) return;
    isDrawn = false;
    queueMicrotask(() => {
      isDrawn = true;
      list.element.hidden = false;
      list.show();
    });
  }

  /** @param {Funnel} found */
  function finish({ commits, candidates, dropped, cost_usd, ending }) {
    frame.end(ENDINGS[ending]);
    const cost = cost_usd > 0 ? ` It cost ${dollars(cost_usd)}.` : '';
    fill(
      frame.about,
      `${count(tasks, 'task')} from ${count(commits, 'commit')}, of which ${candidates} changed both code and tests.${cost}`,
    );
    const reason = (/** @type {Funnel['dropped'][0]} */ it) =>
      h('li', {}, h('span.strong', {}, `${it.count}`), ` ${it.label}`);
    if (dropped.length > 0) fill(funnel, h('p.caption', {}, 'Fell out'), h('ul.reasons', {}, dropped.map(reason)));
  }

  /** @param {MineEvent} event */
  function hear(event) {
    if (event.type === 'finished') return finish(event);
    if (event.type === 'started') commits = event.commits;
    else if (event.type === 'commands') fill(commands, command('Set-up', event.setup), command('Tests', event.test));
    else if (event.type === 'working')
      fill(step, h('code', {}, event.commit.slice(0, 8)), ` ${event.subject}: ${event.step}`);
    else {
      decisions.splice(event.task ? tasks++ : tasks, 0, event);
      drawSoon();
    }
    fill(frame.title, 'Mining');
    fill(frame.about, `${count(tasks, 'task')} from ${decisions.length} of ${count(commits, 'commit')}`);
    Object.assign(frame.bar, { max: commits || 1, value: decisions.length });
  }

  return [
    heading('h1', 'Tasks', 'Mining goes on if you close this page. Your checkout is not touched.'),
    frame.element,
  ];
}
