// Context travels as the last paragraphs of a message, so that the log and prill's other interfaces keep it too.

import type { Attachment } from './messages.ts';

const PART = String.raw`@"[^"\n]+"|<(?:selection|problem) path="[^"\n]*" lines="[\d-]+">\n[^]*?\n</(?:selection|problem)>`;
const START = /(?:^|\n\n)(?=@"|<(?:selection|problem) path=")/g;
const PARTS = new RegExp(String.raw`(${PART})(?:\n\n(?=@"|<(?:selection|problem) path=")|$)`, 'gy');

export function baseName(path: string): string {
  return path.replace(/\/+$/, '').split('/').at(-1) || path;
}

export function canMention(path: string): boolean {
  return !/["\n]/.test(path);
}

export function mention(path: string): Attachment {
  return { kind: 'file', label: baseName(path), value: `@"${path}"` };
}

export function picture(path: string): Attachment {
  return { kind: 'image', label: baseName(path), value: path };
}

/** Lines count from 1. */
export function excerpt(kind: 'selection' | 'problem', path: string, first: number, last: number, text: string) {
  const lines = first === last ? `${first}` : `${first}-${last}`;
  const opening = `<${kind} path="${path.replace(/["\n]/g, '_')}" lines="${lines}">`;
  return described(`${opening}\n${text.replace(/\r?\n$/, '')}\n</${kind}>`);
}

function described(value: string): Attachment {
  const [, kind, path, lines] = /^<(\w+) path="(.*)" lines="(.*)">/.exec(value) ?? [];
  if (path === undefined) return mention(value.slice(2, -1));
  return { kind: kind === 'problem' ? kind : 'selection', label: `${baseName(path)}:${lines}`, value };
}

export function compose(typed: string, attachments: Attachment[]): { text: string; images: string[] } {
  const values = (areImages: boolean) =>
    attachments.filter(({ kind }) => (kind === 'image') === areImages).map(({ value }) => value);
  return { text: [typed, ...values(false)].filter(Boolean).join('\n\n'), images: values(true) };
}

/** Undoes `compose`. Text that only looks in part like an attachment stays text. */
export function decompose(message: string): { text: string; attachments: Attachment[] } {
  for (const start of message.matchAll(START)) {
    const tail = message.slice(start.index + start[0].length);
    const parts = Array.from(tail.matchAll(PARTS), (match) => match[1] ?? '');
    if (parts.join('\n\n') === tail) return { text: message.slice(0, start.index), attachments: parts.map(described) };
  }
  return { text: message, attachments: [] };
}
