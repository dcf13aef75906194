// Context travels as the last paragraphs of a message, so that the log and prill's other interfaces keep it too.

import type { Attachment } from './messages.ts';

/** prill attaches nothing for an `@` after this, so a file's text cannot name another file. */
const CONTEXT = '\n\n<context>\n';
const CONTEXT_END = '\n</context>';
const OPENING = String.raw`<(?:selection|problem) path="[^"\n]*" lines="[\d-]+">\n`;
const EXCERPTS = new RegExp(String.raw`(${OPENING}[^]*?\n</(?:selection|problem)>)(?:\n\n(?=${OPENING})|$)`, 'gy');
const MENTION = /^@"[^"\n]+"$/;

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
  const values = (...kinds: Attachment['kind'][]) =>
    attachments.filter(({ kind }) => kinds.includes(kind)).map(({ value }) => value);
  const own = [typed, ...values('file')].filter(Boolean).join('\n\n');
  const quoted = values('selection', 'problem').join('\n\n');
  return { text: quoted ? own + CONTEXT + quoted + CONTEXT_END : own, images: values('image') };
}

/** Undoes `compose`. Text that only looks in part like an attachment stays text. */
export function decompose(message: string): { text: string; attachments: Attachment[] } {
  const start = message.indexOf(CONTEXT);
  const quoted = start < 0 ? '' : message.slice(start + CONTEXT.length);
  const inside = quoted.slice(0, -CONTEXT_END.length);
  const excerpts = Array.from(inside.matchAll(EXCERPTS), (match) => match[1] ?? '');
  if (start >= 0 && excerpts.join('\n\n') + CONTEXT_END !== quoted) return { text: message, attachments: [] };
  const paragraphs = (start < 0 ? message : message.slice(0, start)).split('\n\n');
  const mentions = paragraphs.splice(paragraphs.findLastIndex((paragraph) => !MENTION.test(paragraph)) + 1);
  return { text: paragraphs.join('\n\n'), attachments: [...mentions, ...excerpts].map(described) };
}
