import * as z from 'zod';
import { hasFullAccess } from '../../electron/protocol/isolation.ts';
import { Isolation } from '../../electron/protocol/task.ts';
import { ReviewNotes, SavedReviews, useSavedReviews } from '../changes/state.ts';
import { call } from '../engine/connection.ts';
import { useEngine } from '../engine/store.ts';
import { tryParseJson, useDrafts } from './drafts.ts';
import { type Entries, SharedEntries, withChanges } from './SharedEntries.ts';
import { useView } from './view.ts';

const SAVE_DELAY_MS = 250;

/** The item of sessionStorage that carries unconfirmed edits over a reload. */
const UNCONFIRMED = 'unconfirmed';

const SavedLayout = z.object({
  task: z.string().nullable(),
  newFolders: z.array(z.object({ path: z.string(), readOnly: z.boolean() })),
  newIsolation: Isolation.refine((isolation) => !hasFullAccess(isolation)).default('vm'),
  newAgent: z.object({ name: z.string(), subscription: z.boolean() }).nullable().default(null),
  newPlanning: z.boolean().default(false),
  sizes: z.record(z.string(), z.number().optional()),
  sidebarHidden: z.boolean(),
  theme: z.enum(['system', 'light', 'dark']),
});

// The name of each entry ends in the version number of its format.

/** Each window has a layout of its own. The next one to open starts with the one that was saved last. */
function readLayout(): Entries {
  return {
    'layout.1': JSON.stringify(SavedLayout.parse(useView.getState())),
    'diffs.1': useSavedReviews.getState().layout,
  };
}

function restoreLayout(stored: Entries): void {
  useSavedReviews.setState({ layout: SavedReviews.shape.layout.catch('unified').parse(stored['diffs.1']) });
  // After a reload, the window has its own layout from sessionStorage.
  if (!useView.getState().hasLayout)
    useView.setState({ ...tryParseJson(SavedLayout, stored['layout.1']), hasLayout: true });
}

export function getDraftEntryName(key: string): string {
  return `${key}/draft.1`;
}

/** All windows show the same drafts, comments and "viewed" marks. */
function readInput(): Entries {
  return Object.fromEntries([
    ...Object.entries(useDrafts.getState()).map(([key, text]) => [getDraftEntryName(key), text]),
    ...Object.entries(useSavedReviews.getState().tasks).flatMap(([task, { viewed, comments }]) => [
      [`${task}/viewed.1`, viewed.length > 0 ? JSON.stringify(viewed) : undefined],
      ...comments.map((comment) => [`${task}/${comment.id}/comment.1`, JSON.stringify(comment)]),
    ]),
  ]);
}

function writeInput(entries: Entries): void {
  const endingIn = (kind: string): [string, string][] =>
    Object.entries(entries).flatMap(([name, value]) =>
      name.endsWith(kind) && value !== undefined ? [[name.slice(0, -kind.length), value]] : [],
    );
  const tasks: Record<string, ReviewNotes> = {};
  for (const [task, json] of endingIn('/viewed.1'))
    tasks[task] = { viewed: tryParseJson(ReviewNotes.shape.viewed, json) ?? [], comments: [] };
  for (const [place, json] of endingIn('/comment.1')) {
    const [task = ''] = place.split('/', 1);
    const comment = tryParseJson(ReviewNotes.shape.comments.element, json);
    tasks[task] ??= { viewed: [], comments: [] };
    if (comment) tasks[task].comments.push(comment);
  }
  useSavedReviews.setState({ tasks });
  useDrafts.setState(Object.fromEntries(endingIn('/draft.1')), true);
}

const input = new SharedEntries({
  read: readInput,
  write: writeInput,
  send: (entries) => call('view/save', { entries }),
});

/** Since nothing is ever received into this, nothing is written. */
const layout = new SharedEntries({ read: readLayout, write() {}, send: (entries) => call('view/save', { entries }) });

let timer: number | undefined;

/** Sends the edits without the usual delay. Any later request reaches the engine after them. */
export function saveViewNow(): void {
  clearTimeout(timer);
  timer = undefined;
  if (!useView.getState().restored) return;
  void input.save();
  void layout.save();
}

function saveSoon(): void {
  if (timer === undefined) timer = window.setTimeout(saveViewNow, SAVE_DELAY_MS);
}

async function load(): Promise<void> {
  const stored = await call('view/read', {});
  input.receiveAll(stored);
  if (!useView.getState().restored) {
    const carried = tryParseJson(
      z.record(z.string(), z.string().nullable()),
      sessionStorage.getItem(UNCONFIRMED) ?? '',
    );
    sessionStorage.removeItem(UNCONFIRMED);
    if (carried) writeInput(withChanges(readInput(), carried));
    restoreLayout(stored);
    useView.setState({ restored: true });
  }
  saveSoon();
}

function saveBeforeLeaving(): void {
  if (!useView.getState().restored) return;
  saveViewNow();
  try {
    sessionStorage.setItem(UNCONFIRMED, JSON.stringify(input.getUnconfirmed()));
  } catch {
    // Edits that are too large for sessionStorage are on their way to the engine.
  }
}

/**
 * Saves drafts, review comments and the layout in the engine, and restores them on start. The browser's own storage
 * would not do, because it is tied to the port, which changes with each `guesthouse serve`.
 */
export function persistView(): void {
  useEngine.subscribe(({ peer }, before) => {
    if (!peer || peer === before.peer) return;
    peer.on('event', ({ event }) => {
      if (event.type === 'view/updated') input.receive(event.entries);
      // A task that comes back from the trash brings its drafts.
      if (event.type === 'trash/updated') load().catch(() => {});
    });
    load().catch(() => {});
  });
  for (const store of [useView, useDrafts, useSavedReviews]) store.subscribe(saveSoon);
  window.addEventListener('pagehide', saveBeforeLeaving);
}
