import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';

import ts from 'typescript';

const SHOWN_ATTRIBUTES = ['aria-label', 'alt', 'title', 'placeholder', 'label', 'action', 'yes', 'no'];

const read = (path: string) => readFileSync(path, 'utf8');
const table = (path: string) => JSON.parse(read(path)) as Record<string, string>;
const distinct = (texts: string[]) => [...new Set(texts)].sort();

function* descendants(node: ts.Node): Generator<ts.Node> {
  yield node;
  for (const child of node.getChildren()) yield* descendants(child);
}

const nodes = readdirSync('src', { recursive: true, encoding: 'utf8' })
  .filter((name) => /\.tsx?$/.test(name))
  .flatMap((name) => [...descendants(ts.createSourceFile(name, read(`src/${name}`), ts.ScriptTarget.Latest, true))]);

test('every string in the code has its Chinese, and no other has', () => {
  const used = nodes.flatMap((node) => {
    if (!ts.isCallExpression(node) || node.expression.getText() !== 't') return [];
    const [message] = node.arguments;
    assert(message && ts.isStringLiteral(message), `${node.getText()} must start with a literal`);
    return [message.text];
  });
  assert.deepEqual(Object.keys(table('l10n/bundle.l10n.zh-cn.json')).sort(), distinct(used));
});

test('the webview shows no word that has not been through t()', () => {
  const bare = nodes.filter((node) => {
    const isShown =
      ts.isStringLiteral(node) &&
      ts.isJsxAttribute(node.parent) &&
      SHOWN_ATTRIBUTES.includes(node.parent.name.getText());
    return (ts.isJsxText(node) || isShown) && /[a-z]/i.test(node.getText());
  });
  assert.deepEqual(
    bare.map((node) => node.getText()),
    [],
  );
});

test('every string in the manifest is in both languages', () => {
  const used = distinct(Array.from(read('package.json').matchAll(/"%(.+?)%"/g), ([, key = '']) => key));
  assert.deepEqual(Object.keys(table('package.nls.json')).sort(), used);
  assert.deepEqual(Object.keys(table('package.nls.zh-cn.json')).sort(), used);
  assert.deepEqual(read('package.json').match(/"(title|(markdownD|d)escription)": "(?!%|prill").*/g), null);
});

test('a translation is Chinese, and keeps the placeholders', () => {
  const english = table('package.nls.json');
  const pairs = Object.entries({ ...table('l10n/bundle.l10n.zh-cn.json'), ...table('package.nls.zh-cn.json') });
  const placeholders = (text: string) => distinct(text.match(/\{\d\}/g) ?? []);
  for (const [key, chinese] of pairs) {
    assert.match(chinese, /\p{Script=Han}/u, key);
    assert.deepEqual(placeholders(chinese), placeholders(english[key] ?? key), key);
  }
});
