// A user's way through every page, from the first launch on.

import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

import { finders } from './finding.js';
import { inspect } from './inspect.js';
import { writeRuns, writeSet } from './made-up.js';
import { KEY, MARKUP, REASON, SET, THOUGHT } from './model.js';
import { SETTINGS } from './stage.js';
import { trialsTour } from './tour-trials.js';

const SET_FILE = 'eval-sets/eval-set.json';

/**
 * @param {typeof import('./suite.js').stage} stage
 * @returns {Record<string, () => Promise<unknown>>}
 */
export function tour(stage) {
  const { page, project, dashboard, found, keyed, expected } = stage;
  const { button, link, heading, field, see, row, tick, go } = finders(page);
  const prompts = () => JSON.parse(project.read(SET_FILE)).prompts;

  return {
    async 'without the link there is only advice'() {
      expected.refusal = /status of 40[14]/;
      await page.goto(dashboard.origin);
      await heading('Open the link in your terminal');
    },

    async 'the link opens the first page, and the token leaves the address'() {
      await page.goto(dashboard.link);
      await heading('Leaderboard');
      assert.equal(page.url(), `${dashboard.origin}/#/leaderboard`);
      await inspect(page, 'first');
      await tick(/Hide examples/);
      await heading('Nothing to rank');
      await go('Prompts');
      await see('the starter set');
      await inspect(page, 'starter');
    },

    async 'settings: an endpoint is tested, priced and saved, and so is the judge'() {
      expected.refusal = /status of 502/;
      await go('Settings');
      await button(/^Custom endpoint/).click();
      await field('Name').fill('lab');
      await field('URL').fill(keyed.url);
      await field('Key').fill('sk-wrong-key');
      await field('Model to test').fill('slow');
      await button('Test').click();
      await page.getByRole('alert').waitFor();
      await field('Key').fill(KEY);
      await button('Test').click();
      await see('slow answers');
      await button('List models').click();
      await row('careful').getByText('$15.00').waitFor();
      await inspect(page, 'endpoint');
      await button('Save').click();
      await see('key in the credentials file');
      await field('Judge').fill('lab/judge');
      await button('Save the defaults').click();
      await see('The defaults are saved');
      assert.match(project.read(SETTINGS), /lab\/judge/);
      assert.ok(!project.read(SETTINGS).includes(KEY) && !(await page.content()).includes(KEY));
      await inspect(page, 'settings');
    },

    async 'run: the estimate comes before any request'() {
      project.write(SET_FILE, SET);
      await go('Run');
      await see('found running');
      for (const name of [/^careful/, /^hasty/, /^slow/, /^writing/]) await tick(name);
      await field('Thinking').selectOption('off');
      await see('3 models on 4 prompts');
      await inspect(page, 'run');
      await button('Estimate the cost').click();
      await heading('Before it starts');
      await inspect(page, 'estimate');
      assert.deepEqual(found.requests, []);
    },

    async 'run: the live grid survives a reload, opens an answer, and stops'() {
      await button('Start').click();
      await button(/^A race, slow.*: answering$/).waitFor();
      await page.reload();
      await button(/^A race, slow.*: answering$/).waitFor();
      await button(/^Markup.*hasty.*: failed$/).waitFor();
      await inspect(page, 'live');
      await button(/^A sum, careful.*: 3 of 3$/).click();
      await page.getByText('Thinking (never judged)').click();
      await see(THOUGHT);
      await page.keyboard.press('Escape');
      await button('Stop').click();
      await heading('Stopped');
      assert.ok(!found.requests.some(({ body }) => body.includes('poem')));
    },

    async 'results: a stopped run is resumed, and runs are judged'() {
      found.gate.isOpen = true;
      for (const model of [/^slow/, /^careful/, /^hasty/]) {
        await go('Results');
        await button(model).click();
        if (model.test('slow')) await button('Resume').click();
        else
          await button('Judge it')
            .click()
            .then(() => button('Estimate the cost').click());
        await button('Start').click();
        await heading('Finished');
      }
      await inspect(page, 'finished');
    },

    async 'answers: side by side, with reasons, and markup stays text'() {
      await go('Leaderboard');
      await row('hasty').getByText('1 failed').waitFor();
      await row('careful').getByText('tie').waitFor();
      await link(/^hasty/).click();
      await see(/won and \d lost/);
      await button(/^A race/).click();
      await see(REASON);
      await page.locator('.verbatim', { hasText: MARKUP }).waitFor();
      assert.equal(await page.locator('.sides > section').count(), 2);
      await inspect(page, 'answers');
      await page.reload();
      await heading('A race');
    },

    async 'results: runs are sorted, tagged, expanded, exported, muted and deleted'() {
      await go('Results');
      await field('Search the runs').fill('judge');
      await button('Model').click();
      assert.match((await page.getByRole('rowheader').allInnerTexts()).join(), /^careful.*,hasty.*,slow/s);
      await row('hasty').getByRole('button', { name: 'Tag' }).click();
      await field('Tags').fill('nightly, q4');
      await page.keyboard.press('Enter');
      await link('nightly').waitFor();
      await row('hasty').getByRole('button', { name: 'Mute' }).click();
      await button('Unmute').waitFor();
      await button(/^careful/).click();
      await see(REASON);
      await inspect(page, 'results');
      await button('Export').click();
      const [download] = await Promise.all([page.waitForEvent('download'), button('CSV').click()]);
      assert.match(readFileSync(await download.path(), 'utf8'), /careful/);
      await row('slow').getByRole('button', { name: 'Delete' }).click();
      await button('Delete it').click();
      await button(/^slow/).waitFor({ state: 'detached' });
      assert.ok(!readdirSync(join(project.cwd, 'eval-results')).some((name) => name.startsWith('eval_slow')));
      await go('Leaderboard');
      assert.doesNotMatch(await page.locator('main').innerText(), /hasty|slow/);
    },

    async 'author: a draft is edited and saved'() {
      await go('Author');
      await field('What do you want to test?').fill('Races between threads');
      await field('Difficulty').selectOption('hard');
      await field('Model that writes it').fill('lab/writer');
      await button('Draft it').click();
      await field('Title').fill('Lost updates, edited');
      assert.match(keyed.requests.at(-1)?.body ?? '', /hard/);
      await inspect(page, 'author');
      await button('Add to the set').click();
      await see('is now prompt 6');
      assert.deepEqual([prompts()[5].title, prompts()[5].rubric[0]], ['Lost updates, edited', 'Misses it.']);
    },

    async 'prompts: one is edited without loss, and one is deleted'() {
      await go('Prompts');
      await button(/^Two turns/).click();
      await button('Edit').click();
      await field('Title').fill('Renamed');
      await button('Save').click();
      await heading('Renamed');
      assert.deepEqual(prompts()[3], { ...SET.prompts[3], title: 'Renamed' });
      await button(/^A poem/).click();
      await inspect(page, 'prompts');
      await button('Delete').click();
      await button('Delete it').click();
      await see('5 prompts in');
    },

    async 'leaderboard: runs that cannot be compared are apart, and the keyboard is enough'() {
      writeRuns(project.write, 7);
      await go('Leaderboard');
      await see('cannot be compared');
      const option = page.getByRole('option', { name: /7 models/ });
      await field('Ranking').selectOption(await option.getAttribute('value'));
      await row('made-up-1').getByText('self-judged').waitFor();
      assert.equal(await link(/^careful/).count(), 0);
      await heading('Score against cost');
      await inspect(page, 'leaderboard');
      await button('Rank').focus();
      for (const key of ['Tab', 'Enter', 'Enter']) await page.keyboard.press(key);
      for (let left = 6; left > 0; left--) await page.keyboard.press('Tab');
      await page.keyboard.press('Enter');
      await heading('made-up-7');
    },

    async 'the chosen theme is remembered'() {
      await field('Theme').selectOption('dark');
      await page.reload();
      await heading('Answers');
      assert.equal(await page.evaluate(() => getComputedStyle(document.documentElement).colorScheme), 'dark');
      await field('Theme').selectOption('auto');
    },

    ...trialsTour(stage),

    async 'a long set comes a page at a time, and a choice holds across pages'() {
      writeSet(project.write, 450);
      await page.goto(`${dashboard.origin}/#/prompts?id=410`);
      await button(/^Prompt 410/).waitFor();
      assert.equal(await page.locator('.choices button').count(), 50);
      await inspect(page, 'long');
      await go('Run');
      await page.getByText('Choose single prompts').click();
      await tick(/^Prompt 2 /);
      await field('Page of prompts').selectOption('201–400 of 450');
      await tick(/^Prompt 400 /);
      await field('Page of prompts').selectOption('1–200 of 450');
      assert.equal(await page.getByRole('checkbox', { name: /^Prompt 2 / }).isChecked(), false);
      await see('on 448 prompts');
      await go('Results');
    },

    async 'a broken set, and a dashboard that has stopped, are explained'() {
      expected.refusal = /status of 422|ERR_CONNECTION_REFUSED/;
      project.write(SET_FILE, '{"prompts": [\n{"id": "one"}]}');
      await go('Run');
      await see(/eval-set\.json.*2/);
      await inspect(page, 'error');
      await dashboard.stop();
      await go('Results');
      await see('The dashboard is not answering');
    },
  };
}
