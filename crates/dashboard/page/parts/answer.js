// A question, and one model's answer to it with the reasons for its score.

import { h } from '../lib/dom.js';
import { amount, count, dollars, seconds, words } from '../lib/format.js';
import { badge, notice } from '../lib/widgets.js';
import { mark, markOf } from './scores.js';

/** @import { Child } from '../lib/dom.js' */
/** @import { Case, CriterionResult, Judgment, Turn } from '../types.js' */

/**
 * @param {string} label
 * @param {(Child | Child[])[]} content
 */
export const part = (label, ...content) => h('div.part', {}, h('p.caption', {}, label), ...content);

/** @param {string} text */
export const verbatim = (text) => h('div.verbatim', { dir: 'auto' }, text);

/** @param {{ system?: string, prompt?: string, turns?: Turn[] }} asked */
export function question({ system, prompt, turns = [] }) {
  const lines = turns.flatMap(({ messages = [], inject_after = [] }) => [...messages, ...inject_after]);
  if (lines.length === 0 && prompt) lines.push({ role: 'prompt', content: prompt });
  if (system) lines.unshift({ role: 'system', content: system });
  return lines.map(({ role, content }) => part(role, verbatim(content)));
}

/**
 * @param {Child} sign
 * @param {(Child | Child[])[]} content
 */
export const finding = (sign, ...content) => h('div.finding', {}, sign, h('div', {}, ...content));

/** @param {CriterionResult} result */
function criterion({ id, met, quote, is_quote_missing }) {
  const doubt = is_quote_missing && badge('not in the answer', 'warn');
  return h(
    'p.small',
    {},
    badge(met ? 'met' : 'not met'),
    ` ${words(id)} `,
    quote && h('q.muted', {}, quote),
    ' ',
    doubt,
  );
}

/** @param {Judgment} judgment */
function judgment({ judge_model, score, reason, criteria_results = [] }) {
  const who = h('p.muted.small', {}, judge_model);
  return finding(mark({ score, status: 'answered' }), h('p', {}, reason), criteria_results.map(criterion), who);
}

/** @param {Case} found */
function reasons(found) {
  const { checks = [], judgments = [], judge_errors = [], judge_model = '', judge_reason, score } = found;
  // cupel's older files, and some others, have one judgment in the case itself.
  const flat = { judge_model, score, reason: judge_reason, criteria_results: found.criteria_results };
  const all = judgments.length === 0 && checks.length === 0 && judge_reason ? [flat] : judgments;
  const check = (/** @type {typeof checks[0]} */ { kind, passed, detail }) =>
    finding(badge(passed ? 'passed' : 'failed', passed ? 'good' : 'bad'), h('p', {}, detail || words(kind)));
  return [
    checks.length > 0 && part('Checks', checks.map(check)),
    all.length > 0 && part(all.length > 1 ? 'Judges' : 'Judge', all.map(judgment)),
    ...judge_errors.map(({ judge_model, error }) => notice('warn', `${judge_model} gave no score: ${error}`)),
  ];
}

/** @param {Case | undefined} found */
export function answer(found) {
  if (!found) return [h('p.muted', {}, 'This run has no answer to this prompt.')];
  const { status, thinking, tool_calls = [], responses = [], error, reason } = found;
  const replies = (responses.length > 0 ? responses : [found.response]).filter(Boolean);
  const figures = [
    found.elapsed_seconds != null && seconds(found.elapsed_seconds),
    found.completion_tokens != null && count(found.completion_tokens, 'token'),
    found.tokens_per_second != null && `${amount(found.tokens_per_second)} a second`,
    Boolean(found.cost_usd) && dollars(found.cost_usd),
  ];
  const { meaning, look } = markOf(found);
  const why = error ?? reason;
  return [
    h(
      'div.row',
      {},
      h(`span.badge.large.${look}`, {}, meaning),
      status === 'truncated' && found.score != null && badge('truncated', 'warn'),
      h('span.muted.small', {}, figures.filter(Boolean).join(' · ')),
    ),
    why && notice('warn', why),
    ...reasons(found),
    thinking && h('details.part', {}, h('summary', {}, 'Thinking (never judged)'), verbatim(thinking)),
    ...replies.map((text, index) => part(replies.length > 1 ? `Answer ${index + 1}` : 'Answer', verbatim(text))),
    ...tool_calls.map((call) => part('Tool call', verbatim(`${call.name}(${JSON.stringify(call.arguments ?? {})})`))),
  ];
}
