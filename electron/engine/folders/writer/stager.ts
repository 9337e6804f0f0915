import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { succeeds } from '../../base/errors.ts';
import { MAX_CONCURRENT_FLUSHES } from '../../store/blobs.ts';
import { describePathError } from '../host/folder.ts';
import { type Metadata, writeTimes } from '../host/metadata.ts';
import { parentOf } from '../state/paths.ts';
import { asFile, FOLDER, sameContent } from '../state/version.ts';
import { BATCH_SIZE, type PlannedStep, pathKey, type Step } from './plan.ts';
import { removeTemporary } from './retry.ts';
import { metadataFor, stageVersion, writeStagedFile } from './stage.ts';
import { isWritable, type WriteTarget } from './target.ts';

// A disk flushes many files at once in little more time than one. So the new versions of small files are staged in
// groups, ahead of their steps. That replaces no check: each step still examines the user's file when its turn comes,
// and stages its version anew if the early one does not fit. A group never reaches beyond its batch, so recovery finds
// whatever a crash leaves of it.

const MAX_EARLY_BYTES = 256 * 1024;

interface EarlyFile {
  temporary: string;
  /** This is absent unless the file is complete and flushed. */
  ready?: { metadata: Metadata; hasAllMetadata: boolean };
}

/** Whether the step is expected to put a new file at its path. */
function needsNewFile({ before, after, details }: Step): boolean {
  if (!asFile(after) || details.rename || details.otherNames) return false;
  return before === null || (asFile(before) !== null && details.found !== undefined && !sameContent(before, after));
}

/**
 * Whether no file may be staged across this step. A new folder may be the parent of the next file, a unit needs its
 * folders to hold only what it knows of, and a large file takes so long that the others' dates would be out of date.
 */
function endsGroup({ before, after, unit }: PlannedStep): boolean {
  return (
    unit !== null || after === FOLDER || [before, after].some((side) => (asFile(side)?.size ?? 0) > MAX_EARLY_BYTES)
  );
}

/** Finds the groups of a batch's steps whose files are staged together, by the first step of each. */
export function findStagingGroups<T extends PlannedStep>(batch: readonly T[]): Map<T, T[]> {
  const groups = new Map<T, T[]>();
  let group: T[] = [];
  for (const step of batch) {
    if (endsGroup(step) || group.length === BATCH_SIZE) group = [];
    if (endsGroup(step) || !needsNewFile(step)) continue;
    if (group.push(step) === 2) groups.set(group[0] as T, group);
  }
  return groups;
}

/** Stages the new versions of one write, and keeps track of those that were staged early. */
export class Stager {
  readonly #early = new Map<Step, EarlyFile>();

  /** This stops at the first failure, and does not report it. The step meets it again when its turn comes. */
  async stageEarly(files: readonly { step: Step; temporary: string; target: WriteTarget }[]): Promise<void> {
    const flushes: (() => Promise<void>)[] = [];
    let checked: string | null = null;
    try {
      for (const { step, temporary, target } of files) {
        const directory = pathKey(step.copy, parentOf(step.path));
        await target.checkPresent();
        // The path itself is not looked up, because a FUSE disk would remember the answer until the step's turn.
        if (!isWritable(step) || (directory !== checked && !(await succeeds(target.checkAncestors(step))))) continue;
        checked = directory;
        const early: EarlyFile = { temporary };
        this.#early.set(step, early);
        const metadata = metadataFor(step, step.details.found);
        const { hasAllMetadata, flush } = await writeStagedFile(step, temporary, metadata);
        flushes.push(async () => {
          if (await succeeds(flush())) early.ready = { metadata, hasAllMetadata };
        });
      }
    } catch (error) {
      describePathError(error);
    } finally {
      await pLimit(MAX_CONCURRENT_FLUSHES).map(flushes, (flush) => flush());
    }
  }

  /** Like `stageVersion`, but takes the file that was staged early if it is still there with this metadata. */
  async stage(step: Step, temporary: string, metadata: Metadata): Promise<boolean> {
    const { host } = step.copy;
    const ready = this.#early.get(step)?.ready;
    if (ready && isDeepStrictEqual(ready.metadata, metadata) && (await host.stat(temporary))) {
      this.#early.delete(step);
      await writeTimes(host, temporary, metadata.times);
      return ready.hasAllMetadata;
    }
    await this.discard(step);
    return stageVersion(step, temporary, metadata);
  }

  /** Whether a file that was staged early for this step may still be in the folder. */
  has(step: Step): boolean {
    return this.#early.has(step);
  }

  /** Deletes the file that was staged early for a step, unless the step has taken it. */
  async discard(step: Step): Promise<void> {
    const { host } = step.copy;
    const early = this.#early.get(step);
    if (!early) return;
    this.#early.delete(step);
    await removeTemporary(host, early.temporary).catch(describePathError);
  }
}
