// What the trials add up to: the pick, the standings, and a grid of tasks by contender.

import { ask } from '../lib/api.js';
import { h, styled } from '../lib/dom.js';
import { UNKNOWN, count, dollars, duration } from '../lib/format.js';
import { table } from '../lib/table.js';
import { badge, card, empty, heading, notice } from '../lib/widgets.js';
import { legend, trialMark, trialName } from '../parts/outcomes.js';
import { criterionOf, pickCard } from '../parts/pick.js';
import { intervalBar, scoreText } from '../parts/scores.js';
import { colourOf } from '../parts/tradeoffs.js';

/** @import { Visit } from '../main.js' */
/** @import { Column } from '../lib/table.js' */
/** @import { Standing, Standings, TaskRow } from '../types.js' */

/** @param {Visit} visit */
export async function show({ query, signal }) {
  /** @type {[Standings, string]} */
  const [standings, job] = await Promise.all([
    ask('POST', 'standings', criterionOf(query), signal),
    ask('GET', 'jobs/trials', undefined, signal),
  ]);
  const next = h('a.button.primary', { href: '#/new-trials' }, job === 'running' ? 'Watch the trials' : 'New trials');
  const top = [
    heading('h1', 'Trials', 'How each contender does on this repository’s own tasks.', next),
    job === 'running' && notice('info', 'Trials are under way, so these figures will change.'),
    ...standings.warnings.map((warning) => notice('warn', warning)),
  ];
  if (standings.contenders.length === 0) {
    const advice = 'Mine tasks from your history and let models try them, to learn which is worth its price here.';
    return [...top, card(empty('No trials yet', advice, h('a.button', { href: '#/tasks' }, 'See the tasks')))];
  }
  return [...top, pickCard(standings, query, signal), ranking(standings), grid(standings)];
}

/** @param {Standings} standings */
function ranking({ contenders, tasks }) {
  /** @type {(row: Standing, element: HTMLElement) => HTMLElement} */
  const tinted = (row, element) =>
    styled(element, { '--tint': `var(--${colourOf(row.kind === 'control' ? Infinity : contenders.indexOf(row))})` });

  /** @param {Standing} row */
  function about(row) {
    const met = row.solved?.n ?? 0;
    return h(
      'div.row.close',
      {},
      tinted(row, h('span.model.prose', { title: row.model }, row.label)),
      row.kind === 'rival' && badge('another agent'),
      met < tasks.length &&
        badge(`${met} of ${tasks.length} tasks`, 'warn', 'It is compared on the tasks that it shares.'),
      row.unsealed > 0 && badge(`${row.unsealed} unsealed`, 'warn', 'A seal did not hold, so answers could be read.'),
    );
  }

  const solved = (/** @type {Standing} */ row) =>
    tinted(row, h('div.scored', {}, scoreText(row.solved, 'task'), row.solved && intervalBar(row.solved)));
  const cost = (/** @type {Standing} */ row) =>
    row.is_price_known || row.kind === 'control' ? dollars(row.usd_per_solve) : 'unknown';
  /** @type {Column<Standing>[]} */
  const columns = [
    { title: 'Rank', look: 'rank', sortBy: (row) => row.rank, cell: rank },
    { title: 'Contender', namesRow: true, sortBy: (row) => row.label, cell: about },
    { title: 'Solved, with 95% interval', highFirst: true, sortBy: (row) => row.solved?.mean, cell: solved },
    { title: 'Scored', look: 'number', cell: coverage },
    { title: 'Against the best', look: 'number', cell: versus },
    { title: 'Cost/solve', look: 'number', sortBy: (row) => row.usd_per_solve, cell: cost },
    {
      title: 'Time/solve',
      look: 'number',
      sortBy: (row) => row.seconds_per_solve,
      cell: (row) => duration(row.seconds_per_solve),
    },
  ];
  const reading =
    'Contenders that the data cannot tell apart share a rank. Errors are left out, not counted as fails. Cost and time include the failed attempts.';
  return card(
    heading('h2', 'Standings', `${count(contenders.length, 'contender')} on ${count(tasks.length, 'task')}`),
    table('Standings', columns, contenders).element,
    h('p.muted.small', {}, reading),
  );
}

/** @param {Standing} row */
function rank({ kind, rank, is_tied }) {
  if (kind === 'control') return badge('control', '', 'It tests the tasks, and does not compete.');
  if (rank == null) return badge('unranked', '', 'It has too few scores to compare.');
  return [h('span.strong', {}, `${rank}`), is_tied && ' ', is_tied && badge('tie')];
}

/** @param {Standing} row */
function coverage({ scored, trials, errors, timeouts }) {
  return [
    errors > 0 ? badge(`${scored}/${trials}`, 'warn') : `${scored}/${trials}`,
    errors > 0 && h('div.muted.small', {}, count(errors, 'error')),
    timeouts > 0 && h('div.muted.small', {}, `${timeouts} timed out`),
  ];
}

/** @param {Standing} row */
function versus({ versus_best }) {
  if (!versus_best) return UNKNOWN;
  const { difference, wins, losses, is_tie } = versus_best;
  const signed = (/** @type {number} */ points) => `${points > 0 ? '+' : ''}${Math.round(points)}`.replace('-', '−');
  const title = `Better on ${wins} and worse on ${losses} of the ${count(difference.n, 'task')} that they share.`;
  return [
    h('div', { title }, is_tie && badge('tie'), ` ${signed(difference.mean)} points`),
    h('div.muted.small', {}, `${signed(difference.low)} to ${signed(difference.high)}`),
  ];
}

/** @param {Standings} standings */
function grid({ contenders, tasks }) {
  /** @type {(standing: Standing, place: number) => Column<TaskRow>} */
  const column = ({ label }, place) => ({
    title: label,
    look: 'attempts',
    highFirst: true,
    sortBy: (task) => task.cells[place]?.filter(({ outcome }) => outcome === 'pass').length,
    cell({ name, cells }) {
      const marks = (cells[place] ?? []).map((it) => trialMark(it, trialName(name, label, it.attempt)));
      return marks.length > 0 ? h('div.marks', {}, marks) : h('span.muted.small', {}, 'not run');
    },
  });
  /** @type {Column<TaskRow>} */
  const names = { title: 'Task', namesRow: true, sortBy: (task) => task.name, cell: (task) => task.name };
  const { element } = table('Tasks by contender', [names, ...contenders.map(column)], tasks);
  element.classList.add('trials');
  return card(heading('h2', 'By task', 'Open a mark to read its transcript, diff and test output.'), element, legend());
}
