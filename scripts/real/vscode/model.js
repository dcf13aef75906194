// A model server that gives the replies it is handed, in order, and keeps each request.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

export const KEY = 'sk-scripted-0123456789abcdef';

/**
 * @typedef {object} Reply
 * @property {string} [thought]
 * @property {string} [text]
 * @property {[name: string, arguments: object][]} [calls]
 * @property {Promise<unknown>} [until] The reply stays open until then.
 */

export function gate() {
  let open = () => {};
  const until = new Promise((resolve) => (open = () => resolve(undefined)));
  return { until, open };
}

export async function startModel() {
  /** @type {Reply[]} */
  const replies = [];
  /** @type {{ model: string, messages: { role: string, content: unknown }[] }[]} */
  const requests = [];
  const server = createServer(async (request, response) => {
    /** @type {(status: number, value: unknown) => unknown} */
    const answer = (status, value) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
    const body = await text(request);
    if (request.headers.authorization !== `Bearer ${KEY}`) return answer(401, { error: { message: 'Bad key.' } });
    const listed = ['scripted-large', 'scripted-small'].map((id) => ({
      id,
      context_length: 128000,
      pricing: { prompt: '0.000003', completion: '0.000015' },
      architecture: { input_modalities: ['text', 'image'] },
    }));
    if (request.url === '/v1/models') return answer(200, { data: listed });
    if (request.url !== '/v1/chat/completions') return answer(404, {});

    requests.push(JSON.parse(body));
    const reply = replies.shift();
    if (!reply) return answer(400, { error: { message: 'The script has no more replies.' } });
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    /** @type {(delta: object, finish_reason?: string, usage?: object) => unknown} */
    const send = (delta, finish_reason, usage) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }], usage })}\n\n`);
    if (reply.thought) send({ reasoning_content: reply.thought });
    for (const content of reply.text?.match(/[^]{1,16}/gu) ?? []) send({ content });
    await reply.until;
    for (const [index, [name, input]] of (reply.calls ?? []).entries()) {
      const id = `call_${requests.length}_${index}`;
      send({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: JSON.stringify(input) } }] });
    }
    const usage = { prompt_tokens: Math.ceil(body.length / 4), completion_tokens: 40 };
    send({}, reply.calls ? 'tool_calls' : 'stop', usage);
    return response.end('data: [DONE]\n\n');
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());

  /** The end of the latest request: all that came after the model's last reply, as JSON. */
  function heard() {
    const messages = requests.at(-1)?.messages ?? [];
    return JSON.stringify(messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1));
  }

  return { url: `http://127.0.0.1:${port}/v1`, replies, requests, heard };
}
