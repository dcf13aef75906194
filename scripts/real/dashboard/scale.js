// The browser's CPU time and the number of elements for each page, on a set and on one ten times as large.

import { finders } from './finding.js';
import { writeRuns, writeSet } from './made-up.js';
import { startModel } from './model.js';
import { makeProject, openBrowser } from './stage.js';

const few = Number(process.argv[2] ?? 1000);
const [browser, model] = await Promise.all([openBrowser(), startModel()]);
const runs = [1, 2].map((number) => `run=eval_made-up-${number}_20200102_030405.json`).join('&');

/** @type {Record<string, Record<string, number>>} */
const figures = {};
for (const cases of [few, 10 * few]) {
  const project = makeProject([model.port]);
  writeRuns(project.write, 2, cases);
  writeSet(project.write, cases);
  const dashboard = await project.serve();
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  const session = await page.context().newCDPSession(page);
  await session.send('Performance.enable', { timeDomain: 'threadTicks' });
  const cpuSeconds = async () =>
    (await session.send('Performance.getMetrics')).metrics.find(({ name }) => name === 'TaskDuration')?.value ?? NaN;
  // Searching by role or by text would cost more than the page does.
  const shows = (/** @type {string} */ selector) =>
    page.waitForFunction((wanted) => document.querySelector(wanted), selector, { polling: 100 });
  const visit = (/** @type {string} */ name) => page.goto(`${dashboard.origin}/#/${name}`);
  const click = (/** @type {string} */ selector) =>
    page.evaluate((wanted) => /** @type {HTMLElement} */ (document.querySelector(wanted)).click(), selector);

  /** @type {(name: string, act: () => Promise<unknown>, selector: string) => Promise<void>} */
  async function measure(name, act, selector) {
    const before = await cpuSeconds();
    await act();
    await shows(selector);
    const count = await page.evaluate(async () => {
      await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      return document.querySelectorAll('*').length;
    });
    const milliseconds = Math.round(1000 * ((await cpuSeconds()) - before));
    figures[name] = { ...figures[name], [`ms, ${cases}`]: milliseconds, [`elements, ${cases}`]: count };
  }

  await page.goto(dashboard.link);
  await shows('.chart[data-drawn]');
  await measure('answers', () => visit(`answers?${runs}`), '.sides');
  await measure('another answer', () => click('.choices > :nth-child(2)'), '.choices > :nth-child(2)[aria-current]');
  await measure('leaderboard', () => visit('leaderboard'), '.chart[data-drawn]');
  await measure('prompts', () => visit('prompts'), '.choices button');
  await visit('results');
  await shows('.opener');
  await measure('an expanded run', () => click('.opener'), '.cases .finding');
  await measure('run', () => visit('run'), '.tiles.narrow');
  await finders(page).tick(/^slow/);
  await click('form .primary');
  await shows('dialog .primary');
  await measure('the live grid', () => click('dialog .primary'), '.grid .working');
  await page.close();
  await dashboard.stop();
}
await browser.close();
console.table(figures);
process.exit();
