// What the extension host and the webview tell each other. The host owns the state, and the webview draws it.

import type { Child, Decision, Delivery, Event, Goal, Item, Level, Status, Todo } from './protocol.ts';

export type EventOf<Type extends Event['type']> = Extract<Event, { type: Type }>;
export type Preview = EventOf<'file_preview'>;
export type Question = EventOf<'question'>;
export type Asked = (EventOf<'approval_requested'> & { hasPreview?: boolean }) | Question;

export interface Tool {
  kind: 'tool';
  callId: string;
  /** Empty for a command of the user's own. */
  name: string;
  title: string;
  state: 'pending' | 'running' | 'ok' | 'error';
  output: string;
  diff?: string;
  path?: string;
}

export type Block =
  | { kind: 'user'; text: string; attachments: Attachment[]; images: { name: string; url: string }[] }
  | { kind: 'reply' | 'thinking' | 'output'; text: string }
  | { kind: 'notice'; level: Level; text: string }
  | { kind: 'child'; child: Child; doing: string }
  | Tool;

/** `value` is a picture's path, or else the text that ends the message. */
export interface Attachment {
  kind: 'file' | 'selection' | 'problem' | 'image';
  label: string;
  value: string;
}

export type Remedy = 'restart' | 'choosePath' | 'openSettings' | 'showLog' | 'manageTrust' | 'openFolder';

export type Phase =
  { name: 'starting' | 'ready' } | { name: 'halted'; cause: string; detail?: string; remedies: Remedy[] };

export interface State {
  phase: Phase;
  status?: Status;
  /** Absent while idle. */
  activity?: string;
  canStop: boolean;
  waiting: { text: string; delivery: Delivery }[];
  asked: Asked[];
  todos: Todo[];
  goal?: Goal;
  attachments: Attachment[];
}

export type ToWebview =
  | { type: 'update'; state: State; epoch: number; length: number; changed: [number, Block][] }
  | { type: 'draft'; text: string }
  | { type: 'focus' }
  /** Each item replaces `text` from the UTF-16 offset `from`. */
  | { type: 'completions'; text: string; from: number; items: Item[] };

export type ToHost =
  | { type: 'ready' | 'cancel' | 'promote' | 'withdraw' }
  | { type: 'draft' | 'complete' | 'copy'; text: string }
  | { type: 'send'; text: string; delivery: Delivery }
  | { type: 'command'; line: string }
  | { type: 'decide'; id: number; decision: Decision }
  | { type: 'showDiff'; id: number }
  | { type: 'openFile'; path: string }
  | { type: 'upload'; name: string; bytes: ArrayBuffer }
  | { type: 'refuseUpload'; name: string; cause: 'size' | 'unreadable' }
  | { type: 'dropUris'; uris: string[] }
  | { type: 'detach'; value: string }
  | { type: 'remedy'; remedy: Remedy };

export const MAX_UPLOAD_BYTES = 64 << 20;
export const MAX_ATTACHMENTS = 20;
/** A yes that comes sooner than this after a request appears was meant for something else. */
export const READING_MS = 700;
