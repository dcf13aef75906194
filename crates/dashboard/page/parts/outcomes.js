// Trials as marks, in a grid of tasks by contender.

import { h } from '../lib/dom.js';

/** @import { Attempt, Outcome } from '../types.js' */

/** @type {Record<Outcome, { text: string, meaning: string, look: string }>} */
export const OUTCOMES = {
  pass: { text: '✓', meaning: 'passed', look: 'score-3' },
  fail: { text: '✕', meaning: 'failed', look: 'score-0' },
  timeout: { text: 'T', meaning: 'stopped at a limit', look: 'score-1' },
  error: { text: '!', meaning: 'error, not scored', look: 'failed' },
};

/**
 * A link to one trial.
 * @param {Pick<Attempt, 'id' | 'outcome' | 'is_sealed'>} attempt
 * @param {string} name
 */
export function trialMark({ id, outcome, is_sealed }, name) {
  const { text, meaning, look } = OUTCOMES[outcome];
  const isOpen = !is_sealed && outcome !== 'error';
  const title = isOpen ? `${meaning}, unsealed` : meaning;
  const href = `#/trial?${new URLSearchParams({ id })}`;
  return h(`a.mark.${look}`, { href, title, 'aria-label': `${name}: ${title}` }, text, isOpen && '*');
}

/** @type {(task: string, contender: string, attempt: number) => string} */
export const trialName = (task, contender, attempt) => `${task}, ${contender}, attempt ${attempt}`;

export function legend() {
  const one = (/** @type {typeof OUTCOMES.pass} */ { text, meaning, look }) =>
    h('span.row.close', {}, h(`span.mark.${look}`, { 'aria-hidden': 'true' }, text), meaning);
  return h('p.row.muted.small', {}, Object.values(OUTCOMES).map(one), h('span', {}, '* unsealed'));
}
