import assert from 'node:assert/strict';
import { test } from 'node:test';

import { h } from 'preact';
import { render } from 'preact-render-to-string';

import { page } from '../src/host/page.ts';
import { Markdown } from '../src/webview/markdown.tsx';
import { diffLines, pairs, revealed } from '../src/webview/text.ts';

const html = (text: string) => render(h(Markdown, { text })).replace(/^<div class="markdown">|<\/div>$/g, '');

test('Markdown is drawn', () => {
  assert.equal(html('## A *b*'), '<h2>A <em>b</em></h2>');
  assert.equal(
    html('3. `a &lt;` &lt; \\*\n4. ~~b~~'),
    '<ol start="3"><li><code>a &amp;lt;</code> &lt; *</li><li><del>b</del></li></ol>',
  );
  assert.equal(html('- [x] a'), '<ul><li>☑ a</li></ul>');
  assert.match(html('| a |\n|--:|\n| 1 |'), /<th class="right">a<\/th>.*<td class="right">1<\/td>/);
});

test('code is coloured while its fence is still open, and an unknown language is plain', () => {
  assert.match(html('```rust\nlet a'), /<span class="hljs-keyword">let<\/span>/);
  assert.match(html('```no-such\nlet <a>\n```'), />let &lt;a><\/pre>/);
});

test('HTML stays text', () => {
  assert.equal(html('a <img src=x onerror=alert(1)>'), '<p>a &lt;img src=x onerror=alert(1)></p>');
  assert.equal(html('<script>alert(1)</script>'), '<p class="verbatim">&lt;script>alert(1)&lt;/script></p>');
});

test('only a web address is a link, and a picture is never fetched', () => {
  for (const address of [
    'command:workbench.action.quit',
    'javascript:alert(1)',
    'vscode://a.b',
    'file:///a',
    '//a.test',
    'data:image/png;base64,AA',
  ]) {
    assert.equal(html(`[a](${address}) ![b](${address}) [c]\n\n[c]: ${address}`), '<p>a b c</p>', address);
  }
  assert.equal(
    html('![b](https://a.test/b.png)'),
    '<p><a href="https://a.test/b.png" title="https://a.test/b.png">b</a></p>',
  );
});

test('nesting without end still shows the text', () => {
  assert.match(html(`${'> '.repeat(5000)}deep`), /deep/);
});

test('characters that hide or reorder a command are shown', () => {
  assert.equal(revealed('ls\r\u202erm\x1b\t中\r\n'), 'ls‹U+000D›‹U+202E›rm‹U+001B›\t中\r\n');
});

test("a line that looks like a file's heading is still a change", () => {
  const lines = diffLines('--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n same\n--- old\n+++ new\n--- a/y\n');
  assert.deepEqual(lines.map(({ kind }) => kind).join(' '), 'heading heading heading same removed added heading');
});

test('only text in exactly two columns is laid out again', () => {
  assert.deepEqual(pairs('/a B   One thing\n/c     Two\n'), [
    ['/a B', 'One thing'],
    ['/c', 'Two'],
  ]);
  assert.equal(pairs('a  1  2\nb  3  4'), undefined);
});

test('the page runs one script, loads nothing remote, and keeps its strings as data', () => {
  const shown = page({
    source: 'https://own.test',
    dist: 'https://own.test/dist',
    language: 'en',
    strings: { a: '"><script>' },
  });
  const [, nonce = ''] = /<script nonce="(.+?)"/.exec(shown) ?? [];
  assert(
    shown.includes(
      `default-src 'none'; script-src 'nonce-${nonce}'; style-src https://own.test; font-src https://own.test; img-src data:;`,
    ),
  );
  assert.equal(shown.match(/<script/g)?.length, 1);
});
