import { create } from 'zustand';
import { formatBytes } from '../../electron/protocol/format.ts';
import { LIMITS } from '../../electron/protocol/limits.ts';
import { toast } from '../app/Toast.tsx';

interface Attachments {
  /** The files for the next message, by draft key. They are not read until the message is sent. */
  pending: Record<string, File[]>;
  /** The fraction of the bytes that is uploaded, by draft key. It is a number only while the message is being sent. */
  progress: Record<string, number | null>;
}

export const useAttachments = create<Attachments>(() => ({ pending: {}, progress: {} }));

export function getAttachments(key: string): File[] {
  return useAttachments.getState().pending[key] ?? [];
}

function setAttachments(key: string, files: File[]): void {
  useAttachments.setState(({ pending }) => ({ pending: { ...pending, [key]: files } }));
}

export function attachFiles(key: string, files: readonly File[]): void {
  const huge = files.find((file) => file.size > LIMITS.taskFile);
  if (huge) toast(`${huge.name} is larger than ${formatBytes(LIMITS.taskFile)}. Put it in a connected folder instead.`);
  const all = [...getAttachments(key), ...files.filter((file) => file.size <= LIMITS.taskFile)];
  if (all.length > LIMITS.attachmentsPerMessage)
    toast(`A message can have ${LIMITS.attachmentsPerMessage} attachments. Connect their folder instead.`);
  setAttachments(key, all.slice(0, LIMITS.attachmentsPerMessage));
}

export function detachFiles(key: string, files: readonly File[]): void {
  setAttachments(
    key,
    getAttachments(key).filter((file) => !files.includes(file)),
  );
}

export function moveAttachments(from: string, to: string): void {
  attachFiles(to, getAttachments(from));
  setAttachments(from, []);
}
