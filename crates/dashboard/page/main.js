// The frame: navigation, the theme, and showing the page that the address names.

import { SILENT, takeToken } from './lib/api.js';
import { byId, fill, h } from './lib/dom.js';
import { card, failure, heading, waiting } from './lib/widgets.js';

/** @import { Child } from './lib/dom.js' */
/**
 * @typedef {object} Visit
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Fires when the user leaves.
 * @property {() => void} reload
 */
/** @typedef {{ title: string, under?: string, load: () => Promise<{ show: (visit: Visit) => Promise<Child[]> }> }} Page */

/** @type {Map<string, Page>} A page is a module under `pages/` and a line here. */
const PAGES = new Map([
  ['leaderboard', { title: 'Leaderboard', load: () => import('./pages/leaderboard.js') }],
  ['answers', { title: 'Answers', under: 'leaderboard', load: () => import('./pages/answers.js') }],
  ['run', { title: 'Run', load: () => import('./pages/run.js') }],
  ['prompts', { title: 'Prompts', load: () => import('./pages/prompts.js') }],
  ['author', { title: 'Author', load: () => import('./pages/author.js') }],
  ['results', { title: 'Results', load: () => import('./pages/results.js') }],
  ['tasks', { title: 'Tasks', load: () => import('./pages/tasks.js') }],
  ['trials', { title: 'Trials', load: () => import('./pages/trials.js') }],
  ['new-trials', { title: 'New trials', under: 'trials', load: () => import('./pages/new-trials.js') }],
  ['trial', { title: 'Trial', under: 'trials', load: () => import('./pages/trial.js') }],
  ['settings', { title: 'Settings', load: () => import('./pages/settings.js') }],
]);

const main = byId('main');
let visit = new AbortController();

async function showPage() {
  takeToken();
  const [name = '', search] = location.hash.slice(2).split('?');
  const page = PAGES.get(name);
  if (!page) return location.replace('#/leaderboard');

  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  document.querySelectorAll('dialog').forEach((dialog) => dialog.close());
  document.title = `${page.title} · prill bench`;
  const link = (/** @type {[string, Page]} */ [key, { title, under }]) =>
    !under && h('a', { href: `#/${key}`, 'aria-current': key === (page.under ?? name) && 'page' }, title);
  fill(byId('pages'), [...PAGES].map(link));
  fill(main, waiting('Loading…'));

  const reload = () => void (signal.aborted || showPage().then(() => main.focus({ preventScroll: true })));
  const content = await page
    .load()
    .catch(() => Promise.reject(new Error(SILENT)))
    .then(({ show }) => show({ query: new URLSearchParams(search), signal, reload }))
    .catch((error) => [
      heading('h1', page.title, null, h('button', { click: () => location.reload() }, 'Try again')),
      card(failure(error)),
    ]);
  if (!signal.aborted) fill(main, h('div.stack', {}, content));
}

function setUpTheme() {
  const picker = /** @type {HTMLSelectElement} */ (byId('theme'));
  const apply = () => {
    document.documentElement.dataset.theme = picker.value;
    window.dispatchEvent(new Event('themechange'));
  };
  picker.value = localStorage.getItem('prill-theme') ?? 'auto';
  picker.addEventListener('change', () => {
    localStorage.setItem('prill-theme', picker.value);
    apply();
  });
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', apply);
  apply();
}

setUpTheme();
byId('skip').addEventListener('click', () => main.focus());
window.addEventListener('hashchange', () => {
  main.focus({ preventScroll: true });
  window.scrollTo(0, 0);
  showPage();
});
showPage();
