import { FILE_PART_BYTES } from '../../../electron/protocol/task-files.ts';
import { call } from '../../engine/connection.ts';
import { detachFiles, getAttachments, useAttachments } from '../../files/attachments.ts';

function readAsBase64(part: Blob, name: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,/, ''));
    reader.onerror = () => reject(new Error(`${name} cannot be read. It may have changed or moved: attach it again.`));
    reader.readAsDataURL(part);
  });
}

function setProgress(key: string, share: number | null): void {
  useAttachments.setState(({ progress }) => ({ progress: { ...progress, [key]: share } }));
}

/**
 * Marks a draft as being sent while `send` runs. The mark outlives the message box, so that a user who leaves and
 * returns cannot send the draft twice.
 */
export async function whileSending(key: string, send: () => Promise<void>): Promise<void> {
  setProgress(key, 0);
  await send().finally(() => setProgress(key, null));
}

/** Uploads the files that are pending under a draft's key, and sends the message. On failure the files stay pending. */
export async function sendMessage(task: string, key: string, prompt: string): Promise<void> {
  const files = getAttachments(key);
  const total = files.reduce((sum, file) => sum + file.size, 0);
  const attachments: string[] = [];
  let sent = 0;
  for (const file of files) {
    const { id } = await call('file/create', { task, name: file.name, size: file.size });
    for (let at = 0; at < file.size; at += FILE_PART_BYTES) {
      const part = file.slice(at, at + FILE_PART_BYTES);
      setProgress(key, sent / total);
      await call('file/write', { task, id, data: await readAsBase64(part, file.name) });
      sent += part.size;
    }
    attachments.push(id);
  }
  await call('task/send', { task, prompt, attachments });
  detachFiles(key, files);
}
