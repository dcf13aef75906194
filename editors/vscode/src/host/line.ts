/** The command that `text` is, if it is one. `/usr/bin/env is slow` is a message that starts with a path. */
export function readLine(text: string): { name: string; argument: string } | undefined {
  const line = text.trim();
  if (line.startsWith('!')) return { name: '!', argument: line.slice(1) };
  const [, name, argument = ''] = /^\/([\w:-]+)(?:\s+([^]*))?$/.exec(line) ?? [];
  return name ? { name, argument } : undefined;
}

/** prill counts UTF-8 bytes, and a text box UTF-16 units. */
export function charsIn(text: string, bytes: number): number {
  return Buffer.from(text).subarray(0, bytes).toString().length;
}
