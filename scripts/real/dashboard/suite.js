// Runs the tour, and prints `ok CLAIM` or `FAILED CLAIM` for each of its steps.

import assert from 'node:assert/strict';

import { WIDE } from './inspect.js';
import { KEY, startModel } from './model.js';
import { makeProject, openBrowser } from './stage.js';
import { tour } from './tour.js';

/** Only so that a broken page does not hang the suite. */
const PATIENCE_MS = 90_000;

const [found, keyed] = await Promise.all([startModel(), startModel(KEY)]);
const project = makeProject([found.port]);
const dashboard = await project.serve();
const browser = await openBrowser();
const context = await browser.newContext({ viewport: WIDE });
context.setDefaultTimeout(PATIENCE_MS);
const page = await context.newPage();

/** @type {string[]} */
const faults = [];
/** Chromium logs every refused request, so a step says which it has caused. */
const expected = { refusal: /^$/ };
page.on('pageerror', (error) => faults.push(error.message));
page.on('console', (message) => {
  if (message.type() === 'error' && !expected.refusal.test(message.text())) faults.push(message.text());
});
page.on('request', async (request) => {
  const [url, referrer] = [request.url().split('#')[0] ?? '', request.headers().referer];
  if (!url.startsWith(dashboard.origin)) faults.push(`It asked for ${url}`);
  if (referrer || (url.includes(dashboard.token) && url !== dashboard.link)) faults.push(`It leaked at ${url}`);
});

export const stage = { page, project, dashboard, found, keyed, expected };

for (const [claim, step] of Object.entries(tour(stage))) {
  expected.refusal = /^$/;
  try {
    await step();
    assert.deepEqual(faults.splice(0), []);
    console.log(`ok ${claim}`);
  } catch (error) {
    console.log(`FAILED ${claim}`);
    console.error(error, faults, await page.locator('body').innerText());
    // Each step builds on those before it.
    break;
  }
}
await Promise.all([browser.close(), dashboard.stop()]);
process.exit();
