// The leaderboard's charts: score against what it costs in time or money.

import { scatter } from '../lib/chart.js';
import { fill, h } from '../lib/dom.js';
import { amount, count, dollars, seconds } from '../lib/format.js';
import { card, heading, select } from '../lib/widgets.js';

/** @import { Axis } from '../lib/chart.js' */
/** @import { Row } from '../types.js' */
/** @typedef {Axis & { name: string, of: (row: Row) => number | null }} Measure */

const SERIES = 8;

/** @type {Measure} */
const SPEED = { name: 'speed', title: 'Tokens a second', of: (row) => row.tokens_per_second, format: amount };
/** @type {Measure} */
const COST = { name: 'cost', title: 'Cost of one run', of: (row) => row.cost_usd, format: dollars };
/** @type {Measure} */
const WAIT = {
  name: 'first token',
  title: 'Time to the first token',
  of: (row) => row.first_token_seconds,
  format: seconds,
};
/** @type {Measure} */
const TIME = { name: 'answer time', title: 'Time for one answer', of: (row) => row.seconds_per_case, format: seconds };

/** @param {number} place A row's place in its group, from 0. */
export const colourOf = (place) => `series-${place < SERIES ? place : 'rest'}`;

/**
 * @param {Row[]} rows
 * @param {Measure} measure
 * @param {(row: Row) => string} linkOf
 * @param {AbortSignal} signal
 */
function plot(rows, measure, linkOf, signal) {
  const points = rows.flatMap((row, place) => {
    const x = measure.of(row);
    if (x == null || !row.score) return [];
    return [{ ...row.score, x, y: row.score.mean, label: row.label, colour: colourOf(place), row }];
  });
  if (points.length === 0) return [h('p.chart.blank', {}, `No scored run here has a known ${measure.name}.`)];
  const onPick = (/** @type {number} */ index) => points[index] && location.assign(linkOf(points[index].row));
  const missing = rows.length - points.length;
  return [
    scatter({ points, axis: measure, onPick, signal }),
    missing > 0 &&
      h('p.muted.small', {}, `Not shown: ${count(missing, 'model')} with no score or no known ${measure.name}.`),
  ];
}

/**
 * @param {Row[]} rows
 * @param {(row: Row) => string} linkOf
 * @param {AbortSignal} signal
 */
export function tradeoffs(rows, linkOf, signal) {
  const others = [COST, WAIT, TIME];
  const first = others.find((measure) => rows.some(measure.of)) ?? COST;
  const picker = select(
    others.map(({ name }) => [name, name]),
    first.name,
    { 'aria-label': 'What to plot the score against' },
  );
  const [title, body] = [h('h2'), h('div.stack.tight')];
  let shown = new AbortController();
  const draw = () => {
    shown.abort();
    shown = new AbortController();
    const measure = others.find(({ name }) => name === picker.value) ?? COST;
    fill(title, `Score against ${measure.name}`);
    fill(body, plot(rows, measure, linkOf, AbortSignal.any([signal, shown.signal])));
  };
  picker.addEventListener('change', draw);
  draw();
  return h(
    'div.halves.charts',
    {},
    card(heading('h2', 'Score against speed', null), h('div.stack.tight', {}, plot(rows, SPEED, linkOf, signal))),
    card(h('div.spread', {}, title, picker), body),
  );
}
