import { MAIN_AGENT } from '../../../protocol/task.ts';
import type { Chat } from '../../agent/history/chat.ts';
import { quoteExactly } from '../../base/quote.ts';
import type { Copy } from '../../folders/copy.ts';
import type { WithholdingRules } from '../../folders/host/withholding/rules.ts';
import { ancestorsOf } from '../../folders/state/paths.ts';
import { versionForGuest } from '../../folders/state/reconcile.ts';
import { hasToldListing, listUntoldChanges, markTold, type UserChange } from '../../folders/state/user-changes.ts';
import { changeKind, FOLDER } from '../../folders/state/version.ts';
import type { Policy } from '../../gate/subject.ts';
import { findRestrictingPathRules } from '../../gate/verdict/paths.ts';

// The notes that tell the model what a folder holds, and what the user has changed in it. They are stored in the
// conversation and never rewritten, so that providers' caches stay valid.

const LISTING_LIMITS = { names: 80, length: 2000 };
const CHANGES_LIMITS = { names: 20, length: 1000 };
const KIND_LABELS = { modified: 'Edited', added: 'Added', deleted: 'Deleted' } as const;

export interface NoteSource {
  copy: Copy;
  withholding: WithholdingRules;
}

type MayName = (path: string, isFolder: boolean) => boolean;

function createNameFilter({ copy, withholding }: NoteSource, policy: Policy): MayName {
  return (path, isFolder) =>
    withholding.getReason(path, isFolder) === null &&
    findRestrictingPathRules(`${copy.guestPath}/${path}`, policy).length === 0;
}

/** Quotes as many names as the limits allow, and counts the rest. */
export function formatNames(names: readonly string[], limits: { names: number; length: number }): string {
  let room = limits.length;
  const shown = names.slice(0, limits.names).flatMap((name) => {
    const quoted = quoteExactly(name);
    if (quoted.length > room) return [];
    room -= quoted.length;
    return quoted;
  });
  return [...shown, ...(names.length > shown.length ? [`${names.length - shown.length} more`] : [])].join(', ');
}

/** Returns null while the first scan has yet to record the top level. */
function describeTopLevel(copy: Copy, mayName: MayName): string | null {
  const states = copy.ledger.children('');
  if (states.length === 0 && copy.facts.rules === undefined) return null;
  const shown = states.filter((state) => versionForGuest(state) !== null && mayName(state.path, state.copy === FOLDER));
  const names = [
    ...shown.flatMap(({ path, copy: version }) => (version === FOLDER ? `${path}/` : [])),
    ...shown.flatMap(({ path, copy: version }) => (version === FOLDER ? [] : path)),
  ];
  return `The top level of ${quoteExactly(copy.guestPath)} has: ${formatNames(names, LISTING_LIMITS) || 'nothing'}.`;
}

function isFolderChange({ before, after }: UserChange): boolean {
  return (after ?? before) === FOLDER;
}

function describeUserChanges(copy: Copy, mayName: MayName): string | null {
  const { changes: all, hasMore } = listUntoldChanges(copy);
  const changes = all.filter((change) => mayName(change.path, isFolderChange(change)));
  if (changes.length === 0 && !hasMore) return null;
  // A folder that was added or deleted stands for all that is in it.
  const paths = new Set(changes.map(({ path }) => path));
  const outermost = changes.filter(({ path }) => !ancestorsOf(path).some((ancestor) => paths.has(ancestor)));
  const byKind = Object.groupBy(outermost, ({ before, after }) => changeKind(before, after));
  const lists = Object.entries(KIND_LABELS).flatMap(([kind, label]) => {
    const names = byKind[kind as keyof typeof KIND_LABELS]?.map(
      (each) => each.path + (isFolderChange(each) ? '/' : ''),
    );
    return names ? `${label}: ${formatNames(names, CHANGES_LIMITS)}.` : [];
  });
  const differing = copy.ledger.changed().flatMap(({ path }) => (paths.has(path) ? path : []));
  return [
    `The user's folder for ${quoteExactly(copy.guestPath)} has changed since you were last told.`,
    ...lists,
    ...(hasMore ? ['More has changed than was counted.'] : []),
    // The files are sent after this is written. The system prompt names those that then could not be.
    'Your copy gets these changes unless you are told otherwise.',
    ...(differing.length > 0 ? [`It keeps its own version of: ${formatNames(differing, CHANGES_LIMITS)}.`] : []),
  ].join(' ');
}

/**
 * Tells the model what it does not yet know of a folder: the top level at first, and the user's changes from then on. Call
 * it only when no request to the model is under way. With `inRequest`, the note joins the user's unanswered message.
 */
export function tellFolderNews(chat: Chat, source: NoteSource, policy: Policy, inRequest: boolean): void {
  const { copy } = source;
  const mayName = createNameFilter(source, policy);
  const note = hasToldListing(copy) ? describeUserChanges(copy, mayName) : describeTopLevel(copy, mayName);
  if (note === null) return;
  copy.stores.db.transaction(() => {
    const request = inRequest ? chat.unansweredRequest(copy.task) : null;
    if (request) chat.addToRequest(copy.task, note);
    else chat.tellAgent(copy.task, MAIN_AGENT, note);
    markTold(copy, request?.position ?? chat.lastPosition(copy.task, ['notice']));
  });
}
