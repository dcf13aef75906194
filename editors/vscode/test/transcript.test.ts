import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Transcript } from '../src/host/transcript.ts';
import type { Block, Entry, Event } from '../src/shared/protocol.ts';

const PLACE = { id: 1, parent: null, created_ms: 0 };
const usage = { input_tokens: 0, cached_tokens: 0, output_tokens: 0 };
const origin = { provider: 'p', model: 'm', wire: 'chat' };

const said = (...blocks: Block[]): Entry => ({
  ...PLACE,
  kind: 'assistant',
  blocks,
  origin,
  stop: 'end',
  usage,
  cost_usd: null,
});
const call = (written: string): Block => ({ type: 'call', id: 'c', name: 'run_command', arguments: written });
const logged = (entry: Entry): Event => ({ type: 'entry', entry });

function after(...events: Event[]): Transcript {
  const transcript = new Transcript();
  for (const event of events) transcript.apply(event);
  return transcript;
}

test('a streamed turn ends as it would be loaded', () => {
  const reply = said({ type: 'reasoning', text: 'Hm.' }, { type: 'text', text: 'Listing.' }, call('{"command":"ls"}'));
  const result: Entry = {
    ...PLACE,
    kind: 'tool_result',
    call_id: 'c',
    name: 'run_command',
    text: 'a b',
    is_error: false,
  };
  const streamed = after(
    { type: 'reasoning_delta', text: 'H' },
    { type: 'text_delta', text: 'List' },
    logged(reply),
    { type: 'tool_output', call_id: 'c', text: 'a' },
    logged(result),
  );
  const loaded = new Transcript();
  loaded.load([reply, result]);
  assert.deepEqual(streamed.blocks, loaded.blocks);
  assert.deepEqual(
    streamed.blocks.map((block) => (block.kind === 'tool' ? `${block.title}: ${block.output}` : block)),
    [{ kind: 'thinking', text: 'Hm.' }, { kind: 'reply', text: 'Listing.' }, 'ls: a b'],
  );
});

test('a retry voids what had streamed', () => {
  const retrying: Event = { type: 'retrying', attempt: 2, max_attempts: 3, wait_ms: 0, cause: 'Busy.' };
  assert.deepEqual(after({ type: 'text_delta', text: 'One' }, retrying, { type: 'text_delta', text: 'Two' }).blocks, [
    { kind: 'reply', text: '' },
    { kind: 'notice', level: 'warning', text: 'Attempt 2 of 3: Busy.' },
    { kind: 'reply', text: 'Two' },
  ]);
});

test('a failure is told once', () => {
  const ended = logged({ ...PLACE, kind: 'turn_end', status: 'failed', reason: 'No.' });
  const result: Event = {
    type: 'result',
    session: null,
    status: 'failed',
    text: '',
    usage,
    cost_usd: null,
    error: 'No.',
    exit_code: 1,
  };
  for (const events of [[ended, result], [result]]) {
    assert.deepEqual(after(...events).blocks, [{ kind: 'notice', level: 'error', text: 'No.' }]);
  }
});

test('of two equal waiting messages, one is taken at a time', () => {
  const queued: Event = { type: 'input_queued', text: 'Go', delivery: 'steer' };
  assert.deepEqual(after(queued, queued, { type: 'input_taken', text: 'Go' }).waiting, [
    { text: 'Go', delivery: 'steer' },
  ]);
});

test('once prill has gone, nothing runs or asks', () => {
  const question: Event = { type: 'question', id: 1, text: 'Sure?', form: 'confirm', takes_reason: false };
  const transcript = after({ type: 'turn_started' }, logged(said(call('{"comm'))), question);
  transcript.abandon();
  assert.deepEqual([transcript.canStop, transcript.asked], [false, []]);
  assert.deepEqual(transcript.blocks, [
    { kind: 'tool', callId: 'c', name: 'run_command', title: '{"comm', state: 'error', output: '' },
  ]);
});

test("live output is capped, and a later prill's events are passed over", () => {
  const output: Event = { type: 'tool_output', call_id: 'c', text: `${'a'.repeat(1 << 20)}z` };
  const [tool, ...rest] = after(logged(said(call('null'))), output, { type: 'new' } as unknown as Event).blocks;
  assert(tool?.kind === 'tool');
  assert.deepEqual([tool.output.length, tool.output.at(-1), rest], [32 << 10, 'z', []]);
});
