import assert from 'node:assert/strict';
import { test } from 'node:test';

import { h } from 'preact';
import { render } from 'preact-render-to-string';

import { Pause } from '../src/host/pause.ts';
import type { Asked } from '../src/shared/messages.ts';
import { AskedCard } from '../src/webview/asked.tsx';

const asked = {
  type: 'approval_requested',
  id: 1,
  call_id: 'call',
  tool: 'mcp__notes__read',
  can_remember: true,
  intent: {
    title: 'read',
    effect: { kind: 'mcp', server: 'notes', tool: 'read\u202e', arguments: '{}' },
    reach: { kind: 'unconfined' },
  },
} as Asked;
const card = render(h(AskedCard, { asked, others: 0 }));

test('a card that has just appeared can be refused, but not approved', () => {
  const disabled = Array.from(card.matchAll(/<button[^>]* disabled[^>]*>([^<]*)/g), ([, label]) => label);
  assert.deepEqual(disabled, ['Approve', 'this conversation', 'this project']);
});

test("a card's title hides no character", () => {
  assert.match(card, /<strong>Use read‹U\+202E› on/);
});

test('a diff takes no yes as it opens, from a second click, or from a held key', () => {
  const pause = new Pause();
  pause.begin(0);
  const admitted = [100, 2000, 2200, 2700, 3200, 3700, 5000].filter((now) => pause.admits(now));
  assert.deepEqual(admitted, [2000, 5000]);
});
