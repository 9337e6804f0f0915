import { unconfirmed } from '../../../protocol/upkeep.ts';
import type { Copy } from '../../folders/copy.ts';
import { damagedChanges, isInSandbox } from '../../folders/damage.ts';
import { isOnSomeRef } from '../../folders/git/objects.ts';
import { branchOf } from '../../folders/git/records.ts';
import { hasUndeliveredCommits } from '../../folders/git/summary.ts';
import { isDelivered } from '../../folders/git/work.ts';
import { WHY } from '../../folders/host/withhold.ts';
import { nameOf } from '../../folders/names.ts';
import { listItems } from '../../folders/review.ts';
import { forgetInventory, inventoryOf, missingOnHost, takeInventory } from '../machine/inventory.ts';
import { type UnsavedCopyWork, type UnsavedWork, listLosses, type DestructiveOperation } from './losses.ts';
import type { Task } from '../task.ts';

async function holdingsOfCopy(copy: Copy): Promise<UnsavedCopyWork> {
  const { git, ownCommits, left = [] } = copy.facts;
  const missing = git ? ownCommits && (await missingOnHost(copy, ownCommits)) : [];
  const branch = branchOf(copy, '');
  const hasBranch = branch !== null && (await isOnSomeRef(copy.folder.path, branch.commit));
  return {
    name: copy.folder.name,
    changes: hasBranch && isDelivered(copy) ? 0 : listItems([copy]).length,
    hasUndeliveredCommits: hasUndeliveredCommits(copy, hasBranch),
    damaged: (await damagedChanges(copy)).filter(isInSandbox).map(({ path }) => path),
    left: left
      .filter(({ path, reason }) => reason !== WHY.cache && !copy.ledger.get(path).pulled)
      .map(({ path }) => path),
    caches: left.flatMap(({ path, reason }) => (reason === WHY.cache && nameOf(path) !== '__pycache__' ? path : [])),
    hasOwnCommits: missing ? missing.length > 0 : null,
  };
}

/** What a task has in these copies and around them, as far as can be told without starting its sandbox. */
export async function holdingsOf(task: Task, copies: readonly Copy[] = task.workspace.copies): Promise<UnsavedWork> {
  const { workspace, machine } = task;
  const { sandbox } = machine;
  if (sandbox) await takeInventory(workspace, sandbox);
  const inventory = inventoryOf(workspace.folders.stores.db, task.id);
  const ofCopies = await workspace.folders.usingStore(() => Promise.all(copies.map(holdingsOfCopy)));
  // What was found holds only until the next command, and a crash would leave it standing.
  if (sandbox && machine.sandbox === sandbox) forgetInventory(workspace);
  return {
    ...inventory,
    isWorking: ['running', 'waiting'].includes(task.view().state),
    hasUncollected: workspace.hasUncollected || copies.some(({ facts }) => facts.uncollectable !== undefined),
    unsavedOffers: task.handovers.unsaved(),
    copies: ofCopies,
  };
}

/** Throws `changes_would_be_lost`, with all that would be lost under this heading. */
export function checkNothingIsLost(operation: DestructiveOperation, holdings: UnsavedWork, heading: string): void {
  const items = listLosses(operation, holdings);
  if (items.length > 0) throw unconfirmed([{ heading, items }]);
}
