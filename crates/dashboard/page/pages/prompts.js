// The set: browsing, editing and deleting its prompts.

import { ask } from '../lib/api.js';
import { fill, h, refill } from '../lib/dom.js';
import { count, words } from '../lib/format.js';
import { pager } from '../lib/pager.js';
import { badge, card, confirm, empty, heading, notice, select, toast } from '../lib/widgets.js';
import { finding, part, question, verbatim } from '../parts/answer.js';
import { LEVELS, promptEditor } from '../parts/prompt-editor.js';
import { mark } from '../parts/scores.js';

/** @import { Visit } from '../main.js' */
/** @import { Criterion, Prompt, PromptSet } from '../types.js' */

/** @param {Visit} visit */
export async function show({ query, signal, reload }) {
  /** @type {PromptSet} */
  const set = await ask('GET', 'prompts', undefined, signal);
  const about = `${count(set.prompts.length, 'prompt')} in ${set.path ?? 'the starter set. Your first change copies it into a file of your own.'}`;
  const top = heading('h1', 'Prompts', about, h('a.button.primary', { href: '#/author' }, 'New prompt'));
  const first = set.prompts.find(({ id }) => `${id}` === query.get('id')) ?? set.prompts[0];
  if (!first) return [top, card(empty('The set is empty', 'Write a prompt, or have a model draft one.'))];

  let current = first;
  const [list, detail] = [h('div.choices'), card()];
  const search = h('input', {
    type: 'search',
    placeholder: 'Search',
    'aria-label': 'Search the prompts',
    input: drawList,
  });
  const names = [...new Set(set.prompts.map(({ category }) => category))];
  const category = select(
    [['', 'All categories'], ...names.map((name) => /** @type {[string, string]} */ ([name, words(name)]))],
    '',
    { 'aria-label': 'Category', change: drawList },
  );

  const pages = pager('Page of prompts', (/** @type {typeof set.prompts} */ page) =>
    refill(list, page.length > 0 ? page.map(choice) : h('p.muted', {}, 'No prompt matches.')),
  );

  function drawList() {
    const wanted = search.value.trim().toLowerCase();
    const matches = (/** @type {Prompt} */ prompt) =>
      (!category.value || prompt.category === category.value) &&
      (!wanted || JSON.stringify(prompt).toLowerCase().includes(wanted));
    pages.show(set.prompts.filter(matches), current);
  }

  /** @param {typeof current} prompt */
  function choice(prompt) {
    const click = () => {
      current = prompt;
      history.replaceState(null, '', `#/prompts?id=${prompt.id}`);
      drawList();
      drawDetail();
    };
    const attributes = { click, 'aria-current': prompt === current && 'true', 'data-focus': prompt.id };
    return h('button', attributes, h('span.grow', {}, prompt.title), h('span.muted.small', {}, words(prompt.category)));
  }

  function drawDetail() {
    const { id, title, category, difficulty } = current;
    const facts = h('span.row.close', {}, badge(`#${id}`), badge(words(category)), difficulty && badge(difficulty));
    const buttons = [
      h('button', { click: edit, 'data-focus': 'edit' }, 'Edit'),
      h('button.danger', { click: remove }, 'Delete'),
    ];
    refill(
      detail,
      heading('h2', title, facts, ...(set.is_editable ? buttons : [])),
      question(current),
      scoring(current),
    );
  }

  function edit() {
    const cancel = h('button', { type: 'button', click: drawDetail, 'data-focus': 'edit' }, 'Cancel');
    const onSaved = () => {
      toast('Saved.');
      reload();
    };
    const caution = 'If you change what is asked or how it is scored, new runs are ranked apart from old ones.';
    fill(detail, heading('h2', `Edit prompt ${current.id}`, caution), promptEditor(set, current, onSaved, [cancel]));
    detail.querySelector('input')?.focus();
  }

  function remove() {
    const work = () => ask('DELETE', `prompts/${current.id}`).then(reload);
    confirm(
      `Delete “${current.title}”?`,
      'It leaves the set for good. Saved runs keep their answers to it.',
      'Delete it',
      work,
    );
  }

  drawList();
  drawDetail();
  return [
    top,
    ...set.warnings.map((warning) => notice('warn', warning)),
    !set.is_editable && notice('info', 'Only a JSON set can be changed from here. Edit this one in its file.'),
    h(
      'div.aside.first',
      {},
      h('section.card.pinned', { 'aria-label': 'The set' }, h('div.adder', {}, search, category), pages.element, list),
      detail,
    ),
  ];
}

/** @param {Prompt} prompt */
function scoring({ rubric = {}, checks = [], tools = [], images = [] }) {
  const levels = LEVELS.flatMap(([level]) =>
    rubric[level] ? finding(mark({ score: Number(level), status: 'answered' }), h('p', {}, `${rubric[level]}`)) : [],
  );
  const criterion = (/** @type {Criterion} */ { type, weight = 1, check }) =>
    finding(type === 'negative' ? badge(`−${weight}`, 'bad') : badge(`+${weight}`, 'good'), h('p', {}, check));
  const rules = [...levels, ...(rubric.criteria ?? []).map(criterion)];
  const check = (/** @type {Record<string, unknown>} */ fields) =>
    verbatim(
      Object.entries(fields)
        .map(([name, value]) => `${words(name)}: ${typeof value === 'string' ? value : JSON.stringify(value)}`)
        .join('\n'),
    );
  return [
    images.length > 0 && part('Images', h('p', {}, images.join(', '))),
    tools.length > 0 && part('Tools', verbatim(JSON.stringify(tools, null, 2))),
    checks.length > 0 && part('Checks, which need no judge', checks.map(check)),
    rules.length > 0 && part('Rubric', rubric.context && h('p', {}, rubric.context), rules),
  ];
}
