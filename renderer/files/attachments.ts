import * as z from 'zod';
import { create } from 'zustand';
import { useShallow } from 'zustand/react/shallow';
import { formatBytes } from '../../electron/protocol/format.ts';
import { LIMITS } from '../../electron/protocol/limits.ts';
import { FILE_PART_BYTES } from '../../electron/protocol/task-files.ts';
import { getDraft, setDraft, tryParseJson, useDrafts } from '../app/drafts.ts';
import { getDraftEntryName, saveViewNow } from '../app/persistView.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { decodeBase64 } from '../ui/download.ts';

// Each file that waits to be sent with a message is a draft of its own, below the message's key.

/** `isStored` says that the engine has all the bytes, so that any window can send the file. */
const AttachmentDraft = z.object({ name: z.string(), size: z.int().min(0), isStored: z.boolean() });

export interface Attachment extends z.infer<typeof AttachmentDraft> {
  key: string;
}

/** The fraction of the bytes that is uploaded, by draft key. It is a number only while the message is being sent. */
export const useSendProgress = create<Record<string, number | null>>(() => ({}));

/** The files that this window can read without the engine, by the key of their attachment. */
const ownFiles = new Map<string, File>();

useDrafts.subscribe((drafts) => {
  for (const key of ownFiles.keys()) if (drafts[key] === undefined) ownFiles.delete(key);
});

function pickAttachmentDrafts(drafts: Record<string, string | undefined>, draftKey: string): typeof drafts {
  return Object.fromEntries(Object.entries(drafts).filter(([key]) => key.startsWith(`${draftKey}/attachment/`)));
}

function parseAttachments(drafts: Record<string, string | undefined>): Attachment[] {
  return Object.entries(drafts).flatMap(([key, json]) => {
    const draft = tryParseJson(AttachmentDraft, json);
    return draft ? { ...draft, key } : [];
  });
}

export function getAttachments(draftKey: string): Attachment[] {
  return parseAttachments(pickAttachmentDrafts(useDrafts.getState(), draftKey));
}

export function useAttachments(draftKey: string): Attachment[] {
  return parseAttachments(useDrafts(useShallow((drafts) => pickAttachmentDrafts(drafts, draftKey))));
}

/** Whether only the name is known here, because the file was attached before a reload or in another window. */
export function isMissing({ key, isStored }: Attachment): boolean {
  return !isStored && !ownFiles.has(key);
}

/** Reads the part of a file that begins at `offset`, in base64. */
export function readFilePart(file: File, offset: number): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,/, ''));
    reader.onerror = () =>
      reject(new Error(`${file.name} cannot be read. It may have changed or moved: attach it again.`));
    reader.readAsDataURL(file.slice(offset, offset + FILE_PART_BYTES));
  });
}

export async function loadAttachment(attachment: Attachment): Promise<File> {
  const { key, name, size } = attachment;
  const own = ownFiles.get(key);
  if (own) return own;
  if (isMissing(attachment)) throw new Error(`This window does not have ${name}. Attach it again, or remove it.`);
  const parts: BlobPart[] = [];
  for (let offset = 0; offset < size; offset += FILE_PART_BYTES)
    parts.push(decodeBase64((await call('view/readPart', { name: getDraftEntryName(key), offset })).data));
  return new File(parts, name);
}

async function storeBytes(key: string, file: File): Promise<void> {
  // The bytes belong to the draft's entry, so that must reach the engine first.
  saveViewNow();
  for (let offset = 0; offset < file.size; offset += FILE_PART_BYTES)
    await call('view/savePart', { name: getDraftEntryName(key), offset, data: await readFilePart(file, offset) });
  if (getDraft(key)) setDraft(key, JSON.stringify({ name: file.name, size: file.size, isStored: true }));
  saveViewNow();
}

function addAttachment(draftKey: string, { name, size }: Pick<File, 'name' | 'size'>, file: File | null): void {
  const key = `${draftKey}/attachment/${crypto.getRandomValues(new Uint32Array(2)).join('-')}`;
  if (file) ownFiles.set(key, file);
  setDraft(key, JSON.stringify({ name, size, isStored: false }));
  // If the bytes cannot be stored, this window can still send the file, and any other shows it as missing.
  if (file && size <= LIMITS.draftFile) storeBytes(key, file).catch(() => {});
}

export function detach(attachments: readonly Attachment[]): void {
  for (const { key } of attachments) setDraft(key, '');
}

export function attachFiles(draftKey: string, files: readonly File[]): void {
  const huge = files.find((file) => file.size > LIMITS.taskFile);
  if (huge) toast(`${huge.name} is larger than ${formatBytes(LIMITS.taskFile)}. Put it in a connected folder instead.`);
  const allowed = files.filter((file) => file.size <= LIMITS.taskFile);
  detach(getAttachments(draftKey).filter((old) => isMissing(old) && allowed.some(({ name }) => name === old.name)));
  const room = Math.max(0, LIMITS.attachmentsPerMessage - getAttachments(draftKey).length);
  if (allowed.length > room)
    toast(`A message can have ${LIMITS.attachmentsPerMessage} attachments. Connect their folder instead.`);
  for (const file of allowed.slice(0, room)) addAttachment(draftKey, file, file);
}

export async function moveAttachments(from: string, to: string): Promise<void> {
  for (const attachment of getAttachments(from)) {
    addAttachment(to, attachment, await loadAttachment(attachment).catch(() => null));
    detach([attachment]);
  }
}
