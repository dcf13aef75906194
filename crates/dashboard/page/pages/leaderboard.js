// One group of comparable runs at a time: the ranking, the trade-offs and the categories.

import { ask } from '../lib/api.js';
import { load as loadCharts } from '../lib/chart.js';
import { fill, h, styled } from '../lib/dom.js';
import { UNKNOWN, amount, count, dollars, seconds, words } from '../lib/format.js';
import { table } from '../lib/table.js';
import { badge, card, checkbox, empty, failure, field, heading, notice, select } from '../lib/widgets.js';
import { exportButton } from '../parts/exporting.js';
import { answersLink, caveats, coverage, inWords, intervalBar, scoreText } from '../parts/scores.js';
import { colourOf, tradeoffs } from '../parts/tradeoffs.js';

/** @import { Visit } from '../main.js' */
/** @import { Column } from '../lib/table.js' */
/** @import { Group, Leaderboard, Row } from '../types.js' */

/** @param {Visit} visit */
export async function show({ query, signal }) {
  const body = h('div.stack');
  /** @type {Leaderboard} */
  let board;
  let shown = new AbortController();

  /** @type {(name: string, value: string | false) => void} */
  function remember(name, value) {
    if (value) query.set(name, value);
    else query.delete(name);
    history.replaceState(null, '', `#/leaderboard${query.size ? '?' : ''}${query}`);
  }

  function draw() {
    shown.abort();
    shown = new AbortController();
    const { groups, warnings } = board;
    const group = groups.find(({ key }) => key === query.get('group')) ?? groups[0];
    const onPick = (/** @type {string} */ key) => {
      remember('group', key);
      draw();
      body.querySelector('select')?.focus();
    };
    fill(
      body,
      warnings.map((warning) => notice('warn', warning)),
      group && groups.length > 1 && groupPicker(groups, group, onPick),
      group ? standings(group, AbortSignal.any([signal, shown.signal])) : nothing(query.size > 0),
    );
  }

  async function load() {
    const asked = `${query}`;
    const filter = { local_only: query.has('local'), hide_examples: query.has('own'), tag: query.get('tag') };
    /** @type {Leaderboard} */
    const answer = await ask('POST', 'leaderboard', filter, signal);
    if (asked !== `${query}`) return;
    board = answer;
    draw();
  }

  /** @type {(name: string, label: string) => HTMLElement} */
  const toggle = (name, label) =>
    checkbox(label, query.has(name), (isOn) => {
      remember(name, isOn && '1');
      load().catch((error) => fill(body, failure(error)));
    });

  const loading = load();
  // A chart reports the failure, if there is one.
  loadCharts().catch(() => {});
  await loading;
  const tag = query.get('tag');
  return [
    heading(
      'h1',
      'Leaderboard',
      tag
        ? h('span', {}, `Runs tagged “${tag}”. `, h('a', { href: '#/leaderboard' }, 'Show all'))
        : 'How each model does on your prompts.',
      toggle('local', 'Local only'),
      toggle('own', 'Hide examples'),
      h('a.button.primary', { href: '#/run' }, 'New run'),
    ),
    body,
  ];
}

/** @param {boolean} isFiltered */
function nothing(isFiltered) {
  const advice = isFiltered
    ? 'No run passes these filters. Turn one off, or score a model.'
    : 'Score a model, and it appears here.';
  return card(empty('Nothing to rank', advice, h('a.button', { href: '#/run' }, 'Score a model')));
}

/**
 * @param {Group[]} groups
 * @param {Group} chosen
 * @param {(key: string) => void} onPick
 */
function groupPicker(groups, chosen, onPick) {
  const name = (/** @type {Group} */ { title, rows }) => `${title} (${count(rows.length, 'model')})`;
  const picker = select(
    groups.map((group) => [group.key, name(group)]),
    chosen.key,
  );
  picker.addEventListener('change', () => onPick(picker.value));
  const why = `Runs on other prompts, or with another judge, cannot be compared, so there are ${groups.length} rankings.`;
  return h('div.groups', {}, field('Ranking', picker, why));
}

/**
 * @param {Group} group
 * @param {AbortSignal} signal
 */
function standings(group, signal) {
  const { rows } = group;
  const places = new Map(rows.map((row, place) => [row, place]));
  const linkOf = (/** @type {Row} */ row) => {
    const rival = rows.find((other) => other !== row);
    return answersLink([row, rival].flatMap((it) => it?.runs[0] ?? []));
  };
  const tinted = (/** @type {Row} */ row, /** @type {HTMLElement} */ element) =>
    styled(element, { '--tint': `var(--${colourOf(places.get(row) ?? 0)})` });
  const name = (/** @type {Row} */ row) => tinted(row, h('a.model', { href: linkOf(row) }, row.label));
  const about = (/** @type {Row} */ row) =>
    h('div.row.close', {}, name(row), caveats(row), row.runs.length > 1 && badge(count(row.runs.length, 'run')));
  const score = (/** @type {Row} */ row) =>
    tinted(row, h('div.scored', {}, scoreText(row.score), row.score && intervalBar(row.score)));

  /** @type {Column<Row>[]} */
  const columns = [
    { title: 'Rank', look: 'rank', sortBy: (row) => row.rank, cell: rank },
    { title: 'Model', namesRow: true, sortBy: (row) => row.label, cell: about },
    { title: 'Score, with 95% interval', highFirst: true, sortBy: (row) => row.score?.mean, cell: score },
    { title: 'Scored', look: 'number', cell: coverage },
    figure('Tokens/s', (row) => row.tokens_per_second, amount, true),
    figure('First token', (row) => row.first_token_seconds, seconds),
    figure('Per answer', (row) => row.seconds_per_case, seconds),
    figure('Cost', (row) => row.cost_usd, dollars),
  ];
  const reading =
    'Models that the data cannot tell apart share a rank. Unscored answers are left out, not counted as 0. Open a model to read its answers.';
  return [
    group.is_example && examplesNotice(rows),
    card(
      heading('h2', 'Overall accuracy', group.title, exportButton(rows.flatMap((row) => row.runs))),
      table('Overall accuracy', columns, rows).element,
      h('p.muted.small', {}, reading),
    ),
    tradeoffs(rows, linkOf, signal),
    group.categories.length > 0 && categories(group, name),
  ];
}

/** @param {Row} row */
function rank({ rank, is_tied }) {
  if (rank == null) return badge('unranked', '', 'Fewer than half of its answers have a score.');
  return [h('span.strong', {}, `${rank}`), is_tied && ' ', is_tied && badge('tie')];
}

/**
 * @param {string} title
 * @param {(row: Row) => number | null} of
 * @param {(value: number | null) => string} format
 * @returns {Column<Row>}
 */
function figure(title, of, format, highFirst = false) {
  return { title, look: 'number', highFirst, sortBy: of, cell: (row) => format(of(row)) };
}

/** @param {Row[]} rows */
function examplesNotice(rows) {
  const machines = [...new Set(rows.flatMap((row) => row.machine ?? []))].join('; ');
  const judges = [...new Set(rows.flatMap((row) => row.judges))].join(', ');
  const where = machines ? ` on ${machines}` : '';
  return notice(
    'info',
    `These are example runs, measured${where} and scored by ${judges || 'checks alone'}. Your own runs get a ranking of their own.`,
  );
}

/**
 * @param {Group} group
 * @param {(row: Row) => HTMLElement} name
 */
function categories({ categories, rows }, name) {
  /** @type {(category: string) => Column<Row>} */
  const column = (category) => ({
    title: words(category),
    look: 'heat',
    highFirst: true,
    sortBy: (row) => row.categories[category]?.mean,
    cell(row) {
      const score = row.categories[category];
      if (score?.mean == null) return h('div.muted', {}, UNKNOWN);
      return styled(h('div', { title: inWords(score) }, scoreText(score)), { '--share': `${score.mean}%` });
    },
  });
  const columns = [{ title: 'Model', namesRow: true, cell: name }, ...categories.map(column)];
  const caution = 'A category rests on few prompts, so its interval is wide.';
  return card(heading('h2', 'By category', caution), table('By category', columns, rows).element);
}
