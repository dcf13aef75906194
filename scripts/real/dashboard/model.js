// A scripted server with three models to score, a judge and a writer. Given tools, a model attempts a task.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

import { attempt } from './history.js';

export const MARKUP = '<script>window.ran = true</script><img src=x onerror="window.ran = true">';
export const THOUGHT = 'Two and two, so four.';
export const REASON = 'It names the cause and mends it.';
export const KEY = 'sk-scripted-0123456789abcdef';

const rubric = { 3: 'Names the race and mends it.', 2: 'Names the race.', 1: 'Vague.', 0: 'Misses it.' };
const four = [{ exact: '4' }];
const turns = [
  { messages: [{ role: 'user', content: 'Look up the sum.' }] },
  { inject_after: [{ role: 'user', content: 'The tool says 4. What is it?' }] },
];
export const SET = {
  name: 'scripted',
  prompts: [
    { id: 1, title: 'A sum', category: 'maths', prompt: 'What is 2+2?', checks: four },
    { id: 2, title: 'A race', category: 'coding', prompt: 'Why is this counter wrong?', rubric },
    { id: 3, title: `Markup ${MARKUP}`, category: 'coding', prompt: 'Write a page.', rubric },
    { id: 4, title: 'Two turns', category: 'tool_use', turns, checks: four },
    { id: 5, title: 'A poem', category: 'writing', prompt: 'Write a poem.', rubric },
  ],
};

/** @type {Record<string, (asked: string) => string | undefined>} What each answers; nothing is a failure. */
const MODELS = {
  careful: (asked) => (/counter|page/.test(asked) ? `Use an atomic.\n${MARKUP}` : `<think>${THOUGHT}</think>4`),
  hasty: (asked) => (asked.includes('page') ? undefined : '5'),
  slow: () => '4',
  judge: (asked) =>
    JSON.stringify(asked.includes('Use an atomic') ? { score: 3, reason: REASON } : { score: 1, reason: MARKUP }),
  writer: () => JSON.stringify({ title: 'Lost updates', category: 'coding', prompt: 'Find the race.', rubric }),
};

/** @param {string} [key] What it asks for, if anything. */
export async function startModel(key) {
  /** @type {{ model: string, body: string }[]} */
  const requests = [];
  /** `slow` answers the prompt about a counter, and the last attempt at a task goes on, only once this is set. */
  const gate = { isOpen: false };
  const server = createServer(async (request, response) => {
    /** @type {(status: number, value: unknown) => unknown} */
    const send = (status, value) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
    const body = await text(request);
    if (key && request.headers.authorization !== `Bearer ${key}`) return send(401, { error: { message: 'Bad key.' } });
    const pricing = { prompt: '0.000003', completion: '0.000015' };
    const listed = Object.keys(MODELS).map((id) => ({ id, context_length: 32768, pricing: key && pricing }));
    if (request.url === '/v1/models') return send(200, { data: listed });
    if (request.url !== '/v1/chat/completions') return send(404, {});

    /** @type {(delta: object, usage: object) => unknown} */
    function reply(delta, usage) {
      const finish_reason = 'tool_calls' in delta ? 'tool_calls' : 'stop';
      const chunks = [{ choices: [{ index: 0, delta }] }, { choices: [{ index: 0, delta: {}, finish_reason }], usage }];
      const events = [...chunks.map((chunk) => JSON.stringify(chunk)), '[DONE]'].map((data) => `data: ${data}\n\n`);
      return response.writeHead(200, { 'content-type': 'text/event-stream' }).end(events.join(''));
    }

    const { model, messages, tools } = JSON.parse(body);
    requests.push({ model, body });
    if (tools) {
      const { delta, usage, isLast } = attempt({ model, messages }, MARKUP);
      return isLast && !gate.isOpen ? undefined : reply(delta, usage);
    }
    if (model === 'slow' && body.includes('counter') && !gate.isOpen) return;
    const answer = MODELS[model]?.(body);
    if (!answer) return send(400, { error: { message: 'The script has no answer to this.' } });
    return reply({ content: answer }, { prompt_tokens: 100, completion_tokens: 20 });
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  return { port, url: `http://127.0.0.1:${port}/v1`, requests, gate };
}
