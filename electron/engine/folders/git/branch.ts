import { createReadStream } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import type { Copy } from '../copy.ts';
import type { Withholding } from '../host/withhold.ts';
import { nameOf } from '../names.ts';
import { isChanged } from '../reconcile.ts';
import { checkUsersOwn } from './authorship.ts';
import { Conflict, editsInLedger, LEFT_OFF, named, type Taking } from './branch-files.ts';
import { checkFree, checkSpelling, freeName, isInUse, nameFor } from './branch-name.ts';
import { type Checkout, checkoutOf, findCheckouts, inCheckout, inFolder } from './checkout.ts';
import { askGit, git, gitStream } from './host.ts';
import { keyOf, type Line, linesOf } from './lines.ts';
import { entriesOf, existing, GITLINK, isReachable, listObjects } from './objects.ts';
import { type Branch, branchOf, intendBranch, repositoriesOf, saveBranch } from './records.ts';
import { type Replayed, replay } from './replay.ts';
import { ScratchObjects } from './scratch.ts';
import { Settings } from './settings.ts';
import { digestOfWork, earlierWork, pendingWork } from './work.ts';

export interface BranchRequest {
  /** Without it, the task's branch moves forward, or a new one is named for the work. */
  name?: string;
  /** A branch in the sandbox. Without it, what is checked out there is taken, with the changes. */
  from?: string;
  /** The task's title, and the start of its latest request. Either can be empty. */
  title: string;
  latestRequest: string;
}

export interface Taken {
  branch: string;
  commit: string;
  /** The user's branch or commit that it rests on. */
  base: string;
  hasMoved: boolean;
  notes: string[];
}

/** A commit of the user's, and the branch that has it. That is empty for a detached HEAD. */
interface Base {
  commit: string;
  branch: string;
}

/** One repository's part of a branch that is ready to be written. */
interface Part {
  scratch: ScratchObjects;
  base: Base;
  /** Where its branch is now. */
  current: string;
  previous: Branch | null;
  replayed: Replayed;
}

function label({ branch, commit }: Base): string {
  return branch || commit.slice(0, 8);
}

function commitOf({ top }: Checkout, branch: string): Promise<string | null> {
  return askGit(top, 'rev-parse', '-q', '--verify', `refs/heads/${branch}^{commit}`);
}

/** The task's branch in a repository, unless the user has deleted it. */
export async function findBranch(copy: Copy, checkout: Checkout): Promise<{ branch: Branch; current: string } | null> {
  const intended = branchOf(copy, checkout.path, 'intended');
  if (intended && (await commitOf(checkout, intended.name)) === intended.commit)
    saveBranch(copy, checkout.path, intended);
  const branch = branchOf(copy, checkout.path);
  const current = branch && (await commitOf(checkout, branch.name));
  return current ? { branch, current } : null;
}

/** Where the work is to go, best first: the branch that it began on as that is now, and else the user's HEAD. */
async function basesFor(copy: Copy, checkout: Checkout, previous: Branch | null): Promise<Base[]> {
  const head = { commit: checkout.commit, branch: checkout.branch };
  const began = previous
    ? { commit: previous.base, branch: previous.baseBranch }
    : (copy.facts.base ?? copy.facts.git ?? head);
  const isOnOwn = head.branch !== '' && head.branch === branchOf(copy, '')?.name;
  const tip = began.branch && (await commitOf(checkout, began.branch));
  const isThere = (await existing(checkout.top, [began.commit].filter(Boolean))).size > 0;
  let first = head;
  if (tip) first = { commit: tip, branch: began.branch };
  else if (isThere && (isOnOwn || (!began.branch && !(await isReachable(checkout.top, began.commit, [head.commit])))))
    first = { commit: began.commit, branch: '' };
  return previous || isOnOwn || first.commit === head.commit ? [first] : [first, head];
}

/** Builds a repository's part, after those of its submodules. All are added to `parts`, innermost first. */
async function buildPart(
  taking: Taking,
  checkout: Checkout,
  base: Base,
  { line, message, name }: { line?: Line; message: string; name: string | null },
  stack: AsyncDisposableStack,
  parts: Part[],
): Promise<Replayed> {
  const { copy, checkouts } = taking;
  const scratch = stack.use(new ScratchObjects(checkout));
  const settings = await Settings.read(checkout.top);
  await checkUsersOwn(copy, checkout, settings, [
    ...settings.files,
    settings.file('core.attributesfile', 'attributes'),
  ]);
  const record = repositoriesOf(copy).find(({ path }) => path === checkout.path);
  const own = line ?? linesOf(copy, record ?? { path: checkout.path, refs: null })[0];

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
      submodules.set(path, await buildPart(taking, submodule, recorded, { message, name }, stack, parts));
    } else {
      for (const each of checkouts.filter((other) => `${other.path}/`.startsWith(`${submodule.path}/`)))
        for (const file of editsInLedger(taking, each).keys())
          taking.leftOff.set(inFolder(each, file), LEFT_OFF.nested);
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
  const order = {
    base: base.commit,
    onto: label(base),
    line: own,
    given: record?.given,
    previous,
    message,
    submodules,
  };
  const replayed = await replay(taking, scratch, settings, order);
  parts.push({ scratch, base, current, previous, replayed });
  return replayed;
}

/** Checks the new objects apart from the real repository, and returns what then adds them to it. */
async function checkObjects({ scratch, replayed }: Part): Promise<() => Promise<unknown>> {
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

/** The lines to try, best first. */
function linesFor(copy: Copy, { name, from }: BranchRequest, previous: Branch | null): Line[] {
  const [head, ...others] = linesOf(copy, repositoriesOf(copy)[0] ?? { path: '', refs: null });
  if (from !== undefined) {
    const line = [head, ...others].find(({ branch }) => branch === from);
    const choices = others.length > 0 ? ` These have: ${named(others.map(({ branch }) => branch))}.` : '';
    if (!line) throw new Failure('not_found', `The sandbox has no branch "${from}" with commits of its own.${choices}`);
    return [line];
  }
  const meant = others.find(
    ({ branch }) => branch === (name ?? previous?.source) || (name === previous?.name && branch === previous?.source),
  );
  return meant ? [meant] : [head, ...others];
}

/** The name that a new branch gets, if it is free. */
export function suggestedName(copy: Copy, title: string, line: Line): string {
  const first = nameOf(pendingWork(copy)[0]?.path ?? [...earlierWork(copy).keys()][0] ?? '');
  const subject = line.commits[0]?.message.split('\n', 1)[0];
  return nameFor((line.isCheckedOut ? title : line.branch) || subject || (first && `change ${first}`));
}

function notesOf({ leftOff }: Taking, parts: readonly Part[]): string[] {
  const byReason = Map.groupBy(leftOff.keys(), (path) => leftOff.get(path));
  const root = parts.at(-1) as Part;
  return [
    ...(root.replayed.isRebuilt
      ? [`${label(root.base)} has been rewritten, so the branch was made again on top of it.`]
      : []),
    ...[...byReason].map(([reason, paths]) => `These are not on the branch, because ${reason}: ${named(paths)}.`),
    ...new Set(parts.flatMap(({ replayed }) => replayed.notes)),
  ];
}

/** Builds the branch on the first base that the work goes onto. */
async function build(
  taking: Taking,
  request: BranchRequest,
  line: Line,
  previous: Branch | null,
  stack: AsyncDisposableStack,
): Promise<Part[]> {
  const root = taking.checkouts[0] as Checkout;
  const message = (previous && request.latestRequest) || request.title;
  let conflict: Conflict | undefined;
  for (const base of await basesFor(taking.copy, root, previous)) {
    const parts: Part[] = [];
    taking.leftOff.clear();
    try {
      await buildPart(taking, root, base, { line, message, name: previous?.name ?? null }, stack, parts);
      return parts;
    } catch (error) {
      if (!(error instanceof Conflict)) throw error;
      conflict ??= error;
    }
  }
  throw conflict;
}

/** Writes the parts that have something new, submodules first, once nothing is in the way of any. */
async function write(
  copy: Copy,
  name: string,
  parts: readonly Part[],
  facts: Pick<Branch, 'source' | 'work'>,
): Promise<void> {
  const moving = parts.filter(({ replayed, current }) => replayed.commit !== current);
  for (const { scratch } of moving) {
    if (!(await isInUse(scratch.checkout, name))) continue;
    throw new Failure(
      'git_failed',
      `The branch ${name} is checked out, and is never moved under your feet. Switch to another branch, then take it again.`,
    );
  }
  const additions = await Promise.all(moving.map(checkObjects));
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
    intendBranch(copy, path, branch);
    // Git moves it only from where it was seen.
    if (commit !== current)
      await git(top, ['update-ref', '-m', 'guesthouse: branch', `refs/heads/${name}`, commit, current]);
    saveBranch(copy, path, branch);
  }
}

/** The task's branch, if this request is to move it and not to make another. */
function branchToMove(found: Branch | undefined, { name, from }: BranchRequest, line: Line): Branch | null {
  if (!found || (name !== undefined && name !== found.name)) return null;
  const source = line.isCheckedOut ? null : line.branch;
  const isOtherWork =
    from !== undefined && source !== found.source && !line.commits.some((each) => found.keys.includes(keyOf(each)));
  return isOtherWork ? null : found;
}

/**
 * Makes the task's branch, or moves it forward. It needs no sandbox. This is the only write into a real repository: new
 * objects and one ref, and the same in each submodule that the task has changed. No hook runs, and no file or index changes.
 */
export async function takeBranch(copy: Copy, rules: Withholding, request: BranchRequest): Promise<Taken> {
  const { name: folder, path, readOnly } = copy.folder;
  if (readOnly)
    throw new Failure('folder_refused', `${folder} is connected read-only, so no branch can be made in it.`);
  const checkouts = await findCheckouts(path, rules);
  const [root] = checkouts;
  if (!root) throw new Failure('git_failed', `${folder} is not in a git repository. Apply the changes instead.`);
  if (request.name !== undefined) await checkSpelling(root, request.name);
  const found = (await findBranch(copy, root))?.branch;
  if (request.name !== undefined && request.name !== found?.name) await checkFree([root], request.name);
  const taking: Taking = { copy, rules, checkouts, earlier: earlierWork(copy), leftOff: new Map() };
  await using stack = new AsyncDisposableStack();

  const lines = linesFor(copy, request, found ?? null);
  for (const [index, line] of lines.entries()) {
    if (index > 0 && lines.length > 2) {
      const names = named(lines.slice(1).map(({ branch }) => branch));
      throw new Failure('usage', `The task has commits on several branches: ${names}. Choose one of them with --from.`);
    }
    const previous = branchToMove(found, request, line);
    const all = await build(taking, request, line, previous, stack);
    const own = all.at(-1) as Part;
    const notes = notesOf(taking, all);
    const isBase = own.replayed.commit === own.base.commit;
    if (isBase && (!previous || own.replayed.isRebuilt)) {
      if (index < lines.length - 1) continue;
      const nothing = `The task has no commits or changes to put on a branch that ${label(own.base)} does not have already.`;
      throw new Failure('git_failed', [nothing, ...notes.slice(Number(own.replayed.isRebuilt))].join(' '));
    }
    // The user has merged the branch, and there is nothing new.
    if (isBase) own.replayed.commit = own.current;

    const parts: Part[] = [];
    for (const part of all) {
      const { scratch, replayed, previous: before } = part;
      // A submodule that is only put on another of its commits needs no branch.
      if (part === own || before || (await existing(scratch.checkout.top, [replayed.commit])).size === 0)
        parts.push(part);
    }
    const fresh = parts.flatMap(({ scratch, current }) => (current ? [] : scratch.checkout));
    const deleted = request.from === undefined && !found ? branchOf(copy, '')?.name : undefined;
    const name =
      previous?.name ?? request.name ?? (await freeName(fresh, deleted ?? suggestedName(copy, request.title, line)));
    await checkFree(fresh, name);
    const isAll =
      (line.isCheckedOut || index > 0 || pendingWork(copy).length === 0) &&
      ![...taking.leftOff.keys()].some((each) => isChanged(copy.ledger.get(each)));
    await write(copy, name, parts, {
      source: line.isCheckedOut ? null : line.branch,
      work: isAll ? digestOfWork(copy) : null,
    });
    const inner = parts.flatMap(({ scratch }) => scratch.checkout.path || []);
    if (inner.length > 0)
      notes.push(`These submodules have a branch of the same name, which it points to: ${named(inner)}.`);
    const { commit } = own.replayed;
    return { branch: name, commit, base: label(own.base), hasMoved: commit !== own.current, notes };
  }
  throw new Error('There is always a line.');
}
