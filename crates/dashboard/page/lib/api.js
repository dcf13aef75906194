// Requests to the server, with the token that the link brought.

const STORED = 'prill-token';
export const SILENT = 'The dashboard is not answering; start `prill bench` again and open the link that it prints.';

/** Moves the token out of the address, into storage that only this origin can read. */
export function takeToken() {
  const token = /^#token=(\w+)$/.exec(location.hash)?.[1];
  if (!token) return;
  localStorage.setItem(STORED, token);
  history.replaceState(null, '', '/#/leaderboard');
}

/**
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 * @param {AbortSignal} [signal]
 */
async function send(method, path, body, signal) {
  const headers = { authorization: `Bearer ${localStorage.getItem(STORED)}`, 'content-type': 'application/json' };
  const response = await fetch(`/api/${path}`, { method, headers, body: JSON.stringify(body), signal }).catch(() => {
    throw new Error(SILENT);
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `The dashboard answered ${response.status}; reload the page.`);
}

/**
 * @template Answer
 * @param {'GET' | 'POST' | 'PUT' | 'DELETE'} method
 * @param {string} path
 * @param {unknown} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answer>}
 */
export async function ask(method, path, body, signal) {
  return (await send(method, path, body, signal)).json();
}

/**
 * Reads server-sent events to their end. `EventSource` cannot send a header, so it would put the token in a URL.
 * @template Message
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(messages: Message[]) => void} onMessages
 */
export async function listen(path, signal, onMessages) {
  const { body } = await send('GET', path, undefined, signal);
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const lines = (unfinished + read.value).split('\n');
    unfinished = lines.pop() ?? '';
    onMessages(lines.filter((line) => line.startsWith('data:')).map((line) => JSON.parse(line.slice(5))));
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
