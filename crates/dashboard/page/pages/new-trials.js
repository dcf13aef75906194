// Setting up trials, or watching those under way.

import { ask } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { card, checkbox, dialog, empty, field, form, heading, notice } from '../lib/widgets.js';
import { part } from '../parts/answer.js';
import { liveTrials } from '../parts/live-trials.js';
import { modelPicker } from '../parts/model-picker.js';
import { fetchOffers } from '../parts/models.js';
import { jobOf } from '../parts/watch.js';

/** @import { Visit } from '../main.js' */
/** @import { Attributes } from '../lib/dom.js' */
/** @import { Known, Offer, Task, TaskList, TrialPlan } from '../types.js' */

const CONTROLS = ['reference', 'nothing'];

/** @param {Visit} visit */
export async function show(visit) {
  const job = await jobOf('trials', visit);
  if (job === 'watch') return liveTrials(visit.signal);

  /** @type {[TaskList, Known[]]} */
  const [list, known] = await Promise.all([ask('GET', 'tasks'), ask('GET', 'contenders')]);
  const top = heading(
    'h1',
    'New trials',
    'Each contender tries each task in a sealed copy. Trials that are done are not run again.',
    job === 'ended' && h('a.button', { href: '#/new-trials?watch' }, 'See the last trials'),
  );
  if (list.tasks.length === 0) {
    const mine = h('a.button', { href: '#/tasks' }, 'Mine tasks');
    return [top, card(empty('No tasks yet', 'Trials need tasks, which come from this repository’s history.', mine))];
  }

  const summary = h('p.strong', { 'aria-live': 'polite' });
  const models = modelPicker(fetchOffers(visit.signal), [], summarise, withoutNameless);
  const [agents, tasks] = [contenderPicker(known, summarise), taskPicker(list.tasks, summarise)];
  const number = (/** @type {Attributes} */ more) => h('input', { type: 'number', min: 1, ...more });
  const repeat = number({ max: 100, value: 1, required: true, input: summarise });
  const [minutes, concurrency] = [number({ placeholder: 'Default' }), number({ placeholder: 'Default' })];
  const cost = number({ min: 0.01, step: 'any', placeholder: 'None' });

  function summarise() {
    const [contenders, chosen] = [agents.chosen(models.names()).length, tasks.chosen().length];
    const trials = count(contenders * chosen * (repeat.valueAsNumber || 1), 'trial');
    fill(summary, `${count(contenders, 'contender')} on ${count(chosen, 'task')}: ${trials}`);
  }

  async function work() {
    const contenders = agents.chosen(models.names());
    if (contenders.length === 0) throw new Error('Tick a model and an agent, or another contender.');
    if (tasks.chosen().length === 0) throw new Error('Tick at least one task.');
    const limits = {
      repeat: repeat.valueAsNumber,
      timeout_seconds: minutes.valueAsNumber * 60 || null,
      max_cost: cost.valueAsNumber || null,
      concurrency: concurrency.valueAsNumber || null,
    };
    propose(await ask('POST', 'plan-trials', { contenders, tasks: tasks.chosen(), ...limits }));
  }

  summarise();
  const options = form(
    { submit: 'Estimate the cost', work },
    h('h2', {}, 'Limits'),
    h('div.fields', {}, field('Repeats', repeat), field('Trials at once', concurrency)),
    h('div.fields', {}, field('Minutes for a trial', minutes), field('Dollars in all', cost)),
    summary,
  );
  const choices = h('div.stack', {}, models.element, agents.element, tasks.element);
  return [top, h('div.aside', {}, choices, h('section.card.pinned', {}, options))];
}

/**
 * A contender names no URL, and a bare model id would go to the default provider, which may charge for it.
 * @param {Offer[]} offers
 */
function withoutNameless(offers) {
  const note = 'To try its models, add it as an endpoint in Settings.';
  const isNameless = (/** @type {Offer} */ it) => it.is_discovered && it.provider === 'compatible' && offers.length > 1;
  return offers.map((offer) => (isNameless(offer) ? { ...offer, models: [], note } : offer));
}

/** @param {TrialPlan} plan */
function propose({ id, estimate, warnings }) {
  const work = async () => {
    if (estimate.missing === 0) return location.assign('#/trials');
    await ask('POST', 'jobs', id);
    location.assign(`#/new-trials?watch=${id.slice(0, 8)}`);
  };
  const submit = estimate.missing === 0 ? 'See the standings' : 'Start';
  const cautions = warnings.map((warning) => notice('warn', warning));
  dialog('Before it starts', '', () => form({ submit, work }, h('p', {}, estimate.summary), cautions));
}

/**
 * A box that keeps `name` in `picked`, or out of it.
 * @param {Set<string>} picked
 * @param {() => void} onChange
 * @returns {(name: string, label?: string) => HTMLElement}
 */
const boxes =
  (picked, onChange) =>
  (name, label = name) =>
    checkbox(h('span.grow', {}, label), picked.has(name), (isOn) => {
      if (isOn) picked.add(name);
      else picked.delete(name);
      onChange();
    });

/**
 * @param {Known[]} known
 * @param {() => void} onChange
 */
function contenderPicker(known, onChange) {
  const [agents, others] = [new Set(['prill']), new Set()];
  const presets = known.filter(({ kind, name }) => kind === 'preset' && name !== 'prill');
  const [installed, absent] = [true, false].map((is) =>
    presets.filter((it) => it.is_installed === is).map((it) => it.name),
  );
  const own = known.filter(({ kind }) => kind === 'settings').map(({ name }) => name);
  const more = h('textarea.code', { rows: 2, spellcheck: 'false', input: onChange });
  /** @type {(title: string, names: string[], picked: Set<string>) => HTMLElement} */
  const group = (title, names, picked) =>
    part(
      title,
      h(
        'div.tiles.narrow',
        { role: 'group', 'aria-label': title },
        names.map((name) => boxes(picked, onChange)(name)),
      ),
    );
  const element = card(
    heading('h2', 'Contenders', 'Each agent that you tick runs each model that you tick.'),
    group('Agents', ['prill', ...(installed ?? [])], agents),
    Boolean(absent?.length) && h('p.muted.small', {}, `Not installed: ${absent?.join(', ')}.`),
    own.length > 0 && group('From your settings', own, others),
    group('Controls, which test the tasks', CONTROLS, others),
    field('More, one to a line', more, 'Such as ollama/qwen3,agents_md=none or openai/gpt-5,app.reasoning_effort=high'),
  );
  /** @param {string[]} models */
  const chosen = (models) => [
    ...[...agents].flatMap((agent) => models.map((model) => (agent === 'prill' ? model : `${agent}@${model}`))),
    ...others,
    ...more.value.split('\n').flatMap((line) => line.trim() || []),
  ];
  return { element, chosen };
}

/**
 * @param {Task[]} tasks
 * @param {() => void} onChange
 */
function taskPicker(tasks, onChange) {
  const picked = new Set(tasks.map(({ name }) => name));
  const tiles = h('div.tiles');
  const draw = () =>
    fill(
      tiles,
      tasks.map(({ name, about }) => boxes(picked, onChange)(name, about?.title || name)),
    );
  /** @type {(label: string, all: Task[]) => HTMLElement} */
  const shortcut = (label, all) => {
    const click = () => {
      picked.clear();
      all.forEach(({ name }) => picked.add(name));
      draw();
      onChange();
    };
    return h('button.quiet', { click }, label);
  };
  return {
    element: card(heading('h2', 'Tasks', null, shortcut('All', tasks), shortcut('None', [])), draw()),
    chosen: () => [...picked],
  };
}
