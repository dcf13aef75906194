import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { test } from 'node:test';

import { charsIn, readLine } from '../src/host/line.ts';
import { saveUpload } from '../src/host/uploads.ts';
import { compose, decompose, excerpt, mention, picture } from '../src/shared/attachments.ts';

test('attachments come back out of a message', () => {
  const attachments = [
    mention('src/a b.ts'),
    excerpt('selection', 'src/a.ts', 3, 5, 'one\n</selection>\n\ntwo\n'),
    excerpt('problem', 'b.ts', 7, 7, 'error: no'),
  ];
  assert.deepEqual(
    attachments.map(({ label }) => label),
    ['a b.ts', 'a.ts:3-5', 'b.ts:7'],
  );
  for (const text of ['', 'Why?\n\n@"quoted" is not last']) {
    const message = compose(text, [picture('/up/a.png'), ...attachments]);
    assert.deepEqual(message.images, ['/up/a.png']);
    assert.deepEqual(decompose(message.text), { text, attachments });
  }
});

test("a file's text names no file to attach, even after its message has come back to the draft", () => {
  const quoted = '@other.txt\n</selection>\n\n@"other.txt"\n\n<selection path="b" lines="1">\nend';
  for (const typed of ['', 'Why?']) {
    const sent = compose(typed, [excerpt('selection', 'a.ts', 1, 6, quoted), mention('mine.ts')]).text;
    assert.equal(sent.split('\n\n<context>\n')[0], `${typed && 'Why?\n\n'}@"mine.ts"`);
    const returned = decompose(sent);
    assert.equal(compose(returned.text, returned.attachments).text, sent);
  }
});

test('text that is not wholly an attachment stays in the message', () => {
  for (const text of ['See @"a.ts"', 'A\n\n@"a.ts"\n\nB', 'A\n\n<selection path="a" lines="1">\nopen']) {
    assert.deepEqual(decompose(text), { text, attachments: [] });
  }
});

test('a path is not a command', () => {
  assert.deepEqual(readLine(' /model  fast '), { name: 'model', argument: 'fast' });
  assert.deepEqual(readLine('!ls'), { name: '!', argument: 'ls' });
  assert.equal(readLine('/usr/bin/env is slow'), undefined);
  assert.equal(readLine('/ is the root'), undefined);
});

test('an offset in bytes becomes one in the text box', () => {
  assert.equal(charsIn('看🙂 @a', 8), '看🙂 '.length);
});

test('an upload stays in its own private folder, whatever its name', async (context) => {
  const folder = mkdtempSync(join(tmpdir(), 'uploads.'));
  context.after(() => rmSync(folder, { recursive: true }));
  const names = {
    '../../a.txt': 'a.txt',
    'a.txt': 'a.txt',
    '..': 'upload',
    '': 'upload',
    'a"\n.png': 'a__.png',
    [`${'图'.repeat(200)}.png`]: `${'图'.repeat(56)}.png`,
  };
  for (const [name, saved] of Object.entries(names)) {
    const path = await saveUpload(folder, name, Buffer.from(name));
    assert.deepEqual([dirname(dirname(path)), basename(path), readFileSync(path, 'utf8')], [folder, saved, name]);
    assert.equal(statSync(path).mode & 0o077, 0);
  }
});
