// Editing one prompt. What has no field of its own is edited as JSON, so nothing is lost.

import { ask, messageOf } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { field, form, select, suggesting } from '../lib/widgets.js';

/** @import { Child } from '../lib/dom.js' */
/** @import { Level, Prompt, PromptSet } from '../types.js' */

/** @type {[Level, string][]} */
export const LEVELS = [
  ['3', 'Right and insightful'],
  ['2', 'Right'],
  ['1', 'Partly right'],
  ['0', 'Wrong'],
];

/** @param {string} chosen */
export function difficultyField(chosen) {
  const names = [...new Set(['', 'easy', 'medium', 'hard', chosen])];
  return select(
    names.map((name) => [name, name || 'not set']),
    chosen,
  );
}

/**
 * @param {PromptSet} set
 * @param {string} value
 */
export function categoryField(set, value) {
  const category = suggesting({ value, placeholder: 'Pick one, or name a new one' });
  category.suggest([...new Set(set.prompts.map((prompt) => prompt.category))]);
  return category;
}

/** @param {string} text */
function parseRest(text) {
  try {
    const rest = JSON.parse(text.trim() || '{}');
    if (rest?.constructor === Object) return rest;
  } catch (error) {
    throw new Error(`The other fields are not valid JSON: ${messageOf(error)}`, { cause: error });
  }
  throw new Error('The other fields must be one JSON object, in braces.');
}

/**
 * @param {PromptSet} set
 * @param {Prompt} prompt
 * @param {(saved: Prompt) => void} onSaved
 * @param {Child[]} [others] More buttons.
 */
export function promptEditor(set, prompt, onSaved, others) {
  const { id, title, category, difficulty = '', prompt: text, ...rest } = structuredClone(prompt);
  const hasLevels =
    !rest.rubric?.criteria && LEVELS.every(([level]) => typeof (rest.rubric?.[level] ?? '') === 'string');
  const levels = (hasLevels ? LEVELS : []).map(([level, meaning]) => {
    const input = h('textarea', { rows: 2 }, rest.rubric?.[level]);
    delete rest.rubric?.[level];
    return { level, input, element: field(`${level}: ${meaning}`, input) };
  });
  if (Object.keys(rest.rubric ?? {}).length === 0) delete rest.rubric;
  const hasRest = Object.keys(rest).length > 0;

  const titleInput = h('input', { value: title, required: true });
  const categoryInput = categoryField(set, category);
  const difficultyInput = difficultyField(difficulty);
  const textInput = h('textarea', { rows: 6, required: !rest.turns }, text);
  const json = h('textarea.code', { rows: 8, spellcheck: 'false', placeholder: '{"checks": [{"exact": "Paris"}]}' });
  json.value = hasRest ? JSON.stringify(rest, null, 2) : '';

  async function work() {
    const more = parseRest(json.value);
    const written = levels.filter(({ input }) => input.value.trim()).map(({ level, input }) => [level, input.value]);
    const rubric = { ...more.rubric, ...Object.fromEntries(written) };
    const edited = {
      ...more,
      id,
      title: titleInput.value.trim(),
      category: categoryInput.input.value.trim(),
      difficulty: difficultyInput.value || undefined,
      prompt: textInput.value || undefined,
      rubric: Object.keys(rubric).length > 0 ? rubric : undefined,
    };
    onSaved(await ask('POST', 'prompts', edited));
  }

  return form(
    { submit: id == null ? 'Add to the set' : 'Save', work, others },
    field('Title', titleInput),
    h('div.fields', {}, field('Category', categoryInput.input), field('Difficulty', difficultyInput)),
    !rest.turns && field('Prompt', textInput),
    hasLevels &&
      h(
        'div.stack.tight',
        {},
        h('h3', {}, 'Rubric'),
        h(
          'div.fields.wide',
          {},
          levels.map(({ element }) => element),
        ),
      ),
    h(
      'details',
      { open: hasRest },
      h('summary', {}, 'Checks, turns, tools and criteria'),
      field('Other fields, as JSON', json),
    ),
    categoryInput.list,
  );
}
