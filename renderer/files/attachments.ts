import { create } from 'zustand';
import { PART } from '../../electron/protocol/handover.ts';
import { LIMITS } from '../../electron/protocol/limits.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { size } from '../kit/words.ts';

interface Attachments {
  /** The files for the next message, by draft key. They are not read until the message is sent. */
  pending: Record<string, File[]>;
  /** The fraction of the bytes that is uploaded, by draft key. It is a number only while the message is being sent. */
  progress: Record<string, number | null>;
}

export const useAttachments = create<Attachments>(() => ({ pending: {}, progress: {} }));

function attachmentsOf(key: string): File[] {
  return useAttachments.getState().pending[key] ?? [];
}

function keep(key: string, files: File[]): void {
  useAttachments.setState(({ pending }) => ({ pending: { ...pending, [key]: files } }));
}

export function attach(key: string, files: readonly File[]): void {
  const huge = files.find((file) => file.size > LIMITS.handover);
  if (huge) toast(`${huge.name} is larger than ${size(LIMITS.handover)}. Put it in a connected folder instead.`);
  const all = [...attachmentsOf(key), ...files.filter((file) => file.size <= LIMITS.handover)];
  if (all.length > LIMITS.attachmentsPerMessage)
    toast(`A message can have ${LIMITS.attachmentsPerMessage} attachments. Connect their folder instead.`);
  keep(key, all.slice(0, LIMITS.attachmentsPerMessage));
}

export function detach(key: string, files: readonly File[]): void {
  keep(
    key,
    attachmentsOf(key).filter((file) => !files.includes(file)),
  );
}

export function transfer(from: string, to: string): void {
  attach(to, attachmentsOf(from));
  keep(from, []);
}

function base64Of(part: Blob, name: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,/, ''));
    reader.onerror = () => reject(new Error(`${name} cannot be read. It may have changed or moved: attach it again.`));
    reader.readAsDataURL(part);
  });
}

function show(key: string, share: number | null): void {
  useAttachments.setState(({ progress }) => ({ progress: { ...progress, [key]: share } }));
}

/**
 * Marks a draft as being sent while `send` runs. The mark outlives the message box, so that a user who leaves and
 * returns cannot send the draft twice.
 */
export async function whileSending(key: string, send: () => Promise<void>): Promise<void> {
  show(key, 0);
  await send().finally(() => show(key, null));
}

/** Uploads the files that are pending under a draft's key, and sends the message. On failure the files stay pending. */
export async function sendWithAttachments(task: string, key: string, prompt: string): Promise<void> {
  const files = attachmentsOf(key);
  const total = files.reduce((sum, file) => sum + file.size, 0);
  const attachments: string[] = [];
  let sent = 0;
  for (const file of files) {
    const { id } = await call('file/create', { task, name: file.name, size: file.size });
    for (let at = 0; at < file.size; at += PART) {
      const part = file.slice(at, at + PART);
      show(key, sent / total);
      await call('file/write', { task, id, data: await base64Of(part, file.name) });
      sent += part.size;
    }
    attachments.push(id);
  }
  await call('task/send', { task, prompt, attachments });
  detach(key, files);
}
