// The leaderboard as a first launch shows it, for the README.

import { makeProject, openBrowser } from './stage.js';

const dashboard = await makeProject().serve();
const browser = await openBrowser();
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 960 }, deviceScaleFactor: 1.5 });
  await page.goto(dashboard.link);
  await page.getByRole('heading', { level: 1 }).waitFor();
  if (await page.getByText('Nothing to rank').isVisible()) throw new Error('This prill has no example runs to show.');
  await page.waitForFunction(() => !document.querySelector('div.chart:not([data-drawn])'));
  const { width, height } = await page.locator('.charts').evaluate((charts) => ({
    width: innerWidth,
    height: Math.ceil(charts.getBoundingClientRect().bottom) + 19,
  }));
  await page.screenshot({ path: process.argv[2], fullPage: true, clip: { x: 0, y: 0, width, height } });
  console.log(`Wrote ${process.argv[2]}.`);
} finally {
  await Promise.all([browser.close(), dashboard.stop()]);
}
