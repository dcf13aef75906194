// One trial: what the contender did, what it changed, and what the tests said.

import { ask } from '../lib/api.js';
import { fill, h, refill } from '../lib/dom.js';
import { capitalised, count, dollars, duration } from '../lib/format.js';
import { badge, card, heading, notice } from '../lib/widgets.js';
import { part, verbatim } from '../parts/answer.js';
import { OUTCOMES } from '../parts/outcomes.js';

/** @import { Visit } from '../main.js' */
/** @import { Child } from '../lib/dom.js' */
/** @import { Step, TrialDetail, TrialResult } from '../types.js' */

/** A browser is slow to lay out megabytes, so a long text comes a part at a time. */
const LINES = 2000;
const FOLDED_LINES = 12;
const FOLDED_LENGTH = 1500;

const none = (/** @type {string} */ text) => h('p.muted', {}, text);

/** @type {Map<string, { title: string, draw: (detail: TrialDetail) => Child | Child[] }>} */
const PARTS = new Map([
  [
    'transcript',
    {
      title: 'Transcript',
      draw: ({ transcript }) => (transcript.length > 0 ? transcript.flatMap(step) : none('It has no transcript.')),
    },
  ],
  ['diff', { title: 'Diff', draw: ({ diff }) => (diff ? long(diff, diffLine) : none('It changed nothing.')) }],
  [
    'tests',
    {
      title: 'Test output',
      draw: ({ test_output }) => (test_output ? long(test_output) : none('The tests printed nothing, or did not run.')),
    },
  ],
  [
    'output',
    {
      title: 'Process output',
      draw: ({ agent_output }) => (agent_output ? long(agent_output) : none('It printed nothing.')),
    },
  ],
]);

/** @param {Visit} visit */
export async function show({ query, signal }) {
  /** @type {TrialDetail} */
  const detail = await ask('GET', `trials/${encodeURIComponent(query.get('id') || '-')}`, undefined, signal);
  const { result, warnings } = detail;
  const [tabs, body] = [h('div.tabs', { role: 'group', 'aria-label': 'Parts of the trial' }), h('div.stack')];

  function draw() {
    const shown = PARTS.get(query.get('part') ?? '') ?? PARTS.get('transcript');
    const buttons = [...PARTS].map(([name, it]) => {
      const click = () => {
        query.set('part', name);
        history.replaceState(null, '', `#/trial?${query}`);
        draw();
      };
      return h('button', { click, 'aria-pressed': `${it === shown}`, 'data-focus': name }, it.title);
    });
    refill(tabs, buttons);
    fill(body, shown?.draw(detail));
  }

  draw();
  const { task, contender, attempt } = result.spec;
  return [
    heading(
      'h1',
      task.name,
      `${contender.name}, attempt ${attempt}`,
      h('a.button', { href: '#/trials' }, 'All trials'),
    ),
    ...warnings.map((warning) => notice('warn', warning)),
    card(facts(result), result.reason && h('p', {}, capitalised(result.reason))),
    card(tabs, body),
  ];
}

/** @param {TrialResult} result */
function facts({ outcome, spec, seconds, cost_usd, usage, requests, seals }) {
  const { meaning, look } = OUTCOMES[outcome];
  const { model } = spec.contender;
  const held = Object.entries(seals).map(([name, holds]) =>
    badge(holds ? name : `${name} not held`, holds ? '' : 'warn'),
  );
  /** @type {(name: string, ...value: Child[]) => HTMLElement} */
  const fact = (name, ...value) => h('div', {}, h('dt.caption', {}, name), h('dd.row.close', {}, value));
  return h(
    'dl.facts',
    {},
    fact('Outcome', h(`span.badge.${look}`, {}, meaning)),
    model && fact('Model', `${model.provider}/${model.id}`),
    fact('Time', duration(seconds)),
    fact('Cost', cost_usd == null ? 'unknown' : dollars(cost_usd)),
    requests > 0 &&
      fact('Use', `${count(requests, 'request')}, ${count(usage.input_tokens + usage.output_tokens, 'token')}`),
    outcome !== 'error' && fact('Seals', ...held),
  );
}

/** @param {string} line */
function diffLine(line) {
  if (/^(diff |--- |\+\+\+ )/.test(line)) return 'strong';
  return { '+': 'added', '-': 'removed', '@': 'muted' }[line.charAt(0)] ?? '';
}

/**
 * @param {string} text
 * @param {(line: string) => string} [lookOf]
 */
function long(text, lookOf) {
  const lines = text.replace(/\n$/, '').split('\n');
  const [box, more] = [h(lookOf ? 'div.verbatim.lines' : 'div.verbatim'), h('button', { click: add })];
  function add() {
    const next = lines.splice(0, LINES);
    if (lookOf) box.append(...next.map((line) => h(`div.${lookOf(line)}`, {}, `${line}\n`)));
    else box.append(`${next.join('\n')}\n`);
    more.hidden = lines.length === 0;
    more.textContent = `Show more (${count(lines.length, 'line')} left)`;
  }
  add();
  return h('div.stack.tight', {}, box, more);
}

/**
 * A short text in full, and a long one behind its label.
 * @param {string} label
 * @param {string} text
 */
function folded(label, text) {
  const lines = text.trimEnd().split('\n').length;
  if (lines <= FOLDED_LINES && text.length <= FOLDED_LENGTH) return part(label, verbatim(text.trimEnd() || '(empty)'));
  return h('details', {}, h('summary', {}, `${capitalised(label)} (${count(lines, 'line')})`), long(text));
}

/** @param {Step} step */
function step({ source, message, thinking, calls }) {
  const call = (/** @type {Step['calls'][0]} */ { name, arguments_text, result }) =>
    h(
      'div.call.stack.tight',
      {},
      h('h3', {}, h('code', {}, name)),
      folded('arguments', arguments_text),
      result != null && folded('result', result),
    );
  return [
    thinking && folded('thinking', thinking),
    message && (source === 'system' ? folded('system text', message) : part(source, long(message))),
    ...calls.map(call),
  ];
}
