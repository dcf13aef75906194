// The message that is being written. It is kept with the workspace, so it outlives the view and the window.

import { rm } from 'node:fs/promises';
import { dirname } from 'node:path';

import { t } from '@vscode/l10n';
import * as vscode from 'vscode';

import { compose, decompose, picture } from '../shared/attachments.ts';
import { MAX_ATTACHMENTS, MAX_UPLOAD_BYTES, type Attachment } from '../shared/messages.ts';
import type { Delivery } from '../shared/protocol.ts';
import { messageOf } from './failure.ts';
import type { Session } from './session.ts';
import { attachmentFor, saveUpload } from './uploads.ts';

const KEY = 'draft';

export class Draft {
  text: string;
  attachments: Attachment[];

  private readonly changes = new vscode.EventEmitter<'text' | 'attachments'>();
  /** It does not fire for what the user types. */
  readonly onChange = this.changes.event;
  /** The files of uploads that have not been sent, by their attachments' values. */
  private unsent = new Map<string, string>();
  private saving: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly session: Session,
    private readonly memory: vscode.Memento,
  ) {
    const kept = memory.get(KEY, { text: '', attachments: [] as Attachment[] });
    this.text = kept.text;
    this.attachments = kept.attachments;
    let { waiting } = session.transcript;
    session.onChange(() => {
      if (waiting !== session.transcript.waiting) this.keep();
      waiting = session.transcript.waiting;
    });
    session.onReturned(({ text, images = [] }) => {
      const returned = decompose(text);
      this.restore(returned.text, [...returned.attachments, ...images.map(picture)]);
    });
  }

  type(text: string): void {
    this.text = text;
    this.keep();
  }

  attach(attachment: Attachment): boolean {
    if (this.attachments.some(({ value }) => value === attachment.value)) return true;
    if (this.attachments.length >= MAX_ATTACHMENTS) {
      this.session.notice(
        'warning',
        t('{0} was not added: a message takes {1} attachments.', attachment.label, MAX_ATTACHMENTS),
      );
      return false;
    }
    this.setAttachments([...this.attachments, attachment]);
    return true;
  }

  async detach(value: string): Promise<void> {
    this.setAttachments(this.attachments.filter((attachment) => attachment.value !== value));
    const path = this.unsent.get(value);
    this.unsent.delete(value);
    if (path) await rm(dirname(path), { recursive: true, force: true });
  }

  upload(name: string, bytes: Uint8Array): void {
    this.saving = this.saving
      .then(() => this.save(name, bytes))
      .catch((error) => this.session.notice('error', t('{0} was not added: {1}', name, messageOf(error))));
  }

  refuseUpload(name: string, cause: 'size' | 'unreadable'): void {
    const tooLarge = t(
      '{0} is over {1} MiB. Put it in the project, and name it in your message.',
      name,
      MAX_UPLOAD_BYTES >> 20,
    );
    this.session.notice(
      'warning',
      cause === 'size' ? tooLarge : t('{0} could not be read. Add files, not folders.', name),
    );
  }

  /** The view has already emptied its box. */
  async submit(typed: string, delivery: Delivery): Promise<void> {
    await this.saving;
    const { attachments } = this;
    this.setAttachments([]);
    this.unsent.clear();
    const isTaken = await this.session.send({ type: 'submit', ...compose(typed, attachments), delivery });
    if (!isTaken) this.restore(typed, attachments);
  }

  restore(text: string, attachments: Attachment[] = []): void {
    this.text = [text, this.text].filter(Boolean).join('\n');
    const others = this.attachments.filter(({ value }) => attachments.every((other) => other.value !== value));
    this.setAttachments([...attachments, ...others]);
    this.changes.fire('text');
  }

  private async save(name: string, bytes: Uint8Array): Promise<void> {
    if (bytes.byteLength > MAX_UPLOAD_BYTES) return this.refuseUpload(name, 'size');
    await this.session.start();
    if (!this.session.uploads) throw new Error(t('prill is not running.'));
    const path = await saveUpload(this.session.uploads, name, bytes);
    const attachment = attachmentFor(path);
    this.unsent.set(attachment.value, path);
    if (!this.attach(attachment)) await this.detach(attachment.value);
  }

  private setAttachments(attachments: Attachment[]): void {
    this.attachments = attachments;
    this.keep();
    this.changes.fire('attachments');
  }

  /** Input that waits in prill ends with the window, so the next window finds it in the draft. */
  private keep(): void {
    const parts = [...this.session.transcript.waiting.map(({ text }) => decompose(text)), this];
    const texts = parts.map(({ text }) => text).filter(Boolean);
    const attachments = new Map(parts.flatMap((part) => part.attachments).map((it) => [it.value, it]));
    void this.memory.update(KEY, { text: texts.join('\n'), attachments: [...attachments.values()] });
  }
}
