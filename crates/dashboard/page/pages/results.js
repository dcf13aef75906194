// Every saved run: sort, expand, tag, mute, resume, judge and delete.

import { ask } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { UNKNOWN, amount, count, dollars, moment } from '../lib/format.js';
import { pager } from '../lib/pager.js';
import { table } from '../lib/table.js';
import {
  action,
  badge,
  card,
  checkbox,
  confirm,
  dialog,
  empty,
  failure,
  field,
  form,
  heading,
  notice,
  waiting,
} from '../lib/widgets.js';
import { propose } from '../parts/estimate.js';
import { exportButton } from '../parts/exporting.js';
import { fetchOffers, modelField } from '../parts/models.js';
import { answersLink, caveats, coverage, mark, scoreText } from '../parts/scores.js';

/** @import { Visit } from '../main.js' */
/** @import { Column } from '../lib/table.js' */
/** @import { Case, Run, RunList, RunSummary, Settings } from '../types.js' */

const pathOf = (/** @type {RunSummary} */ { id }) => `runs/${encodeURIComponent(id)}`;

/** @param {Visit} visit */
export async function show({ signal }) {
  /** @type {RunList} */
  const list = await ask('GET', 'runs', undefined, signal);
  let { runs } = list;
  /** @type {Map<RunSummary, HTMLElement>} */
  const expanded = new Map();
  const search = h('input', {
    type: 'search',
    placeholder: 'Model, judge or tag',
    'aria-label': 'Search the runs',
    input: draw,
  });
  const none = empty(
    'No runs to show',
    'Each run is saved as a JSON file, and listed here.',
    h('a.button', { href: '#/run' }, 'Score a model'),
  );

  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const shown = runs.filter((run) =>
      [run.label, ...run.judges, ...run.tags].join('\n').toLowerCase().includes(wanted),
    );
    grid.show(shown);
    grid.element.hidden = shown.length === 0;
    none.hidden = shown.length > 0;
  }

  /** @param {RunSummary} run */
  function name(run) {
    const click = () => {
      if (!expanded.delete(run)) expanded.set(run, details(run));
      draw();
    };
    const opener = h(
      'button.opener',
      { click, 'aria-expanded': `${expanded.has(run)}`, 'data-focus': run.id },
      run.label,
    );
    const tag = (/** @type {string} */ tag) =>
      h(
        'a.badge.info',
        { href: `#/leaderboard?${new URLSearchParams({ tag })}`, title: 'Rank the runs with this tag' },
        tag,
      );
    const state = run.is_running ? badge('running', 'good') : run.is_resumable && badge('unfinished', 'warn');
    return h(
      'div.row.close',
      {},
      opener,
      caveats(run),
      state,
      run.is_muted && badge('muted', 'warn'),
      run.tags.map(tag),
    );
  }

  /** @param {RunSummary} run */
  function actions(run) {
    const mute = async () => {
      await ask('PUT', `${pathOf(run)}/muted`, !run.is_muted);
      run.is_muted = !run.is_muted;
      draw();
    };
    const remove = async () => {
      await ask('DELETE', pathOf(run));
      runs = runs.filter((other) => other !== run);
      draw();
    };
    const warning = `${run.id} is removed from the disk for good. To take it off the leaderboard only, mute it.`;
    const buttons = [
      h('button.quiet', { click: () => editTags(run, draw) }, 'Tag'),
      action(run.is_muted ? 'Unmute' : 'Mute', 'quiet', mute),
      h(
        'button.quiet.danger',
        { click: () => confirm(`Delete this run of ${run.label}?`, warning, 'Delete it', remove) },
        'Delete',
      ),
    ];
    buttons.forEach((button, index) => (button.dataset.focus = `${index} ${run.id}`));
    return run.is_example ? buttons.slice(0, -1) : buttons;
  }

  /** @type {Column<RunSummary>[]} */
  const columns = [
    { title: 'Model', namesRow: true, sortBy: (run) => run.label, cell: name },
    { title: 'Score', highFirst: true, sortBy: (run) => run.score?.mean, cell: (run) => scoreText(run.score) },
    { title: 'Scored', look: 'number', cell: coverage },
    {
      title: 'When',
      look: 'whole',
      highFirst: true,
      sortBy: (run) => run.timestamp,
      cell: (run) => moment(run.timestamp),
    },
    {
      title: 'Judge',
      sortBy: (run) => run.judges[0],
      cell: (run) => run.judges.join(', ') || h('span.muted', {}, 'none'),
    },
    {
      title: 'Tokens/s',
      look: 'number',
      highFirst: true,
      sortBy: (run) => run.tokens_per_second,
      cell: (run) => amount(run.tokens_per_second),
    },
    { title: 'Cost', look: 'number', sortBy: (run) => run.cost_usd, cell: (run) => dollars(run.cost_usd) },
    { title: 'Actions', look: 'number', cell: actions },
  ];
  const grid = table('Runs', columns, runs, (run) => expanded.get(run));
  draw();
  return [
    heading(
      'h1',
      'Results',
      'Every saved run. They may differ in prompts and judge, so rank them on the leaderboard.',
      search,
    ),
    ...list.warnings.map((warning) => notice('warn', warning)),
    card(grid.element, none),
  ];
}

/** @param {RunSummary} run */
function details(run) {
  const cases = h('div.cases', {}, waiting('Loading…'));
  const line = (/** @type {Case} */ found) => {
    const why = h('p.muted.small', {}, found.error ?? found.reason ?? found.judge_reason);
    const title = h('a', { href: answersLink([run.id], found.id) }, found.title || `Prompt ${found.id}`);
    return h('div.finding', {}, mark(found), h('div', {}, title, why));
  };
  const pages = pager('Page of cases', (/** @type {Case[]} */ page) => fill(cases, page.map(line)));
  ask('GET', pathOf(run)).then(
    (/** @type {Run} */ { results }) => pages.show(results),
    (error) => fill(cases, failure(error)),
  );
  const facts = {
    Set: run.set_name,
    Server: run.api_url,
    Machine: run.machine,
    Temperature: run.temperature?.toString(),
    Points: `${run.points} of ${run.max_points}`,
    Written: count(run.completion_tokens, 'token'),
    File: run.is_example ? null : run.id,
  };
  const fact = (/** @type {[string, string | null | undefined]} */ [name, value]) =>
    h('div', {}, h('dt.caption', {}, name), h('dd', {}, value || UNKNOWN));
  const isOwn = !run.is_example && !run.is_running;
  const buttons = [
    h('a.button', { href: answersLink([run.id]) }, 'Read the answers'),
    isOwn && run.is_resumable && action('Resume', '', () => propose({ resume: [run.id] })),
    isOwn && action('Judge it', '', () => judge(run)),
    exportButton([run.id]),
  ];
  return h(
    'div.stack.expanded',
    {},
    h('dl.facts', {}, Object.entries(facts).map(fact)),
    h('div.row', {}, buttons, pages.element),
    cases,
  );
}

/**
 * @param {RunSummary} run
 * @param {() => void} onSaved
 */
function editTags(run, onSaved) {
  const input = h('input', { value: run.tags.join(', '), autofocus: true });
  dialog(`Tag this run of ${run.label}`, '', (close) => {
    const work = async () => {
      const tags = [
        ...new Set(
          input.value
            .split(',')
            .map((tag) => tag.trim())
            .filter(Boolean),
        ),
      ];
      await ask('PUT', `${pathOf(run)}/tags`, tags);
      run.tags = tags;
      close();
      onSaved();
    };
    return form({ submit: 'Save', work }, field('Tags', input, 'With commas between them.'));
  });
}

/** @param {RunSummary} run */
async function judge(run) {
  /** @type {Settings} */
  const { defaults } = await ask('GET', 'settings');
  const model = modelField(fetchOffers(), defaults.judge, 'provider/model');
  model.input.required = true;
  let replace = false;
  dialog(`Judge this run of ${run.label}`, '', (close) =>
    form(
      {
        submit: 'Estimate the cost',
        work: () => propose({ judge: { runs: [run.id], judges: model.chosen(), replace } }).then(close),
      },
      field('Judge', model.input),
      run.judges.length > 0 && checkbox('Drop the other judges’ scores', replace, (isOn) => (replace = isOn)),
      model.list,
    ),
  );
}
