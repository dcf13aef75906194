// A scripted model, and `prill acp` with the official SDK as its client. Both work in the current folder.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Readable, Writable } from 'node:stream';
import { json } from 'node:stream/consumers';

import * as acp from '@agentclientprotocol/sdk';

const HOME = join(process.cwd(), 'home');
export const PROJECT = join(process.cwd(), 'project');

/** @typedef {{ thought?: string, text?: string, calls?: [string, object][], stalls?: boolean }} Reply */

/**
 * Serves `replies` in order, as prill's default provider. Returns the requests so far.
 * @param {Reply[]} replies
 */
export async function startModel(replies) {
  /** @type {{ model: string, messages: { role: string, content: unknown }[] }[]} */
  const requests = [];
  const server = createServer(async (request, response) => {
    if (request.url === '/v1/models') {
      const pricing = { prompt: '0.000003', completion: '0.000015' };
      const data = ['large', 'small'].map((id) => ({ id, context_length: 200000, pricing }));
      return response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ data }));
    }
    const reply = request.url === '/v1/chat/completions' && replies.shift();
    if (!reply) return response.writeHead(404).end();
    requests.push(/** @type {(typeof requests)[0]} */ (await json(request)));
    /** @type {(delta: object, finish_reason?: string, usage?: object) => unknown} */
    const send = (delta, finish_reason, usage) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }], usage })}\n\n`);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    if (reply.thought) send({ reasoning_content: reply.thought });
    for (const content of reply.text?.split(/(?= )/) ?? []) send({ content });
    if (reply.stalls) return;
    const tool_calls = reply.calls?.map(([name, input], index) => {
      return { index, id: `call_${requests.length}_${index}`, function: { name, arguments: JSON.stringify(input) } };
    });
    send({ tool_calls }, tool_calls ? 'tool_calls' : 'stop', { prompt_tokens: 1000, completion_tokens: 20 });
    return response.end('data: [DONE]\n\n');
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  const settings = {
    app: { provider: 'compatible', model: 'large', base_url: `http://127.0.0.1:${port}/v1` },
    approval: { default_mode: 'require_approval' },
    discovery: { ports: [] },
  };
  for (const folder of [join(HOME, '.prill'), PROJECT]) mkdirSync(folder, { recursive: true });
  writeFileSync(join(HOME, '.prill/config.yaml'), JSON.stringify(settings));
  return requests;
}

export class Editor {
  /** @type {acp.SessionUpdate[]} */
  updates = [];
  /** @type {acp.RequestPermissionRequest[]} */
  asked = [];
  /** @type {(request: acp.RequestPermissionRequest) => Promise<acp.RequestPermissionOutcome>} */
  decide = async () => ({ outcome: 'selected', optionId: 'allow' });

  /**
   * @template {acp.SessionUpdate['sessionUpdate']} Kind
   * @param {Kind} kind
   */
  all(kind) {
    const found = this.updates.filter((update) => update.sessionUpdate === kind);
    return /** @type {Extract<acp.SessionUpdate, { sessionUpdate: Kind }>[]} */ (found);
  }

  /** @param {'user_message_chunk' | 'agent_message_chunk' | 'agent_thought_chunk'} kind */
  chunks(kind) {
    return this.all(kind).map(({ content }) => (content.type === 'text' ? content.text : content.type));
  }

  /**
   * Runs `work` against a new prill, which must then exit by itself at the end of its input.
   * @template T
   * @param {(agent: acp.ClientContext) => Promise<T>} work
   */
  async run(work) {
    const env = { HOME, PATH: process.env.PATH };
    const prill = spawn(process.env.PRILL_BIN ?? 'prill', ['acp'], { env, stdio: ['pipe', 'pipe', 'inherit'] });
    const exited = once(prill, 'close');
    /** @type {unknown[]} */
    const written = [];
    createInterface(prill.stdout).on('line', (line) => {
      const { method, params } = JSON.parse(line);
      if (method === 'session/update') written.push(params.update);
    });
    const input = /** @type {ReadableStream<Uint8Array>} */ (Readable.toWeb(prill.stdout));
    const connection = acp
      .client({ name: 'suite' })
      .onNotification('session/update', ({ params }) => void this.updates.push(params.update))
      .onRequest('session/request_permission', async ({ params }) => {
        this.asked.push(params);
        return { outcome: await this.decide(params) };
      })
      .connect(acp.ndJsonStream(Writable.toWeb(prill.stdin), input));
    const hello = await connection.agent.request('initialize', { protocolVersion: acp.PROTOCOL_VERSION });
    assert.equal(hello.agentCapabilities?.loadSession, true);
    const result = await work(connection.agent);
    prill.stdin.end();
    assert.deepEqual(await exited, [0, null]);
    // The SDK drops what does not fit its schema, and says nothing.
    assert.partialDeepStrictEqual(this.updates, written);
    return result;
  }
}

/** @param {() => unknown} hasHappened */
export async function until(hasHappened) {
  while (!hasHappened()) await new Promise((resolve) => setTimeout(resolve, 10));
}
