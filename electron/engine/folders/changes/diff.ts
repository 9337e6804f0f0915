import { isUtf8 } from 'node:buffer';
import type { FileDiff } from '../../../protocol/changes.ts';
import type { DocumentKind } from '../../../protocol/document-diff.ts';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { guessSharedEncoding } from '../../base/guess-encoding.ts';
import { getDocumentKind } from '../documents/kinds.ts';
import { inConflict } from '../state/reconcile.ts';
import { asFile, changeKind, FOLDER, linkTarget, type Version } from '../state/version.ts';
import { changeVersion, type ReviewItem } from './review.ts';
import { applyHunks, computeHunks, decodeForDisplay, formatHunks, isText, mergeText, splitLines } from './text.ts';

const EMPTY = Buffer.alloc(0);

/**
 * Reads a version if it is text and small enough to show, and otherwise returns null. Anything but a file reads as
 * empty.
 */
async function loadText({ copy, state }: ReviewItem, version: Version): Promise<Buffer | null> {
  const file = asFile(version);
  if (!file) return EMPTY;
  const bytes = file.size <= LIMITS.diffFile ? await copy.loadVersion(state.path, file) : null;
  return bytes && (isText(bytes) || hasStrayNuls(bytes)) ? bytes : null;
}

/**
 * Whether this is text with a few NUL bytes. A script still runs with a NUL in a comment, so a NUL must not hide its
 * diff.
 */
function hasStrayNuls(bytes: Buffer): boolean {
  return isUtf8(bytes) && bytes.reduce((nuls, byte) => nuls + Number(byte === 0), 0) * 20 < bytes.length;
}

function describeVersion(version: Version): string {
  const file = asFile(version);
  if (file) return `a file of ${file.size.toLocaleString('en')} bytes`;
  if (version === null) return 'nothing';
  return version === FOLDER ? 'a folder' : `a link to ${linkTarget(version)}`;
}

/** Merges both sides of a conflict. Returns null unless the three-way merge is clean. */
export async function mergeConflict(item: ReviewItem): Promise<Buffer | null> {
  const versions = [item.state.base, item.state.host, item.state.copy];
  if (!item.conflict || !versions.every(asFile)) return null;
  const [base, mine, theirs] = await Promise.all(versions.map((version) => loadText(item, version)));
  return base && mine && theirs ? mergeText(base, mine, theirs) : null;
}

/** The kind of document that this change can be compared as. It is null when the file's contents do not change. */
export function changedDocumentKind({ state, source }: ReviewItem): DocumentKind | null {
  return source || asFile(state.host)?.hash === asFile(state.copy)?.hash ? null : getDocumentKind(state.path);
}

/** Reads `count` lines of the task's version, without their line feeds. `from` counts from 1. */
export async function readTaskLines(
  item: ReviewItem,
  from: number,
  count: number,
): Promise<{ lines: string[]; more: boolean }> {
  const bytes = await loadText(item, item.state.copy);
  if (!bytes) throw new Failure('usage', `"${item.name}" is not shown as text.`);
  const encoding = isUtf8(bytes) ? null : guessSharedEncoding([await loadText(item, item.state.host), bytes]);
  const lines = splitLines(bytes.toString('latin1')).slice(from - 1);
  return {
    lines: lines.slice(0, count).map((line) => decodeForDisplay(line.replace(/\n$/, ''), encoding)),
    more: lines.length > count,
  };
}

const FATES = { added: 'created', modified: 'changed', deleted: 'deleted' };

/** A diff leads from the real folder's version to the task's, so in a conflict the user's own lines show as removed. */
function describeConflict({ state: { base, host, copy }, origin, destination }: ReviewItem): string {
  const moved = (origin && `moved ${origin.name} here`) ?? (destination && `moved it to ${destination.name}`);
  const sides = `In your folder this was ${FATES[changeKind(base, host)]}, and the task ${moved ?? `${FATES[changeKind(base, copy)]} it`}.`;
  return `${sides} What is shown as removed (-) is your version, and what is shown as added (+) is the task's.`;
}

export async function buildDiff(item: ReviewItem): Promise<FileDiff> {
  const { name, state, source } = item;
  const before = (source ?? state).host;
  const [old, fresh] = [asFile(before), asFile(state.copy)];
  const diff: FileDiff = {
    name,
    version: changeVersion(item),
    hunks: '',
    notes: [],
    document: changedDocumentKind(item),
    divisible: false,
    merge: null,
  };
  const summary = `Your folder has ${describeVersion(before)}. The task has ${describeVersion(state.copy)}.`;

  if (inConflict(state)) diff.notes.push(describeConflict(item));
  const otherNames = fresh ? item.copy.ledger.otherNames(state) : [];
  if (otherNames.length > 0)
    diff.notes.push(`The same file is also at ${otherNames.join(', ')} (a hard link), and changes there too.`);
  if (state.cause === 'companion')
    diff.notes.push('This changed in your folder after the task had changed a file that it belongs with.');
  if (source) diff.notes.push(`Renamed from ${source.path}, with the same contents.`);
  if (old && fresh && old.mode !== fresh.mode)
    diff.notes.push(`Permissions change from ${old.mode.toString(8)} to ${fresh.mode.toString(8)}.`);
  if (!old && fresh && fresh.mode & 0o111) diff.notes.push('It is executable.');
  if (old && old.hash === fresh?.hash) return diff;

  const [from, to] = await Promise.all([loadText(item, before), loadText(item, state.copy)]);
  if (!from || !to) {
    const large = Math.max(old?.size ?? 0, fresh?.size ?? 0) > LIMITS.diffFile;
    diff.notes.push(diff.document ? summary : `${large ? 'Too large to show.' : 'Not shown as text.'} ${summary}`);
    if (old && from && !large) diff.notes.push("Your version is text, and the task's is not.");
    return diff;
  }
  if (old && fresh && isUtf8(from) !== isUtf8(to))
    diff.notes.push(isUtf8(to) ? 'The encoding changes to UTF-8.' : 'It is no longer valid UTF-8.');
  const encoding = guessSharedEncoding([from, to]);
  if (encoding) diff.notes.push(`Text that is not UTF-8 is shown as ${encoding}, which is a guess.`);
  diff.hunks = formatHunks(computeHunks(from, to), encoding);
  if (!diff.hunks || (before !== null && !old) || (state.copy !== null && !fresh)) diff.notes.push(summary);
  diff.divisible = Boolean(old && fresh) && !item.conflict && !item.group;
  const merged = await mergeConflict(item);
  if (merged) diff.merge = formatHunks(computeHunks(from, merged), encoding);
  return diff;
}

/**
 * Returns the real folder's text with only the listed hunks applied if `include` is true, and otherwise with all the
 * others.
 */
export async function buildPartialText(item: ReviewItem, hunks: readonly number[], include: boolean): Promise<Buffer> {
  const { state } = item;
  if (item.group)
    throw new Failure('usage', `"${item.name}" only makes sense with other changed files, so it cannot be divided.`);
  const both = asFile(state.host) && asFile(state.copy) && !item.conflict;
  const [from, to] = both ? await Promise.all([loadText(item, state.host), loadText(item, state.copy)]) : [];
  if (!from || !to)
    throw new Failure(
      'usage',
      `"${item.name}" is not an edit of a text file without a conflict, so it has no hunks to choose from.`,
    );
  const count = computeHunks(from, to).length;
  if (hunks.some((index) => index >= count)) throw new Failure('usage', `"${item.name}" has only ${count} hunks.`);
  return applyHunks(from, to, (index) => hunks.includes(index) === include);
}
