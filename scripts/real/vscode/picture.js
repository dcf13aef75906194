// Photographs the extension for the manual. The model is scripted; the editor, prill and its tools are real.

import { openBrowser } from '../dashboard/stage.js';
import { startModel } from './model.js';
import { startEditor } from './stage.js';
import { MEND } from './tour-editor.js';
import { openWindow } from './window.js';

const [model, browser] = await Promise.all([startModel(), openBrowser()]);
const editor = await startEditor({ modelUrl: model.url, isTrusted: true });
const { page, view, diff, command, openFile, say, widen } = await openWindow(browser, editor.link, 1.5);

const todos = [
  { content: 'Find where the total is worked out', status: 'completed', priority: 'high' },
  { content: 'Count each line by its quantity', status: 'in_progress', priority: 'high' },
  { content: 'Add a test', status: 'pending', priority: 'medium' },
];
const text =
  '`total` adds each price **once**, whatever the quantity. Each line should count as:\n\n```ts\nconst cost = line.price * line.quantity;\n```';
model.replies.push(
  {
    thought: 'The quantity may never be used.',
    calls: [
      ['search', { pattern: 'quantity' }],
      ['read_file', { path: 'src/cart.ts' }],
      ['todowrite', { todos }],
    ],
  },
  { text, ...MEND },
);

await page.setViewportSize({ width: 1360, height: 700 });
await openFile('src/cart.ts');
await page.locator('.view-line', { hasText: 'function' }).click({ position: { x: 1, y: 5 } });
await page
  .locator('.view-line', { hasText: /^}$/ })
  .last()
  .click({ modifiers: ['Shift'] });
await command('prill: Add Selection to prill');
await view.locator('.chips').waitFor();
await command('View: Toggle Primary Side Bar Visibility');
await widen(400);
await say('Two mugs cost the same as one. Why?');
await diff.locator('.char-insert').first().waitFor();
await view.locator('.card .primary:enabled').waitFor();
await page.mouse.move(500, 500);
await page.screenshot({ path: process.argv[2] });
await Promise.all([browser.close(), editor.stop()]);
process.exit();
