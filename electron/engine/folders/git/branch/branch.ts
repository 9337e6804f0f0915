import { Failure } from '../../../../protocol/failure.ts';
import type { Copy } from '../../copy.ts';
import type { WithholdingRules } from '../../host/withholding/rules.ts';
import { isChanged } from '../../state/reconcile.ts';
import { type Checkout, findCheckoutFor, findCheckouts, toCheckoutPath, toFolderPath } from '../host/checkout.ts';
import { GitConfig } from '../host/config.ts';
import { findExistingObjects, GITLINK, isReachable, readTreeEntries } from '../host/objects.ts';
import { ScratchObjects } from '../host/scratch.ts';
import { AgentWrittenFiles } from '../work/agent-files.ts';
import { digestWork, listAllEarlierWork, listEarlierWork, listPendingWork } from '../work/earlier-work.ts';
import { type DeliveredBranch, getDeliveredBranch, listRepositories } from '../work/records.ts';
import { listSandboxBranches, type SandboxBranch } from '../work/sandbox-branches.ts';
import {
  type BranchBase,
  type BranchChoice,
  chooseSandboxBranches,
  describeBase,
  findBranch,
  findBranchToMove,
  listCandidateBases,
  suggestBranchName,
} from './choice.ts';
import type { BranchSpec } from './contents.ts';
import { BranchConflictError, type BranchContext, editsInLedger, formatNames, LEFT_OFF } from './files.ts';
import { checkBranchName, checkBranchNameFree, findFreeBranchName } from './name.ts';
import { type ReplayResult, replayCommits } from './replay.ts';
import { type BranchPart, writeBranch } from './write.ts';

export interface BranchRequest extends BranchChoice {
  /** The task's title, which can be empty. */
  title: string;
  /** The start of the latest request that the task has worked on, and its time. */
  latestRequest: { title: string; createdAt: number } | undefined;
}

export interface TakenBranch {
  branch: string;
  commit: string;
  /** The name of the user's branch or commit that the branch is based on. */
  base: string;
  hasMoved: boolean;
  notes: string[];
}

/** A branch that has been built in temporary object stores. */
interface BuiltBranch {
  sandboxBranch: SandboxBranch;
  /** The part for the folder's own repository. The parts in `submodules` are ordered innermost first. */
  own: BranchPart;
  submodules: BranchPart[];
}

/** Builds a repository's part after those of its submodules, and adds them all to `parts`, innermost first. */
async function buildPart(
  context: BranchContext,
  checkout: Checkout,
  base: BranchBase,
  { sandboxBranch, message, name }: { sandboxBranch?: SandboxBranch; message: string; name: string | null },
  stack: AsyncDisposableStack,
  parts: BranchPart[],
): Promise<ReplayResult> {
  const { copy, checkouts } = context;
  const scratch = stack.use(new ScratchObjects(checkout));
  const settings = await GitConfig.read(checkout.top);
  await new AgentWrittenFiles(copy, checkout).checkNotWrittenByAgent([
    ...settings.files,
    settings.file('core.attributesfile', 'attributes'),
  ]);
  const record = listRepositories(copy).find(({ path }) => path === checkout.path);
  const own = sandboxBranch ?? listSandboxBranches(copy, record ?? { path: checkout.path, refs: null })[0];

  const submodules = new Map<string, ReplayResult>();
  const inner = own.isCheckedOut
    ? checkouts.filter(({ path }) => path && findCheckoutFor(checkouts, path) === checkout)
    : [];
  const entries = inner.length > 0 ? await readTreeEntries(checkout.top, base.commit, checkout.prefix) : null;
  for (const submodule of inner) {
    const path = toCheckoutPath(checkout, submodule.path) as string;
    const { mode, id = '' } = entries?.get(path) ?? {};
    if (mode === GITLINK && (await findExistingObjects(submodule.top, [id])).size > 0) {
      const recorded = { commit: id, branch: '' };
      submodules.set(path, await buildPart(context, submodule, recorded, { message, name }, stack, parts));
    } else {
      for (const each of checkouts.filter((other) => `${other.path}/`.startsWith(`${submodule.path}/`)))
        for (const file of editsInLedger(context, each).keys())
          context.leftOff.set(toFolderPath(each, file), LEFT_OFF.nested);
    }
  }

  const found = await findBranch(copy, checkout);
  const { branch, current = '' } = found?.branch.name === name ? found : {};
  let previous = branch ?? null;
  if (previous && current !== previous.commit) {
    if (!(await isReachable(checkout.top, current, [base.commit]))) {
      throw new Failure(
        'git_failed',
        `The branch ${name} has been changed since the task made it, and is never moved over someone else's commits. ` +
          'Take the work under another name.',
      );
    }
    previous = { ...previous, commit: current };
  }
  const spec: BranchSpec = {
    base: base.commit,
    onto: describeBase(base),
    sandboxBranch: own,
    mirrored: record?.given,
    previous,
    submodules,
  };
  const replayed = await replayCommits(context, scratch, settings, spec, message);
  parts.push({ scratch, base, current, previous, replayed });
  return replayed;
}

/** Builds the branch on the first base that the work does not conflict with. */
async function buildBranch(
  context: BranchContext,
  request: BranchRequest,
  sandboxBranch: SandboxBranch,
  found: DeliveredBranch | null,
  stack: AsyncDisposableStack,
): Promise<BuiltBranch> {
  const root = context.checkouts[0] as Checkout;
  const previous = findBranchToMove(found, request, sandboxBranch);
  const { title, latestRequest } = request;
  const isNew = latestRequest && previous && latestRequest.createdAt > previous.takenAt;
  const message = !previous ? title : isNew ? latestRequest.title : 'Update after review';
  let conflict: BranchConflictError | undefined;
  for (const base of await listCandidateBases(context.copy, root, previous)) {
    const parts: BranchPart[] = [];
    context.leftOff.clear();
    try {
      await buildPart(context, root, base, { sandboxBranch, message, name: previous?.name ?? null }, stack, parts);
      return { sandboxBranch, own: parts.pop() as BranchPart, submodules: parts };
    } catch (error) {
      if (!(error instanceof BranchConflictError)) throw error;
      conflict ??= error;
    }
  }
  throw conflict;
}

/** An existing branch counts as work even with nothing new, unless its base has been rewritten. */
function hasWork({ own: { replayed, base, previous } }: BuiltBranch): boolean {
  return replayed.commit !== base.commit || (previous !== null && !replayed.isRebuilt);
}

function leftOffNotes({ leftOff }: BranchContext): string[] {
  const byReason = Map.groupBy(leftOff.keys(), (path) => leftOff.get(path));
  return [...byReason].map(
    ([reason, paths]) => `These are not on the branch, because ${reason}: ${formatNames(paths)}.`,
  );
}

/** A submodule needs no branch if it is removed, or only moved to a commit that it already has. */
async function needsBranch({ scratch, replayed, previous }: BranchPart): Promise<boolean> {
  return (
    !replayed.isRemoved &&
    (previous !== null || (await findExistingObjects(scratch.checkout.top, [replayed.commit])).size === 0)
  );
}

/**
 * Names and writes a built branch. `coversAllChanges` says that no change is waiting apart from the work that was
 * built.
 */
async function deliverBranch(
  context: BranchContext,
  request: BranchRequest,
  { sandboxBranch, own, submodules }: BuiltBranch,
  coversAllChanges: boolean,
): Promise<TakenBranch> {
  const { copy, earlier, leftOff } = context;
  // The user has merged the branch and there is nothing new, so the branch stays where it is.
  if (own.replayed.commit === own.base.commit) own.replayed.commit = own.current;
  const needs = await Promise.all(submodules.map(needsBranch));
  const inner = submodules.filter((_, index) => needs[index]);
  const parts = [...inner, own];
  const lackingBranch = parts.flatMap(({ scratch, current }) => (current ? [] : scratch.checkout));
  // A branch that the user has deleted is created again under its old name.
  const defaultName =
    (request.from === undefined && getDeliveredBranch(copy, '')?.name) ||
    suggestBranchName(copy, request.title, sandboxBranch);
  const name = own.previous?.name ?? request.name ?? (await findFreeBranchName(lackingBranch, defaultName));
  await checkBranchNameFree(lackingBranch, name);

  const isComplete = coversAllChanges && ![...leftOff.keys()].some((path) => isChanged(copy.ledger.get(path)));
  const changed = new Set([...submodules, own].flatMap(({ replayed }) => replayed.changed));
  await writeBranch(copy, name, parts, {
    source: sandboxBranch.isCheckedOut ? null : sandboxBranch.branch,
    work: isComplete ? digestWork(copy) : null,
    without: [...earlier.keys()].filter((path) => !changed.has(path)),
  });
  const { commit, isRebuilt } = own.replayed;
  const paths = inner.map(({ scratch }) => scratch.checkout.path);
  const notes = [
    ...(isRebuilt ? [`${describeBase(own.base)} has been rewritten, so the branch was made again on top of it.`] : []),
    ...leftOffNotes(context),
    ...new Set(parts.flatMap(({ replayed }) => replayed.notes)),
    ...(paths.length > 0
      ? [`These submodules have a branch of the same name, which it points to: ${formatNames(paths)}.`]
      : []),
  ];
  return { branch: name, commit, base: describeBase(own.base), hasMoved: commit !== own.current, notes };
}

/**
 * Creates the task's branch, or moves it forward. It needs no sandbox. This is the only code that writes into a real
 * repository: it adds objects and sets one ref, and does the same in each submodule that the task has changed. No hook
 * runs, and neither the work tree nor the index changes.
 */
export async function takeBranch(copy: Copy, rules: WithholdingRules, request: BranchRequest): Promise<TakenBranch> {
  const { name: folder, path, readOnly } = copy.folder;
  if (readOnly)
    throw new Failure('folder_refused', `${folder} is connected read-only, so no branch can be made in it.`);
  const checkouts = await findCheckouts(path, rules);
  const [root] = checkouts;
  if (!root) throw new Failure('git_failed', `${folder} is not in a git repository. Apply the changes instead.`);
  if (request.name !== undefined) await checkBranchName(root, request.name);
  const found = (await findBranch(copy, root))?.branch ?? null;
  if (request.name !== undefined && request.name !== found?.name) await checkBranchNameFree([root], request.name);
  const context: BranchContext = {
    copy,
    rules,
    checkouts,
    earlier: listEarlierWork(copy),
    allEarlier: listAllEarlierWork(copy),
    leftOff: new Map(),
  };
  await using stack = new AsyncDisposableStack();

  const [sandboxBranch, ...others] = chooseSandboxBranches(copy, request, found);
  const built = await buildBranch(context, request, sandboxBranch, found, stack);
  if (hasWork(built))
    return await deliverBranch(
      context,
      request,
      built,
      sandboxBranch.isCheckedOut || listPendingWork(copy).length === 0,
    );
  if (others.length > 1) {
    const names = formatNames(others.map(({ branch }) => branch));
    throw new Failure('usage', `The task has commits on several branches: ${names}. Choose one of them with --from.`);
  }
  const other = others[0] && (await buildBranch(context, request, others[0], found, stack));
  if (other && hasWork(other)) return await deliverBranch(context, request, other, true);
  const nothing = `The task has no commits or changes to put on a branch that ${describeBase(built.own.base)} does not have already.`;
  throw new Failure('git_failed', [nothing, ...leftOffNotes(context)].join(' '));
}
