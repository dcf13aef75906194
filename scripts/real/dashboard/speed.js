// How long the leaderboard takes from its link to its drawn charts, when every run is of another model.

import { writeRuns } from './made-up.js';
import { makeProject, openBrowser } from './stage.js';

const TRIES = 5;
const runs = Number(process.argv[2] ?? 1000);
const project = makeProject();
writeRuns(project.write, runs);
const browser = await openBrowser();

/** @param {string} link */
async function timeOpening(link) {
  const page = await browser.newPage();
  await page.goto(link, { waitUntil: 'commit' });
  const drawn = await page.waitForFunction(
    () => document.querySelectorAll('.chart[data-drawn]').length === 2 && performance.now(),
  );
  const milliseconds = Math.round(Number(await drawn.jsonValue()));
  await page.close();
  return milliseconds;
}

/** @type {Record<string, number[]>} */
const times = { 'just after prill starts': [], again: [] };
for (let left = TRIES; left > 0; left--) {
  const dashboard = await project.serve();
  for (const list of Object.values(times)) list.push(await timeOpening(dashboard.link));
  await dashboard.stop();
}
await browser.close();
for (const [name, list] of Object.entries(times)) {
  list.sort((one, other) => one - other);
  console.log(`${runs} runs, ${name}: median ${list[TRIES >> 1]} ms, slowest ${list.at(-1)} ms, of ${TRIES}`);
}
