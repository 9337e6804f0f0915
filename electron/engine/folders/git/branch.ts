import { Failure } from '../../../protocol/failure.ts';
import type { Copy } from '../copy.ts';
import type { Withholding } from '../host/withhold.ts';
import { isChanged } from '../reconcile.ts';
import { AgentsFiles } from './authorship.ts';
import {
  type Base,
  basesFor,
  branchToMove,
  type Choice,
  findBranch,
  label,
  linesFor,
  suggestedName,
} from './branch-choice.ts';
import { Conflict, editsInLedger, LEFT_OFF, named, type Taking } from './branch-files.ts';
import { checkFree, checkSpelling, freeName } from './branch-name.ts';
import type { Order } from './branch-work.ts';
import { type Part, writeBranch } from './branch-write.ts';
import { type Checkout, checkoutOf, findCheckouts, inCheckout, inFolder } from './checkout.ts';
import { type Line, linesOf } from './lines.ts';
import { entriesOf, existing, GITLINK, isReachable } from './objects.ts';
import { type Branch, branchOf, repositoriesOf } from './records.ts';
import { type Replayed, replay } from './replay.ts';
import { ScratchObjects } from './scratch.ts';
import { Settings } from './settings.ts';
import { allEarlierWork, digestOfWork, earlierWork, pendingWork } from './work.ts';

export interface BranchRequest extends Choice {
  /** The task's title, which can be empty. */
  title: string;
  /** The start of the latest request that the task has worked on, and its time. */
  latestRequest: { title: string; createdAt: number } | undefined;
}

export interface Taken {
  branch: string;
  commit: string;
  /** The name of the user's branch or commit that the branch is based on. */
  base: string;
  hasMoved: boolean;
  notes: string[];
}

/** A branch that has been built in temporary object stores. */
interface Built {
  sandboxBranch: Line;
  /** The part for the folder's own repository. The parts in `submodules` are ordered innermost first. */
  own: Part;
  submodules: Part[];
}

/** Builds a repository's part after those of its submodules, and adds them all to `parts`, innermost first. */
async function buildPart(
  context: Taking,
  checkout: Checkout,
  base: Base,
  { sandboxBranch, message, name }: { sandboxBranch?: Line; message: string; name: string | null },
  stack: AsyncDisposableStack,
  parts: Part[],
): Promise<Replayed> {
  const { copy, checkouts } = context;
  const scratch = stack.use(new ScratchObjects(checkout));
  const settings = await Settings.read(checkout.top);
  await new AgentsFiles(copy, checkout).checkUsersOwn([
    ...settings.files,
    settings.file('core.attributesfile', 'attributes'),
  ]);
  const record = repositoriesOf(copy).find(({ path }) => path === checkout.path);
  const own = sandboxBranch ?? linesOf(copy, record ?? { path: checkout.path, refs: null })[0];

  const submodules = new Map<string, Replayed>();
  const inner = own.isCheckedOut
    ? checkouts.filter(({ path }) => path && checkoutOf(checkouts, path) === checkout)
    : [];
  const entries = inner.length > 0 ? await entriesOf(checkout.top, base.commit, checkout.prefix) : null;
  for (const submodule of inner) {
    const path = inCheckout(checkout, submodule.path) as string;
    const { mode, id = '' } = entries?.get(path) ?? {};
    if (mode === GITLINK && (await existing(submodule.top, [id])).size > 0) {
      const recorded = { commit: id, branch: '' };
      submodules.set(path, await buildPart(context, submodule, recorded, { message, name }, stack, parts));
    } else {
      for (const each of checkouts.filter((other) => `${other.path}/`.startsWith(`${submodule.path}/`)))
        for (const file of editsInLedger(context, each).keys())
          context.leftOff.set(inFolder(each, file), LEFT_OFF.nested);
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
  const spec: Order = {
    base: base.commit,
    onto: label(base),
    sandboxBranch: own,
    given: record?.given,
    previous,
    submodules,
  };
  const replayed = await replay(context, scratch, settings, spec, message);
  parts.push({ scratch, base, current, previous, replayed });
  return replayed;
}

/** Builds the branch on the first base that the work does not conflict with. */
async function build(
  context: Taking,
  request: BranchRequest,
  sandboxBranch: Line,
  found: Branch | null,
  stack: AsyncDisposableStack,
): Promise<Built> {
  const root = context.checkouts[0] as Checkout;
  const previous = branchToMove(found, request, sandboxBranch);
  const { title, latestRequest } = request;
  const isNew = latestRequest && previous && latestRequest.createdAt > previous.takenAt;
  const message = !previous ? title : isNew ? latestRequest.title : 'Update after review';
  let conflict: Conflict | undefined;
  for (const base of await basesFor(context.copy, root, previous)) {
    const parts: Part[] = [];
    context.leftOff.clear();
    try {
      await buildPart(context, root, base, { sandboxBranch, message, name: previous?.name ?? null }, stack, parts);
      return { sandboxBranch, own: parts.pop() as Part, submodules: parts };
    } catch (error) {
      if (!(error instanceof Conflict)) throw error;
      conflict ??= error;
    }
  }
  throw conflict;
}

/** An existing branch counts as work even with nothing new, unless its base has been rewritten. */
function hasWork({ own: { replayed, base, previous } }: Built): boolean {
  return replayed.commit !== base.commit || (previous !== null && !replayed.isRebuilt);
}

function leftOffNotes({ leftOff }: Taking): string[] {
  const byReason = Map.groupBy(leftOff.keys(), (path) => leftOff.get(path));
  return [...byReason].map(([reason, paths]) => `These are not on the branch, because ${reason}: ${named(paths)}.`);
}

/** A submodule needs no branch if it is removed, or only moved to a commit that it already has. */
async function needsBranch({ scratch, replayed, previous }: Part): Promise<boolean> {
  return (
    !replayed.isRemoved && (previous !== null || (await existing(scratch.checkout.top, [replayed.commit])).size === 0)
  );
}

/**
 * Names and writes a built branch. `coversAllChanges` says that no change is waiting apart from the work that was
 * built.
 */
async function deliver(
  context: Taking,
  request: BranchRequest,
  { sandboxBranch, own, submodules }: Built,
  isAllThereIs: boolean,
): Promise<Taken> {
  const { copy, earlier, leftOff } = context;
  // The user has merged the branch and there is nothing new, so the branch stays where it is.
  if (own.replayed.commit === own.base.commit) own.replayed.commit = own.current;
  const needs = await Promise.all(submodules.map(needsBranch));
  const inner = submodules.filter((_, index) => needs[index]);
  const parts = [...inner, own];
  const without = parts.flatMap(({ scratch, current }) => (current ? [] : scratch.checkout));
  // A branch that the user has deleted is created again under its old name.
  const usual =
    (request.from === undefined && branchOf(copy, '')?.name) || suggestedName(copy, request.title, sandboxBranch);
  const name = own.previous?.name ?? request.name ?? (await freeName(without, usual));
  await checkFree(without, name);

  const isComplete = isAllThereIs && ![...leftOff.keys()].some((path) => isChanged(copy.ledger.get(path)));
  const changed = new Set([...submodules, own].flatMap(({ replayed }) => replayed.changed));
  await writeBranch(copy, name, parts, {
    source: sandboxBranch.isCheckedOut ? null : sandboxBranch.branch,
    work: isComplete ? digestOfWork(copy) : null,
    without: [...earlier.keys()].filter((path) => !changed.has(path)),
  });
  const { commit, isRebuilt } = own.replayed;
  const paths = inner.map(({ scratch }) => scratch.checkout.path);
  const notes = [
    ...(isRebuilt ? [`${label(own.base)} has been rewritten, so the branch was made again on top of it.`] : []),
    ...leftOffNotes(context),
    ...new Set(parts.flatMap(({ replayed }) => replayed.notes)),
    ...(paths.length > 0
      ? [`These submodules have a branch of the same name, which it points to: ${named(paths)}.`]
      : []),
  ];
  return { branch: name, commit, base: label(own.base), hasMoved: commit !== own.current, notes };
}

/**
 * Creates the task's branch, or moves it forward. It needs no sandbox. This is the only code that writes into a real
 * repository: it adds objects and sets one ref, and does the same in each submodule that the task has changed. No hook
 * runs, and neither the work tree nor the index changes.
 */
export async function takeBranch(copy: Copy, rules: Withholding, request: BranchRequest): Promise<Taken> {
  const { name: folder, path, readOnly } = copy.folder;
  if (readOnly)
    throw new Failure('folder_refused', `${folder} is connected read-only, so no branch can be made in it.`);
  const checkouts = await findCheckouts(path, rules);
  const [root] = checkouts;
  if (!root) throw new Failure('git_failed', `${folder} is not in a git repository. Apply the changes instead.`);
  if (request.name !== undefined) await checkSpelling(root, request.name);
  const found = (await findBranch(copy, root))?.branch ?? null;
  if (request.name !== undefined && request.name !== found?.name) await checkFree([root], request.name);
  const context: Taking = {
    copy,
    rules,
    checkouts,
    earlier: earlierWork(copy),
    allEarlier: allEarlierWork(copy),
    leftOff: new Map(),
  };
  await using stack = new AsyncDisposableStack();

  const [sandboxBranch, ...others] = linesFor(copy, request, found);
  const built = await build(context, request, sandboxBranch, found, stack);
  if (hasWork(built))
    return await deliver(context, request, built, sandboxBranch.isCheckedOut || pendingWork(copy).length === 0);
  if (others.length > 1) {
    const names = named(others.map(({ branch }) => branch));
    throw new Failure('usage', `The task has commits on several branches: ${names}. Choose one of them with --from.`);
  }
  const other = others[0] && (await build(context, request, others[0], found, stack));
  if (other && hasWork(other)) return await deliver(context, request, other, true);
  const nothing = `The task has no commits or changes to put on a branch that ${label(built.own.base)} does not have already.`;
  throw new Failure('git_failed', [nothing, ...leftOffNotes(context)].join(' '));
}
