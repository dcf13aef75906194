// Files that are pasted, dropped or picked. They are on the user's machine, which may not be the workspace's.

import { useEffect, useState } from 'preact/hooks';

import { MAX_ATTACHMENTS, MAX_UPLOAD_BYTES } from '../shared/messages.ts';
import { post } from './host.ts';

/** What the editor's tabs and its Explorer put in a drag. */
const EDITOR_URIS = 'application/vnd.code.uri-list';

export async function upload(files: Iterable<File>): Promise<void> {
  // One more than fits, so that the user is told of the limit once.
  for (const file of [...files].slice(0, MAX_ATTACHMENTS + 1)) {
    const { name } = file;
    const bytes = file.size > MAX_UPLOAD_BYTES ? 'size' : await file.arrayBuffer().catch(() => 'unreadable' as const);
    post(typeof bytes === 'string' ? { type: 'refuseUpload', name, cause: bytes } : { type: 'upload', name, bytes });
  }
}

/** Whether something that can be attached is over the view. */
export function useDrop(): boolean {
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const canAttach = (event: DragEvent) =>
      event.dataTransfer?.types.some((it) => it === 'Files' || it === EDITOR_URIS);
    document.ondragover = (event) => {
      if (!canAttach(event)) return;
      event.preventDefault();
      setOver(true);
    };
    document.ondragleave = (event) => event.relatedTarget ?? setOver(false);
    document.ondrop = (event) => {
      setOver(false);
      if (!event.dataTransfer || !canAttach(event)) return;
      event.preventDefault();
      const uris = event.dataTransfer.getData(EDITOR_URIS).split(/\r?\n/).filter(Boolean);
      if (uris.length > 0) post({ type: 'dropUris', uris });
      else void upload(event.dataTransfer.files);
    };
  }, []);
  return isOver;
}
