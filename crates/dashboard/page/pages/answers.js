// The answers of a few runs to one prompt, side by side.

import { ask, messageOf } from '../lib/api.js';
import { fill, h, refill } from '../lib/dom.js';
import { moment, words } from '../lib/format.js';
import { pager } from '../lib/pager.js';
import { badge, card, checkbox, empty, heading, notice, select } from '../lib/widgets.js';
import { answer, question } from '../parts/answer.js';
import { answersLink, caveats, mark, scoreText } from '../parts/scores.js';

/** @import { Visit } from '../main.js' */
/** @import { Case, Comparison, Run, RunList, RunSummary } from '../types.js' */
/** @typedef {{ id: string, label: string, summary?: RunSummary, cases: Map<number, Case> }} Side */

const MOST_SIDES = 4;

/** @param {Visit} visit */
export async function show({ query, signal }) {
  const ids = [...new Set(query.getAll('run'))].slice(0, MOST_SIDES);
  const [{ runs }, records] = await Promise.all([
    /** @type {Promise<RunList>} */ (ask('GET', 'runs', undefined, signal)),
    Promise.all(ids.map((id) => /** @type {Promise<Run>} */ (ask('GET', `runs/${encodeURIComponent(id)}`)))),
  ]);
  /** @type {Side[]} */
  const sides = records.map(({ model, results }, index) => {
    const id = ids[index] ?? '';
    const summary = runs.find((run) => run.id === id);
    return { id, label: summary?.label ?? model, summary, cases: new Map(results.map((it) => [it.id, it])) };
  });
  const all = new Map(sides.toReversed().flatMap(({ cases }) => [...cases]));
  const prompts = [...all.values()].sort((one, other) => one.id - other.id);
  const first = all.get(Number(query.get('prompt') ?? NaN)) ?? prompts[0];
  if (!first) {
    const back = h('a.button', { href: '#/results' }, 'See the results');
    return [
      heading('h1', 'Answers', null),
      card(empty('No answers yet', 'Pick a run that has answered something.', back)),
    ];
  }

  let [current, onlyDifferences] = [first, false];
  const [list, detail] = [h('div.choices'), h('div.stack')];
  const pages = pager('Page of prompts', (/** @type {Case[]} */ page) =>
    refill(list, page.length > 0 ? page.map(choice) : h('p.muted', {}, 'They have the same score on every prompt.')),
  );
  const goTo = (/** @type {string[]} */ next) => location.assign(answersLink(next, current.id));

  function draw() {
    const differs = (/** @type {Case} */ { id }) => new Set(sides.map(({ cases }) => cases.get(id)?.score)).size > 1;
    pages.show(onlyDifferences ? prompts.filter(differs) : prompts, current);
    const asked = sides.map(({ cases }) => cases.get(current.id)).find((it) => it && textOf(it)) ?? current;
    const remove = (/** @type {Side} */ { id }) => goTo(ids.filter((other) => other !== id));
    fill(
      detail,
      card(heading('h2', current.title, null, current.category && badge(words(current.category))), question(asked)),
      h(
        'div.sides',
        {},
        sides.map((it) => side(it, asked, sides.length > 1 ? remove : undefined)),
      ),
    );
  }

  /** @param {Case} prompt */
  function choice(prompt) {
    const click = () => {
      current = prompt;
      history.replaceState(null, '', answersLink(ids, prompt.id));
      draw();
    };
    const marks = sides.map(({ cases }) => mark(cases.get(prompt.id) ?? { score: null, status: 'answered' }));
    const attributes = { click, 'aria-current': prompt === current && 'true', 'data-focus': prompt.id };
    return h('button', attributes, h('span.grow', {}, prompt.title || `Prompt ${prompt.id}`), marks);
  }

  const others = runs.filter((run) => !ids.includes(run.id));
  const adder = select(
    [
      ['', 'Choose a run…'],
      ...others.map((run) => /** @type {[string, string]} */ ([run.id, `${run.label}, ${moment(run.timestamp)}`])),
    ],
    '',
    { 'aria-label': 'A run to add' },
  );
  const add = h('button', { click: () => (adder.value ? goTo([...ids, adder.value]) : adder.focus()) }, 'Add');
  const filter = checkbox('Only where they differ', false, (isOn) => {
    onlyDifferences = isOn;
    draw();
  });
  draw();
  const canAdd = others.length > 0 && ids.length < MOST_SIDES;
  return [
    heading(
      'h1',
      'Answers',
      sides.map(({ label }) => label).join(' against '),
      canAdd && h('div.adder', {}, adder, add),
    ),
    ...sides.slice(1).map((other) => sides[0] && verdict(sides[0], other)),
    h(
      'div.aside.first',
      {},
      h('section.card.pinned', { 'aria-label': 'Prompts' }, sides.length > 1 && filter, pages.element, list),
      detail,
    ),
  ];
}

/** @param {Case} found What it was asked, to tell whether two runs mean the same prompt by one number. */
const textOf = ({ prompt, turns }) => (turns ? JSON.stringify(turns) : prompt);

/**
 * @param {Side} shown
 * @param {Case} asked
 * @param {(side: Side) => void} [remove]
 */
function side(shown, asked, remove) {
  const { label, summary, cases } = shown;
  const found = cases.get(asked.id);
  const isAnother = found && textOf(found) && textOf(found) !== textOf(asked);
  const close = remove && h('button.quiet', { click: () => remove(shown), 'aria-label': `Remove ${label}` }, 'Remove');
  const about =
    summary &&
    h(
      'div.row.close.small',
      {},
      scoreText(summary.score),
      h('span.muted', {}, `· ${moment(summary.timestamp)}`),
      caveats(summary),
    );
  return card(
    h('div', {}, heading('h2', label, null, close), about),
    isAnother && [notice('warn', 'This run was asked something else under this number.'), ...question(found)],
    answer(found),
  );
}

/**
 * @param {Side} first
 * @param {Side} second
 */
function verdict(first, second) {
  const box = h('div.stack.tight', {}, notice('info', 'Comparing…'));
  const tell = (/** @type {Comparison} */ { verdict, warnings }) =>
    fill(
      box,
      warnings.map((warning) => notice('warn', warning)),
      notice('info', verdict),
    );
  ask('POST', 'compare', { first: [first.id], second: [second.id] }).then(tell, (error) =>
    fill(box, notice('warn', messageOf(error))),
  );
  return box;
}
