import type * as z from 'zod';
import { create } from 'zustand';
import { mayHoldSecret } from './mayHoldSecret.ts';

/**
 * What the user has typed and not yet sent or saved, by key. persistView.ts keeps it in the engine, which shares it
 * between windows. A key that begins with a task's id is deleted with that task. Any other key must begin with a slash.
 */
export const useDrafts = create<Record<string, string | undefined>>(() => ({}));

/** The drafts that may hold a secret. They never leave this window's memory. */
const useUnstoredDrafts = create<Record<string, string | undefined>>(() => ({}));

/** The key of the request for a new task. The key of a task's next message is the task's id. */
export const NEW_TASK_KEY = '';

export interface Draft<T, Change = T> {
  value: T;
  /** Whether the value differs from the initial one. */
  isEdited: boolean;
  set(change: Change): void;
  /** Goes back to the initial value. */
  discard(): void;
  /** Call this once `value` has been sent or saved. It discards the draft, unless the user has edited it meanwhile. */
  markSent(): void;
}

export function tryParseJson<T>(shape: z.ZodType<T>, json: string | undefined): T | undefined {
  try {
    return shape.parse(JSON.parse(json ?? ''));
  } catch {
    return undefined;
  }
}

export function getDraft(key: string): string {
  return useDrafts.getState()[key] ?? '';
}

export function setDraft(key: string, text: string, initial = ''): void {
  useDrafts.setState({ [key]: text === initial ? undefined : text });
}

/** Removes what was sent from a draft, and keeps what has been typed since. */
export function clearSentText(key: string, sent: string): void {
  const draft = getDraft(key);
  if (draft.startsWith(sent)) setDraft(key, draft.slice(sent.length));
}

/** Text that survives closing its dialog, leaving its page, a reload and a restart. */
export function useDraft(key: string, initial = ''): Draft<string> {
  const stored = useDrafts((drafts) => drafts[key]);
  const value = stored ?? initial;
  const discard = (): void => useDrafts.setState({ [key]: undefined });
  return {
    value,
    isEdited: value !== initial,
    set: (text) => setDraft(key, text, initial),
    discard,
    markSent() {
      if (useDrafts.getState()[key] === stored) discard();
    },
  };
}

/**
 * The same for a form, whose `set` takes the fields that change. `shape` must accept unfinished input. Only the fields
 * in it are stored, so a secret must stay out of it, in the component's own state.
 */
export function useFormDraft<T extends object>(key: string, shape: z.ZodType<T>, initial: T): Draft<T, Partial<T>> {
  const initialJson = JSON.stringify(shape.parse(initial));
  const json = useDraft(key, initialJson);
  const read = (text: string): T => tryParseJson(shape, text) ?? initial;
  return {
    ...json,
    value: read(json.value),
    set: (change) => json.set(JSON.stringify(shape.parse({ ...read(getDraft(key)), ...change }))),
  };
}

/**
 * The same as `useDraft`, for a command, an address or settings, into which users also paste secrets. While the text
 * may hold one, it is kept only in this window's memory, and so does not survive a reload.
 */
export function useSensitiveDraft(key: string, initial = ''): Draft<string> {
  const stored = useDraft(key, initial);
  const unstored = useUnstoredDrafts((drafts) => drafts[key]);
  const value = unstored ?? stored.value;

  function set(text: string): void {
    const isSensitive = text !== initial && mayHoldSecret(text);
    useUnstoredDrafts.setState({ [key]: isSensitive ? text : undefined });
    stored.set(isSensitive ? initial : text);
  }

  return {
    value,
    isEdited: value !== initial,
    set,
    discard: () => set(initial),
    markSent() {
      if ((useUnstoredDrafts.getState()[key] ?? useDrafts.getState()[key] ?? initial) === value) set(initial);
    },
  };
}

/** Discards the draft with this key, and those whose keys go on from it with a slash. */
export function discardDrafts(key: string): void {
  for (const store of [useDrafts, useUnstoredDrafts]) {
    const others = Object.entries(store.getState()).filter(([each]) => !`${each}/`.startsWith(`${key}/`));
    store.setState(Object.fromEntries(others), true);
  }
}
