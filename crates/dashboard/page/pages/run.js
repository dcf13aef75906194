// Setting up a run, or watching the one under way.

import { ask } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { field, form, heading, select } from '../lib/widgets.js';
import { propose } from '../parts/estimate.js';
import { ignoredFile } from '../parts/ignored.js';
import { live } from '../parts/live.js';
import { modelPicker } from '../parts/model-picker.js';
import { fetchOffers, modelField } from '../parts/models.js';
import { promptPicker } from '../parts/prompt-picker.js';
import { jobOf } from '../parts/watch.js';

/** @import { Visit } from '../main.js' */
/** @import { PromptSet, Settings } from '../types.js' */

const USUAL_BUDGET = 4096;

/** @param {Visit} visit */
export async function show(visit) {
  const { signal } = visit;
  const job = await jobOf('run', visit);
  if (job === 'watch') return live(signal);

  /** @type {[PromptSet, Settings]} */
  const [set, settings] = await Promise.all([ask('GET', 'prompts'), ask('GET', 'settings')]);
  const offers = fetchOffers(signal);
  const summary = h('p.strong', { 'aria-live': 'polite' });
  const models = modelPicker(offers, settings.models, summarise);
  const prompts = promptPicker(set, summarise);
  const judge = modelField(offers, settings.defaults.judge, 'None: checks only');
  const second = modelField(offers, null, 'Optional');
  const thinking = thinkingFields(settings.thinking);
  const repeat = h('input', { type: 'number', min: 1, max: 100, value: 1, required: true });

  function summarise() {
    fill(summary, `${count(models.chosen().length, 'model')} on ${count(prompts.chosen().length, 'prompt')}`);
  }

  async function work() {
    if (models.chosen().length === 0) throw new Error('Tick at least one model.');
    if (prompts.chosen().length === 0) throw new Error('Tick at least one prompt.');
    const judges = [...judge.chosen(), ...second.chosen()];
    const how = { judges, thinking: thinking.chosen(), repeat: repeat.valueAsNumber };
    await propose({ run: { models: models.chosen(), prompt_ids: prompts.chosen(), ...how } });
  }

  summarise();
  const options = form(
    { submit: 'Estimate the cost', work },
    h('h2', {}, 'Scoring'),
    field('Judge', judge.input, 'It scores by the rubric, and is not told whose answer it reads.'),
    field('Second judge', second.input, 'With two, you see how often they agree.'),
    h('div.fields', {}, thinking.fields, field('Repeats', repeat)),
    summary,
    judge.list,
    second.list,
  );
  return [
    heading(
      'h1',
      'Run',
      'Score models on your prompts. You see the cost before anything is spent.',
      job === 'ended' && h('a.button', { href: '#/run?watch' }, 'See the last run'),
    ),
    ignoredFile(settings),
    h('div.aside', {}, h('div.stack', {}, models.element, prompts.element), h('section.card.pinned', {}, options)),
  ];
}

/** @param {number | null} usual */
function thinkingFields(usual) {
  const first = usual == null ? 'default' : usual === 0 ? 'off' : 'budget';
  const kind = select(
    [
      ['default', 'Model’s default'],
      ['off', 'Off'],
      ['budget', 'A budget'],
    ],
    first,
  );
  const budget = h('input', { type: 'number', min: 1, value: usual || USUAL_BUDGET, required: true });
  const budgetField = field('Thinking tokens', budget);
  const sync = () => (budgetField.hidden = budget.disabled = kind.value !== 'budget');
  kind.addEventListener('change', sync);
  sync();
  const chosen = () => (kind.value === 'budget' ? { budget: budget.valueAsNumber } : kind.value);
  return { fields: [field('Thinking', kind), budgetField], chosen };
}
