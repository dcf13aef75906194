// The project's coding tasks, and mining more from its history.

import { ask } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { UNKNOWN, count } from '../lib/format.js';
import { table } from '../lib/table.js';
import { badge, card, checkbox, empty, field, form, heading, notice } from '../lib/widgets.js';
import { part, verbatim } from '../parts/answer.js';
import { liveMining } from '../parts/live-mining.js';
import { jobOf } from '../parts/watch.js';

/** @import { Visit } from '../main.js' */
/** @import { Column } from '../lib/table.js' */
/** @import { Task, TaskList } from '../types.js' */

/** @param {Visit} visit */
export async function show(visit) {
  const job = await jobOf('mining', visit);
  if (job === 'watch') return liveMining(visit.signal);

  /** @type {TaskList} */
  const { folder, tasks, warnings } = await ask('GET', 'tasks', undefined, visit.signal);
  const advice = 'A commit that changed both code and tests can become a task, which its own tests grade.';
  return [
    heading(
      'h1',
      'Tasks',
      'Real changes from this repository’s history, for agents to make again.',
      job === 'ended' && h('a.button', { href: '#/tasks?watch' }, 'See the last mining'),
      tasks.length > 0 && h('a.button.primary', { href: '#/new-trials' }, 'New trials'),
    ),
    ...warnings.map((warning) => notice('warn', warning)),
    h(
      'div.aside',
      {},
      card(
        tasks.length > 0
          ? [heading('h2', count(tasks.length, 'task'), folder), list(tasks)]
          : empty('No tasks yet', advice),
      ),
      h('section.card.pinned', {}, mining()),
    ),
  ];
}

/** @param {Task[]} tasks */
function list(tasks) {
  /** @type {Set<Task>} */
  const expanded = new Set();

  /** @param {Task} task */
  function name(task) {
    const click = () => {
      if (!expanded.delete(task)) expanded.add(task);
      grid.show();
    };
    const { about } = task;
    const attributes = { click, 'aria-expanded': `${expanded.has(task)}`, 'data-focus': task.name };
    return h(
      'div.row.close',
      {},
      h('button.opener.prose', attributes, about?.title || task.name),
      about?.instruction_by === 'commit message' && badge('commit message', '', 'No model wrote its instruction.'),
      about?.origin === 'conversation' && badge('saved', 'info', 'It was saved from a conversation.'),
    );
  }

  /** @type {(of: (about: NonNullable<Task['about']>) => number) => (task: Task) => string} */
  const tests = (of) => (task) => (task.about && !task.about.by_exit_code ? `${of(task.about)}` : UNKNOWN);
  /** @type {Column<Task>[]} */
  const columns = [
    { title: 'Task', namesRow: true, sortBy: (task) => task.about?.title ?? task.name, cell: name },
    {
      title: 'Date',
      look: 'whole',
      highFirst: true,
      sortBy: (task) => task.about?.date,
      cell: (task) => task.about?.date.slice(0, 10) ?? UNKNOWN,
    },
    { title: 'Tests to mend', look: 'number', cell: tests((about) => about.fail_to_pass) },
    { title: 'To keep', look: 'number', cell: tests((about) => about.pass_to_pass) },
  ];
  const made = (/** @type {Task} */ task) => Date.parse(task.about?.date ?? '') || 0;
  const latestFirst = [...tasks].sort((one, other) => made(other) - made(one));
  const grid = table('Tasks', columns, latestFirst, (task) => expanded.has(task) && details(task));
  return grid.element;
}

/** @param {Task} task */
function details({ name, instruction, about }) {
  return h(
    'div.expanded.stack.tight',
    {},
    h('p.muted.small', {}, name, about && ` · Instruction: ${about.instruction_by}`),
    part('Instruction', verbatim(instruction)),
    about?.setup && part('Set-up', verbatim(about.setup)),
    about?.test && part('Tests', verbatim(about.test)),
  );
}

function mining() {
  const last = h('input', { type: 'number', min: 1, value: 100, required: true });
  const text = (/** @type {string} */ placeholder) =>
    h('input', { placeholder, spellcheck: 'false', autocomplete: 'off' });
  const [setup, test, model] = [text('Detected'), text('Detected'), text('Your default model')];
  const writer = field('Model', model, 'One request or a few for each task.');
  const given = (/** @type {HTMLInputElement} */ input) => input.value.trim() || null;

  async function work() {
    const how = { setup: given(setup), test: given(test), no_model: model.disabled };
    await ask('POST', 'mine', { last: last.valueAsNumber, model: model.disabled ? null : given(model), ...how });
    location.assign('#/tasks?watch');
  }

  return form(
    { submit: 'Start mining', work },
    heading('h2', 'Mine the history', 'It runs the project’s set-up and tests, in the sandbox.'),
    field('Latest commits', last),
    field('Set-up command', setup),
    field('Test command', test, 'Both are detected for Rust, Python, JavaScript and Go.'),
    checkbox('A model writes the instructions', true, (isOn) => (writer.hidden = model.disabled = !isOn)),
    writer,
  );
}
