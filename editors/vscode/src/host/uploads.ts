import { mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

import { baseName, mention, picture } from '../shared/attachments.ts';
import type { Attachment } from '../shared/messages.ts';

const PICTURE = /\.(png|jpe?g|webp|gif|bmp)$/i;
/** Of up to four bytes each, within the 255 that file systems allow. */
const NAME_CHARS = 60;

export function attachmentFor(path: string): Attachment {
  return PICTURE.test(path) ? picture(path) : mention(path);
}

/** Each upload has a private folder, so that it keeps its name and replaces nothing. */
export async function saveUpload(folder: string, name: string, bytes: Uint8Array): Promise<string> {
  const plain = Array.from(baseName(name).replace(/[\p{Cc}"\\/]/gu, '_'))
    .slice(-NAME_CHARS)
    .join('');
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const path = join(await mkdtemp(join(folder, 'vscode-')), /^\.*$/.test(plain) ? 'upload' : plain);
  await writeFile(path, bytes, { mode: 0o600 });
  return path;
}
