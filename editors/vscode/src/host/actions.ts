// Carries out what the user does in the side view.

import { homedir } from 'node:os';
import { resolve } from 'node:path';

import { t } from '@vscode/l10n';
import * as vscode from 'vscode';

import type { Remedy, ToHost } from '../shared/messages.ts';
import type { Delivery } from '../shared/protocol.ts';
import type { EditorContext } from './context.ts';
import type { Diffs } from './diffs.ts';
import type { Draft } from './draft.ts';
import { charsIn, readLine } from './line.ts';
import type { Session } from './session.ts';
import type { View } from './view.ts';

const REMEDIES: Record<Remedy, [string, ...string[]]> = {
  restart: ['prill.restart'],
  choosePath: ['workbench.action.openSettings', 'prill.path'],
  openSettings: ['prill.openSettings'],
  showLog: ['prill.showLog'],
  manageTrust: ['workbench.trust.manage'],
  openFolder: ['vscode.openFolder'],
};

export interface Parts {
  session: Session;
  draft: Draft;
  diffs: Diffs;
  view: View;
  context: EditorContext;
}

export async function act(message: ToHost, parts: Parts): Promise<unknown> {
  const { session, draft, diffs, view, context } = parts;
  switch (message.type) {
    case 'draft':
      return draft.type(message.text);
    case 'send':
      draft.type('');
      return send(message.text, message.delivery, parts);
    case 'command':
      return session.send({ type: 'command', line: message.line });
    case 'cancel':
    case 'promote':
    case 'withdraw':
      return session.send({ type: message.type });
    case 'decide':
      return session.decide(message.id, message.decision);
    case 'complete': {
      const { text } = message;
      const reply = await session.complete(text);
      return reply && view.post({ type: 'completions', text, from: charsIn(text, reply.from), items: reply.items });
    }
    case 'showDiff':
      return diffs.show(message.id, false);
    case 'openFile':
      return vscode.commands.executeCommand('vscode.open', fileAt(message.path));
    case 'copy':
      return vscode.env.clipboard.writeText(message.text);
    case 'upload':
      return draft.upload(message.name, new Uint8Array(message.bytes));
    case 'refuseUpload':
      return draft.refuseUpload(message.name, message.cause);
    case 'dropUris':
      for (const uri of message.uris.map((text) => vscode.Uri.parse(text))) {
        // The window's name for a file on this machine.
        await context.addFile(uri.scheme === 'vscode-remote' ? vscode.Uri.file(uri.path) : uri);
      }
      return;
    case 'detach':
      return draft.detach(message.value);
    case 'remedy':
      return vscode.commands.executeCommand(...REMEDIES[message.remedy]);
  }
}

async function send(text: string, delivery: Delivery, { session, draft, context }: Parts): Promise<unknown> {
  const command = readLine(text);
  switch (command?.name) {
    case undefined:
      return draft.submit(text, delivery);
    case 'attach':
      if (!command.argument) return session.notice('warning', t('Say which file: /attach PATH.'));
      return context.addFile(fileAt(command.argument.replace(/^(["'])(.*)\1$/, '$2')));
    case 'copy': {
      const reply = session.transcript.lastReply;
      if (reply) await vscode.env.clipboard.writeText(reply);
      return session.notice('info', reply ? t('Copied the last reply.') : t('There is no reply to copy.'));
    }
    case 'theme':
      return vscode.commands.executeCommand('workbench.action.selectTheme');
    default:
      return (await session.send({ type: 'command', line: text.trim() })) || draft.restore(text);
  }
}

function fileAt(path: string): vscode.Uri {
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath ?? homedir();
  return vscode.Uri.file(path.startsWith('~/') ? resolve(homedir(), path.slice(2)) : resolve(folder, path));
}
