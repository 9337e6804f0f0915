import { createReadStream } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure } from '../../../../protocol/failure.ts';
import type { Copy } from '../../copy.ts';
import { listObjects } from '../host/objects.ts';
import { git, gitStream } from '../host/run.ts';
import type { ScratchObjects } from '../host/scratch.ts';
import { type DeliveredBranch, saveBranch, saveIntendedBranch } from '../work/records.ts';
import type { BranchBase } from './choice.ts';
import { isBranchInUse } from './name.ts';
import type { ReplayResult } from './replay.ts';

/** One repository's part of a branch, ready to be written. */
export interface BranchPart {
  scratch: ScratchObjects;
  base: BranchBase;
  /** The commit that the branch is at now, or '' for a new branch. */
  current: string;
  previous: DeliveredBranch | null;
  replayed: ReplayResult;
}

/** Packs and verifies the new objects outside the real repository. Returns a function that adds them to it. */
async function prepareObjects({ scratch, replayed }: BranchPart): Promise<() => Promise<unknown>> {
  const { place, directory, checkout } = scratch;
  async function* ids(): AsyncGenerator<string> {
    for await (const { id, path } of listObjects(place, [replayed.commit, ...replayed.parents.map((id) => `^${id}`)]))
      yield `${id} ${path}\n`;
  }
  const file = join(directory, 'outgoing');
  await writeFile(file, gitStream(place, ['pack-objects', '-q', '--stdout'], { input: ids() }));
  await git(place, ['index-pack', '--fsck-objects', '--stdin'], { input: createReadStream(file) });
  return () => git(checkout.top, ['index-pack', '--stdin'], { input: createReadStream(file) });
}

/** Writes the branch to each repository, submodules first. All parts are checked before anything is written. */
export async function writeBranch(
  copy: Copy,
  name: string,
  parts: readonly BranchPart[],
  facts: Pick<DeliveredBranch, 'source' | 'work' | 'without'>,
): Promise<void> {
  const moving = parts.filter(({ replayed, current }) => replayed.commit !== current);
  for (const { scratch } of moving) {
    if (!(await isBranchInUse(scratch.checkout, name))) continue;
    throw new Failure(
      'git_failed',
      `The branch ${name} is checked out, and is never moved under your feet. Switch to another branch, then take it again.`,
    );
  }
  const additions = await Promise.all(moving.map(prepareObjects));
  for (const add of additions) await add();
  for (const { scratch, base, current, previous, replayed } of parts) {
    const { path, top } = scratch.checkout;
    const { commit, keys } = replayed;
    const pushed = previous?.pushed ? { ...previous.pushed, ...(replayed.isRebuilt && { isReplaced: true }) } : null;
    const branch = {
      name,
      commit,
      base: base.commit,
      baseBranch: base.branch,
      keys,
      takenAt: Date.now(),
      pushed,
      ...facts,
    };
    saveIntendedBranch(copy, path, branch);
    // With `current` as the old value, git moves the branch only if nobody else has moved it meanwhile.
    if (commit !== current)
      await git(top, ['update-ref', '-m', 'guesthouse: branch', `refs/heads/${name}`, commit, current]);
    saveBranch(copy, path, branch);
  }
}
