// Scores, and all that a reader must know before trusting one.

import { h, styled } from '../lib/dom.js';
import { count, percent } from '../lib/format.js';
import { badge } from '../lib/widgets.js';

/** @import { Figures, Interval, Status } from '../types.js' */

/** @type {Record<Status, [mark: string, meaning: string]>} */
const WITHOUT_SCORE = {
  answered: ['–', 'not scored'],
  truncated: ['cut', 'truncated'],
  error: ['!', 'failed'],
  skipped: ['skip', 'skipped'],
};

/** @param {Interval} interval */
export const range = ({ low, high }) => `${Math.round(low)}–${Math.round(high)}`;

/** @param {Interval} interval */
export const inWords = (interval, unit = 'prompt') =>
  `${Math.round(interval.mean)}% (95% interval ${range(interval)}, on ${count(interval.n, unit)})`;

/** @param {Interval | null} score */
export function scoreText(score, unit = 'prompt') {
  if (!score) return h('span.muted', {}, 'not scored');
  const mean = h('span.strong', {}, `${Math.round(score.mean)}%`);
  return h('span.score', { title: inWords(score, unit) }, mean, ' ', h('span.muted.small', {}, range(score)));
}

/**
 * The mean as a dot and its interval as a band, from 0 to 100.
 * @param {Interval} score
 */
export function intervalBar({ mean, low, high }) {
  const bar = h('span.interval', { 'aria-hidden': 'true' });
  return styled(bar, { '--mean': `${mean}%`, '--low': `${low}%`, '--high': `${high}%` });
}

/** @param {{ score: number | null, status: Status }} outcome */
export function markOf({ score, status }) {
  if (score != null) return { text: `${score}`, meaning: `${score} of 3`, look: `score-${score}` };
  const [text, meaning] = WITHOUT_SCORE[status];
  return { text, meaning, look: status === 'error' ? 'failed' : '' };
}

/** @param {{ score: number | null, status: Status }} outcome */
export function mark(outcome) {
  const { text, meaning, look } = markOf(outcome);
  return h(`span.mark.${look}`, { role: 'img', 'aria-label': meaning, title: meaning }, text);
}

/** @param {Figures} figures */
export function coverage({ scored, cases, errors, truncated, skipped }) {
  const gaps = Object.entries({ failed: errors, truncated, skipped }).filter(([, number]) => number > 0);
  const why = gaps.map(([kind, number]) => h('div.muted.small', {}, `${number} ${kind}`));
  return [scored < cases ? badge(`${scored}/${cases}`, 'warn') : `${scored}/${cases}`, ...why];
}

/** @param {Figures} figures */
export function caveats({ is_example, is_local, is_self_judged, judge_agreement, machine }) {
  return [
    is_example && badge('example', 'info', machine ? `Run on ${machine}` : undefined),
    is_local && badge('local'),
    is_self_judged && badge('self-judged', 'warn', 'This model scored its own answers.'),
    judge_agreement != null && badge(`judges agree on ${percent(judge_agreement)}`),
  ];
}

/**
 * @param {string[]} runs
 * @param {number} [prompt]
 */
export function answersLink(runs, prompt) {
  const query = new URLSearchParams(runs.map((run) => ['run', run]));
  if (prompt != null) query.set('prompt', `${prompt}`);
  return `#/answers?${query}`;
}
