// From a description to a prompt with its rubric: a model drafts, and the user edits and saves.

import { ask } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { card, empty, field, form, heading, notice, toast, waiting } from '../lib/widgets.js';
import { fetchOffers, modelField } from '../parts/models.js';
import { categoryField, difficultyField, promptEditor } from '../parts/prompt-editor.js';

/** @import { Visit } from '../main.js' */
/** @import { Prompt, PromptSet, Settings } from '../types.js' */

const EXAMPLE = 'Whether it spots a race between two threads that share a counter, and fixes it without a lock.';

/** @param {Visit} visit */
export async function show({ signal }) {
  /** @type {[PromptSet, Settings]} */
  const [set, { defaults }] = await Promise.all([ask('GET', 'prompts'), ask('GET', 'settings')]);
  const description = h('textarea', { rows: 5, required: true, placeholder: EXAMPLE });
  const category = categoryField(set, '');
  const difficulty = difficultyField('medium');
  const model = modelField(fetchOffers(signal), defaults.generation_model, defaults.judge ?? 'The agent’s model');
  const [draft, progress] = [card(), h('div', { hidden: true }, waiting('Drafting…'))];

  function clear() {
    const byHand = () => edit({ title: '', category: category.input.value, difficulty: difficulty.value });
    const advice = 'A model writes the title, the prompt and a rubric from 0 to 3. Nothing is saved until you say so.';
    fill(draft, empty('Your draft appears here', advice, h('button', { click: byHand }, 'Write one yourself')));
  }

  /** @param {Prompt} prompt */
  function edit(prompt) {
    const onSaved = (/** @type {Prompt} */ saved) => {
      toast(`“${saved.title}” is now prompt ${saved.id} of the set.`);
      clear();
      description.focus();
    };
    const discard = h('button', { type: 'button', click: clear }, 'Discard');
    const editor = promptEditor(set, { ...prompt, id: undefined }, onSaved, [discard]);
    fill(draft, heading('h2', 'Draft', 'Check the facts in the rubric: the judge will believe them.'), editor);
    draft.querySelector('input')?.focus();
  }

  async function work() {
    const wish = { description: description.value, category: category.input.value.trim() || null };
    progress.hidden = false;
    try {
      edit(
        await ask('POST', 'draft', { ...wish, difficulty: difficulty.value || null, model: model.chosen()[0] }, signal),
      );
    } finally {
      progress.hidden = true;
    }
  }

  clear();
  const wishes = form(
    { submit: 'Draft it', work },
    field('What do you want to test?', description),
    field('Category', category.input),
    field('Difficulty', difficulty),
    field('Model that writes it', model.input, 'One request, at that model’s price.'),
    category.list,
    model.list,
    progress,
  );
  return [
    heading('h1', 'Author', 'Describe what matters in your work, and get a prompt that tests it.'),
    !set.is_editable &&
      notice('warn', `${set.path} is only read, so a draft cannot be saved into it. Use a JSON set to save from here.`),
    h('div.aside.first', {}, card(wishes), draft),
  ];
}
