import * as z from 'zod';
import { hasFullAccess } from '../../electron/protocol/isolation.ts';
import { Isolation } from '../../electron/protocol/task.ts';
import { ReviewNotes, SavedReviews, useSavedReviews } from '../changes/state.ts';
import { call } from '../engine/connection.ts';
import { useEngine } from '../engine/store.ts';
import { useView } from './view.ts';

const SAVE_DELAY_MS = 250;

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

const SavedMemoryDraft = z.object({ text: z.string(), base: z.int().min(0) });

/** This follows a project's id. It has no slash, since the engine takes what comes before a slash for a task's id. */
const MEMORY_DRAFT = ':memory-draft.1';

/** The entries that the engine is known to have stored. This is null until they have been read. */
let saved: Record<string, string> | null = null;
let timer: number | undefined;

/** Converts the window's state to named entries. Each name ends in the version number of its format. */
function serialiseState(): Record<string, string> {
  const [view, review] = [useView.getState(), useSavedReviews.getState()];
  return Object.fromEntries([
    ['layout.1', JSON.stringify(SavedLayout.parse(view))],
    ['diffs.1', review.layout],
    ...Object.entries(view.drafts).flatMap(([task, text]) => (text ? [[`${task}/draft.1`, text]] : [])),
    ...Object.entries(view.memoryDrafts).flatMap(([project, draft]) =>
      draft ? [[project + MEMORY_DRAFT, JSON.stringify(draft)]] : [],
    ),
    ...Object.entries(review.tasks).flatMap(([task, { viewed, comments }]) => [
      [`${task}/viewed.1`, JSON.stringify(viewed)],
      ...comments.map((comment) => [`${task}/${comment.id}/comment.1`, JSON.stringify(comment)]),
    ]),
  ]);
}

function save(): void {
  timer = undefined;
  const [before, now] = [saved, serialiseState()];
  if (!before) return;
  const changed = Object.keys({ ...before, ...now }).filter((name) => before[name] !== now[name]);
  if (changed.length === 0) return;
  saved = now;
  call('view/save', { entries: Object.fromEntries(changed.map((name) => [name, now[name] ?? null])) }).catch(() => {
    // No real value is empty, so marking these entries as empty makes the next save send them again.
    saved = { ...saved, ...Object.fromEntries(changed.map((name) => [name, ''])) };
  });
}

function tryParseJson<T>(shape: z.ZodType<T>, json: string | undefined): T | undefined {
  try {
    return shape.parse(JSON.parse(json ?? ''));
  } catch {
    return undefined;
  }
}

async function restore(): Promise<void> {
  const stored = await call('view/read', {});
  const endingIn = (kind: string): [string, string][] =>
    Object.entries(stored).flatMap(([name, value]) =>
      name.endsWith(kind) ? [[name.slice(0, -kind.length), value]] : [],
    );
  const tasks: Record<string, ReviewNotes> = {};
  for (const [task, json] of endingIn('/viewed.1'))
    tasks[task] = { viewed: tryParseJson(ReviewNotes.shape.viewed, json) ?? [], comments: [] };
  for (const [place, json] of endingIn('/comment.1')) {
    const comment = tryParseJson(ReviewNotes.shape.comments.element, json);
    if (comment) tasks[place.split('/', 1)[0] ?? '']?.comments.push(comment);
  }
  useSavedReviews.setState({ layout: SavedReviews.shape.layout.catch('unified').parse(stored['diffs.1']), tasks });
  // After a reload, the state in sessionStorage is newer than the engine's copy, so it is kept.
  if (!useView.getState().restored)
    useView.setState({
      ...tryParseJson(SavedLayout, stored['layout.1']),
      drafts: Object.fromEntries(endingIn('/draft.1')),
      memoryDrafts: Object.fromEntries(
        endingIn(MEMORY_DRAFT).map(([project, json]) => [project, tryParseJson(SavedMemoryDraft, json)]),
      ),
    });
  saved = serialiseState();
  useView.setState({ restored: true });
}

/**
 * Saves drafts, review comments and the layout in the engine, and restores them on start. The browser's own storage
 * would not do, because it is tied to the port, which changes with each `guesthouse serve`.
 */
export function persistView(): void {
  const saveSoon = (): void => {
    if (timer === undefined) timer = window.setTimeout(save, SAVE_DELAY_MS);
  };
  useEngine.subscribe(({ peer }, before) => {
    if (!peer || peer === before.peer) return;
    if (saved) saveSoon();
    else restore().catch(() => {});
  });
  useView.subscribe(saveSoon);
  useSavedReviews.subscribe(saveSoon);
  window.addEventListener('pagehide', save);
}
