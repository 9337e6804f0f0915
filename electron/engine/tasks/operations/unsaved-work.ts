import { confirmationRequired } from '../../../protocol/maintenance.ts';
import { listItems } from '../../folders/changes/review.ts';
import type { Copy } from '../../folders/copy.ts';
import { isOnSomeRef } from '../../folders/git/host/objects.ts';
import { hasUndeliveredCommits } from '../../folders/git/summary.ts';
import { isWorkDelivered } from '../../folders/git/work/earlier-work.ts';
import { getDeliveredBranch } from '../../folders/git/work/records.ts';
import { HOLDS_TOKEN } from '../../folders/guest/sign-ins.ts';
import { WITHHOLD_REASONS } from '../../folders/host/withholding/rules.ts';
import { nameOf } from '../../folders/state/paths.ts';
import { findDamagedChanges, isInSandbox } from '../../folders/storage/damage.ts';
import { findCommitsMissingOnHost } from '../machine/inventory.ts';
import type { Task } from '../task.ts';
import { type DestructiveOperation, listLosses, type UnsavedCopyWork, type UnsavedWork } from './losses.ts';

async function findUnsavedCopyWork(copy: Copy): Promise<UnsavedCopyWork> {
  const { git, ownCommits, left = [] } = copy.facts;
  const missing = git ? ownCommits && (await findCommitsMissingOnHost(copy, ownCommits)) : [];
  const branch = getDeliveredBranch(copy, '');
  const hasBranch = branch !== null && (await isOnSomeRef(copy.folder.path, branch.commit));
  return {
    name: copy.folder.name,
    changes: hasBranch && isWorkDelivered(copy) ? 0 : listItems([copy]).length,
    hasUndeliveredCommits: hasUndeliveredCommits(copy, hasBranch),
    damaged: (await findDamagedChanges(copy)).filter(isInSandbox).map(({ path }) => path),
    left: left
      .filter(
        ({ path, reason }) =>
          reason !== WITHHOLD_REASONS.cache && reason !== HOLDS_TOKEN && !copy.ledger.get(path).pulled,
      )
      .map(({ path }) => path),
    withToken: left.flatMap(({ path, reason }) => (reason === HOLDS_TOKEN ? path : [])),
    caches: left.flatMap(({ path, reason }) =>
      reason === WITHHOLD_REASONS.cache && nameOf(path) !== '__pycache__' ? path : [],
    ),
    hasOwnCommits: missing ? missing.length > 0 : null,
  };
}

/** The task's work that exists nowhere else, as far as can be told without starting its sandbox. */
export async function findUnsavedWork(
  task: Pick<Task, 'workspace' | 'machine' | 'inventory' | 'files' | 'isWorking'>,
  copies: readonly Copy[] = task.workspace.copies,
): Promise<UnsavedWork> {
  const { workspace, machine, inventory } = task;
  const { sandbox } = machine;
  if (sandbox) await inventory.take(sandbox);
  const { isUsed, looseFiles } = inventory.read();
  const ofCopies = await workspace.folders.usingStore(() => Promise.all(copies.map(findUnsavedCopyWork)));
  // The inventory of a running sandbox holds only until its next command.
  if (sandbox && machine.sandbox === sandbox) inventory.forget();
  return {
    isUsed,
    looseFiles,
    isWorking: task.isWorking,
    hasUncollected: workspace.hasUncollected || copies.some(({ facts }) => facts.uncollectable !== undefined),
    unsavedOffers: task.files.listUnsaved(),
    copies: ofCopies,
  };
}

/** Throws `changes_would_be_lost`, with all that would be lost under this heading. */
export function checkNothingIsLost(operation: DestructiveOperation, work: UnsavedWork, heading: string): void {
  const items = listLosses(operation, work);
  if (items.length > 0) throw confirmationRequired([{ heading, items }]);
}
