// The conversation: replies, steering, commands, pickers, uploads, and what outlives the view.

import assert from 'node:assert/strict';
import { readdirSync, truncateSync } from 'node:fs';
import { join } from 'node:path';

import { gate } from './model.js';
import { eventually } from './window.js';

const RICH = `## What is wrong

\`total\` ignores **quantity**, so [the sum](https://elsewhere.test/sum) is too low:

\`\`\`ts
const sum = lines.reduce((a, b) => a + b.price * 2, 0); // "wrong"
\`\`\`

| Case | Expected |
|---|--:|
| Two mugs | 24 |

- <img src=x onerror="window.ran = true">
- ![pixel](https://elsewhere.test/pixel.png) [Close](command:workbench.action.closeWindow)`;

/** @type {import('./suite.js').Tour} */
export const chatting = ({ page, view, box, log, model, editor, button, command, say, replied, inspect }) => ({
  async 'a reply streams as Markdown, after its thinking, tools and todos'() {
    const todos = ['Find the fault', 'Mend it'].map((content, at) => ({
      content,
      status: at ? 'in_progress' : 'completed',
      priority: 'high',
    }));
    const { until, open } = gate();
    model.replies.push(
      {
        thought: 'The cart is the place to look.',
        calls: [
          ['read_file', { path: 'src/cart.ts' }],
          ['todowrite', { todos }],
        ],
      },
      { text: RICH, until },
    );
    await say('Why is the total wrong?');
    await log.getByRole('cell', { name: 'Two mugs' }).waitFor();
    await log.locator('.activity', { hasText: 'Writing' }).waitFor();
    open();
    await replied('Close');
    await log.locator('summary', { hasText: 'Thinking' }).press('Enter');
    await log.getByText('The cart is the place to look.').waitFor();
    await log.locator('summary', { hasText: /Read\s*src\/cart.ts/ }).waitFor();
    await view.locator('summary', { hasText: /Todos 1\/2\s*Mend it/ }).click();
    assert.match(await view.locator('.status').innerText(), /Context \d+%\s+(\$0\.\d+|Cost unknown)/);
    await inspect('reply');
    await view.locator('summary', { hasText: 'Todos' }).click();
  },

  async "a model's text becomes no markup, picture or command link"() {
    await log.getByText('<img src=x onerror').waitFor();
    assert.equal(await log.locator('img').count(), 0);
    const links = await log.locator('a').evaluateAll((all) => all.map((link) => link.getAttribute('href')));
    assert.deepEqual(links, ['https://elsewhere.test/sum', 'https://elsewhere.test/pixel.png']);
  },

  async 'Enter steers a running turn, and Alt+Enter queues another'() {
    const { until, open } = gate();
    model.replies.push(
      { text: 'Looking around.', calls: [['list_files', {}]], until },
      { text: 'Steered.' },
      { text: 'Followed up.' },
    );
    await say('Look around');
    await log.getByText('Looking around.').waitFor();
    await say('Then write the changelog', 'Alt+Enter');
    await say('Only in src');
    await view.locator('.waiting li', { hasText: /Queued\s*Then write the changelog/ }).waitFor();
    await view.locator('.waiting li', { hasText: /Steering\s*Only in src/ }).waitFor();
    await inspect('steering');
    open();
    await replied('Followed up.');
    const steered = JSON.stringify(model.requests.at(-2));
    assert(steered.includes('Only in src') && !steered.includes('changelog'));
    assert.match(model.heard(), /Then write the changelog/);
  },

  async 'Stop ends the turn, and waiting input returns to the draft'() {
    model.replies.push({ text: 'This never ends.', until: gate().until });
    await say('Go on');
    await log.getByText('This never ends.').waitFor();
    await say('Not yet sent', 'Alt+Enter');
    await view.locator('.waiting').waitFor();
    await button('Stop (Esc twice)').click();
    await replied('This never ends.');
    await eventually(async () => assert.equal(await box.inputValue(), 'Not yet sent'));
  },

  async 'commands, their arguments and files are completed from the keyboard'() {
    await box.fill('看 @car');
    await view.getByRole('option', { name: 'src/cart.ts' }).waitFor();
    await box.press('Tab');
    assert.equal(await box.inputValue(), '看 @src/cart.ts ');
    await box.fill('/');
    await view.getByRole('option', { name: /^\/help/ }).waitFor();
    await inspect('completions');
    for (const mode of ['planner', 'coder']) {
      await box.fill(`/mode ${mode.slice(0, 2)}`);
      await view.getByRole('option', { name: mode }).waitFor();
      await box.press('Enter');
      await box.press('Enter');
      await button(mode).waitFor();
    }
    await box.press('ArrowUp');
    assert.equal(await box.inputValue(), 'Go on');
  },

  async 'slash commands run, in prill and in the extension'() {
    await say('/help');
    await log.getByText('Leave prill', { exact: true }).waitFor();
    await inspect('help');
    await say('/attach nowhere.zip');
    await log.getByText('nowhere.zip was not found').waitFor();
    await say('/attach notes.txt');
    await button('Remove notes.txt').click();
    await say('/copy');
    await eventually(async () =>
      assert.equal(await page.evaluate(() => navigator.clipboard.readText()), 'This never ends.'),
    );
  },

  async 'the model picker changes the model'() {
    await button('scripted-large').click();
    await view.getByRole('option', { name: 'scripted-small' }).waitFor();
    await inspect('models');
    await view.getByRole('combobox').fill('scripted-sm');
    await page.keyboard.press('Enter');
    await button('scripted-small').waitFor();
    model.replies.push({ text: 'Small here.' });
    await say('Who is there?');
    await replied('Small here.');
    assert.equal(model.requests.at(-1)?.model, 'scripted-small');
  },

  async 'a picked image, a pasted one and a dropped file reach the model'() {
    const buffer = await page.screenshot({ clip: { x: 0, y: 0, width: 300, height: 200 } });
    const [chooser] = await Promise.all([page.waitForEvent('filechooser'), button('Attach files').click()]);
    await chooser.setFiles({ name: 'my shot.png', mimeType: 'image/png', buffer });
    await button('Remove my shot.png').waitFor();
    await page.evaluate(
      (bytes) => {
        const picture = new Blob([new Uint8Array(bytes)], { type: 'image/png' });
        return navigator.clipboard.write([new ClipboardItem({ 'image/png': picture })]);
      },
      [...buffer],
    );
    await box.press('Control+V');
    await button('Remove image.png').waitFor();
    await box.evaluate((target) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File(['mugs,2'], '订单.csv'));
      target.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true, cancelable: true }));
    });
    await button('Remove 订单.csv').waitFor();
    model.replies.push({ text: 'I see them.' });
    await say('What are these?');
    await replied('I see them.');
    assert.equal(model.heard().match(/data:image\/(png|jpeg);base64/g)?.length, 2);
    assert.match(model.heard(), /mugs,2/);
    assert.equal(
      await log.getByRole('img', { name: 'my shot.png' }).evaluate((it) => Reflect.get(it, 'naturalWidth')),
      300,
    );
    await inspect('uploads');
  },

  async 'an upload over 64 MiB is refused, and a removed one is deleted'() {
    const uploads = () => readdirSync(join(editor.home, '.prill/uploads')).length;
    const [before, path] = [uploads(), join(editor.home, 'large.bin')];
    editor.write('../large.bin', '');
    truncateSync(path, (64 << 20) + 1);
    await view.locator('input[type=file]').setInputFiles(path);
    await log.getByText('large.bin is over 64 MiB').waitFor();
    truncateSync(path, 64 << 20);
    await view.locator('input[type=file]').setInputFiles(path);
    await button('Remove large.bin').click();
    await eventually(() => assert.equal(uploads(), before));
  },

  async 'history opens an earlier conversation'() {
    await page.getByRole('button', { name: 'New Conversation' }).click();
    await log.getByText('Started a new conversation.').waitFor();
    await page.getByRole('button', { name: 'Earlier Conversations' }).click();
    await view.getByRole('option', { name: 'What are these?' }).click();
    await log.getByText('Followed up.').waitFor();
  },

  async 'the draft and the transcript outlive hiding the view, and reloading the window'() {
    const isKept = async () => {
      await log.getByText('I see them.').waitFor();
      await eventually(async () => assert.equal(await box.inputValue(), 'Half a thought'));
    };
    await box.fill('Half a thought');
    await command('View: Toggle Secondary Side Bar Visibility');
    await page.locator('.part.auxiliarybar').waitFor({ state: 'hidden' });
    await command('prill: Open the Conversation');
    await isKept();
    await Promise.all([page.waitForEvent('load'), command('Developer: Reload Window')]);
    await isKept();
  },
});
