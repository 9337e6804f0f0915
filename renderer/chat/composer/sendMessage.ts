import { FILE_PART_BYTES } from '../../../electron/protocol/task-files.ts';
import { call } from '../../engine/connection.ts';
import { detach, getAttachments, loadAttachment, readFilePart, useSendProgress } from '../../files/attachments.ts';

/**
 * Marks a draft as being sent while `send` runs. The mark outlives the message box, so that a user who leaves and
 * returns cannot send the draft twice.
 */
export async function whileSending(key: string, send: () => Promise<void>): Promise<void> {
  useSendProgress.setState({ [key]: 0 });
  await send().finally(() => useSendProgress.setState({ [key]: null }));
}

/** Uploads the files, and sends the message with them. */
export async function sendWithFiles(
  task: string,
  prompt: string,
  files: readonly File[],
  onProgress?: (share: number) => void,
): Promise<void> {
  const total = files.reduce((sum, file) => sum + file.size, 0);
  const attachments: string[] = [];
  let sent = 0;
  for (const file of files) {
    const { id } = await call('file/create', { task, name: file.name, size: file.size });
    for (let at = 0; at < file.size; at += FILE_PART_BYTES) {
      onProgress?.((sent + at) / total);
      await call('file/write', { task, id, data: await readFilePart(file, at) });
    }
    sent += file.size;
    attachments.push(id);
  }
  await call('task/send', { task, prompt, attachments });
}

/** Sends a message with the files that are attached to a draft. On failure they stay attached. */
export async function sendMessage(task: string, key: string, prompt: string): Promise<void> {
  const attached = getAttachments(key);
  const files = await Promise.all(attached.map(loadAttachment));
  await sendWithFiles(task, prompt, files, (share) => useSendProgress.setState({ [key]: share }));
  detach(attached);
}
