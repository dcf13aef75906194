// Runs the tours, and prints `ok CLAIM` or `FAILED CLAIM` for each of their steps.

import assert from 'node:assert/strict';

import { openBrowser } from '../dashboard/stage.js';
import { startModel } from './model.js';
import { startEditor } from './stage.js';
import { chatting } from './tour-chat.js';
import { editing } from './tour-editor.js';
import { firstRun, inChinese, troubles } from './tour-start.js';
import { openWindow } from './window.js';

const [model, browser] = await Promise.all([startModel(), openBrowser()]);

/** @param {Parameters<typeof startEditor>[0]} wanted */
async function setStage(wanted) {
  const editor = await startEditor(wanted);
  return { model, editor, ...(await openWindow(browser, editor.link)) };
}

/** @typedef {Awaited<ReturnType<typeof setStage>>} Stage */
/** @typedef {(stage: Stage) => Record<string, () => Promise<void>>} Tour */

/** @type {(stage: Stage, ...tours: Tour[]) => Promise<void>} */
async function run(stage, ...tours) {
  model.replies.length = 0;
  for (const [claim, step] of tours.flatMap((tour) => Object.entries(tour(stage)))) {
    try {
      await step();
      assert.deepEqual([stage.faults, model.replies], [[], []]);
      console.log(`ok ${claim}`);
    } catch (error) {
      console.log(`FAILED ${claim}`);
      const shown = await stage.view
        .locator('body')
        .innerText({ timeout: 5000 })
        .catch(() => 'No view.');
      console.error(error instanceof Error ? error.stack : error, JSON.stringify(shown.slice(-350)));
      await stage.photograph('failed');
      // Each step builds on those before it.
      break;
    }
  }
  await stage.page.context().close();
  await stage.editor.stop();
}

await run(await setStage({}), firstRun, chatting, editing, troubles);
await run(await setStage({ modelUrl: model.url, isTrusted: true, locale: 'zh-cn' }), inChinese);
await browser.close();
process.exit();
