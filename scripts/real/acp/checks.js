// Usage: checks.js NAME, in an empty folder.

import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { Editor, PROJECT, startModel, until } from './stage.js';

/** @import { ClientContext, McpServer } from '@agentclientprotocol/sdk' */

/** It only keeps a broken check from hanging. */
const PATIENCE_MS = 180_000;
const place = { cwd: PROJECT, mcpServers: [] };

/** @type {(agent: ClientContext, sessionId: string, text: string) => Promise<string>} */
const prompt = async (agent, sessionId, text) =>
  (await agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text }] })).stopReason;

async function conversation() {
  const todo = { content: 'Mend the greeting', status: 'in_progress', priority: 'high' };
  const requests = await startModel([
    {
      thought: 'A typo.',
      calls: [
        ['todowrite', { todos: [todo] }],
        ['edit_file', { path: 'a.txt', old_string: 'helo', new_string: 'hello' }],
      ],
    },
    { text: 'It is mended.' },
    { text: 'Once upon', stalls: true },
    { calls: [['run_command', { command: 'touch made' }]] },
    { text: 'Welcome back.' },
  ]);
  const path = join(PROJECT, 'a.txt');
  writeFileSync(path, 'first\nhelo\n');

  const editor = new Editor();
  const sessionId = await editor.run(async (agent) => {
    const { sessionId } = await agent.request('session/new', { ...place });
    editor.decide = async ({ toolCall, options }) => {
      assert.equal(readFileSync(path, 'utf8'), 'first\nhelo\n');
      assert.deepEqual(toolCall.content?.[0], {
        type: 'diff',
        path,
        oldText: 'first\nhelo\n',
        newText: 'first\nhello\n',
      });
      assert.deepEqual([toolCall.kind, toolCall.locations], ['edit', [{ path, line: 2 }]]);
      return { outcome: 'selected', optionId: options.find(({ kind }) => kind === 'allow_once')?.optionId ?? '' };
    };
    assert.equal(await prompt(agent, sessionId, 'Mend it'), 'end_turn');
    assert.equal(readFileSync(path, 'utf8'), 'first\nhello\n');
    assert.deepEqual(editor.chunks('agent_thought_chunk'), ['A typo.']);
    assert.deepEqual(editor.chunks('agent_message_chunk'), ['It', ' is', ' mended.']);
    assert.deepEqual(editor.all('plan')[0]?.entries, [todo]);
    const steps = editor.all('tool_call_update').filter((it) => it.toolCallId === editor.asked[0]?.toolCall.toolCallId);
    assert.deepEqual(
      steps.map(({ status }) => status),
      ['in_progress', 'completed'],
    );

    const story = prompt(agent, sessionId, 'Tell a story');
    await until(() => editor.chunks('agent_message_chunk').includes(' upon'));
    await agent.notify('session/cancel', { sessionId });
    assert.equal(await story, 'cancelled');

    editor.decide = async () => {
      await agent.notify('session/cancel', { sessionId });
      return { outcome: 'cancelled' };
    };
    assert.equal(await prompt(agent, sessionId, 'Make a file'), 'cancelled');
    assert.deepEqual([editor.asked.length, existsSync(join(PROJECT, 'made'))], [2, false]);
    return sessionId;
  });

  const later = new Editor();
  await later.run(async (agent) => {
    const { sessions } = await agent.request('session/list', { cwd: PROJECT });
    assert.deepEqual(
      sessions.map((session) => session.sessionId),
      [sessionId],
    );
    await agent.request('session/load', { sessionId, ...place });
    assert.deepEqual(later.chunks('user_message_chunk'), ['Mend it', 'Tell a story', 'Make a file']);
    assert.match(later.chunks('agent_message_chunk').join(''), /^It is mended\.Once upon/);
    assert.deepEqual(
      later.all('tool_call').map(({ title }) => title),
      ['todowrite', 'edit_file a.txt', 'touch made'],
    );
    assert.deepEqual(
      later.all('tool_call_update').map(({ status }) => status),
      ['completed', 'completed', 'failed'],
    );
    assert.deepEqual(later.all('plan')[0]?.entries, [todo]);

    await agent.request('session/resume', { sessionId, ...place });
    assert.equal(later.chunks('user_message_chunk').length, 3);
    assert.equal(await prompt(agent, sessionId, 'Hello again'), 'end_turn');
    assert.match(JSON.stringify(requests.at(-1)?.messages), /Mend it.*It is mended.*Hello again/);
  });
}

async function menus() {
  const requests = await startModel([
    { calls: [['write_file', { path: 'made', content: '' }]] },
    { text: 'I cannot.' },
  ]);
  const editor = new Editor();
  await editor.run(async (agent) => {
    const { sessionId, modes, configOptions } = await agent.request('session/new', { ...place });
    assert.deepEqual(modes?.availableModes.map(({ id }) => id).sort(), ['coder', 'debugger', 'planner']);
    assert.deepEqual(
      configOptions?.map((option) => option.currentValue),
      ['coder', 'compatible/large'],
    );
    await until(() => JSON.stringify([configOptions, editor.updates]).includes('compatible/small'));
    await agent.request('session/set_mode', { sessionId, modeId: 'planner' });
    const set = await agent.request('session/set_config_option', {
      sessionId,
      configId: 'model',
      value: 'compatible/small',
    });
    assert.deepEqual(
      set.configOptions.map((option) => option.currentValue),
      ['planner', 'compatible/small'],
    );

    editor.decide = async () => ({ outcome: 'selected', optionId: 'refuse' });
    assert.equal(await prompt(agent, sessionId, 'Make a file'), 'end_turn');
    assert.deepEqual(
      editor.asked.map(({ toolCall }) => toolCall.title),
      ['Carry out this plan?'],
    );
    assert.deepEqual([requests[0]?.model, existsSync(join(PROJECT, 'made'))], ['small', false]);
    const usage = editor.all('usage_update').at(-1);
    assert.deepEqual([usage?.used, usage?.size, usage?.cost?.amount.toFixed(4)], [1020, 200000, '0.0066']);

    assert(editor.all('available_commands_update')[0]?.availableCommands.some(({ name }) => name === 'tokens'));
    assert.equal(await prompt(agent, sessionId, '/tokens'), 'end_turn');
    assert.match(editor.chunks('agent_message_chunk').at(-1) ?? '', /2,000 tokens in/);
  });
}

async function servers() {
  const requests = await startModel([
    { calls: [['mcp_find', { query: 'sum' }]] },
    { calls: [['mcp_call', { name: 'mcp__near__get-env', arguments: {} }]] },
    { calls: [['mcp_call', { name: 'mcp__far__get-sum', arguments: { a: 19, b: 23 } }]] },
    { calls: [['mcp_call', { name: 'mcp__old__get-sum', arguments: { a: 40, b: 37 } }]] },
    { text: 'Done.' },
  ]);
  const args = [process.env.EVERYTHING ?? '', 'stdio', process.cwd()];
  /** @type {McpServer[]} */
  const mcpServers = [
    { name: 'near', command: process.execPath, args, env: [{ name: 'COLOUR', value: 'teal' }] },
    { name: 'far', type: 'http', url: `http://127.0.0.1:${process.env.PORT}/mcp`, headers: [] },
    { name: 'old', type: 'sse', url: `http://127.0.0.1:${process.env.SSE_PORT}/sse`, headers: [] },
  ];
  const editor = new Editor();
  await editor.run(async (agent) => {
    const { sessionId } = await agent.request('session/new', { cwd: PROJECT, mcpServers });
    assert.equal(await prompt(agent, sessionId, 'Use each'), 'end_turn');
    const results = requests.at(-1)?.messages.filter(({ role }) => role === 'tool') ?? [];
    assert.match(String(results[1]?.content), /"COLOUR": "teal"/);
    assert.match(String(results[2]?.content), /42/);
    assert.match(String(results[3]?.content), /77/);
    assert.equal(editor.asked.length, 3);
    await until(() => JSON.stringify(editor.all('available_commands_update')).includes('mcp__near__args-prompt'));
  });
}

setTimeout(() => assert.fail('it never ended'), PATIENCE_MS).unref();
const check = [conversation, menus, servers].find(({ name }) => name === process.argv[2]);
assert(check, 'there is no such check');
await check();
