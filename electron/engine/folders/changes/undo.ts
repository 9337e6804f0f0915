import type { AppliedFile, ApplyArguments, ApplyRecord, ApplyResult } from '../../../protocol/changes.ts';
import type { Copy } from '../copy.ts';
import { ancestorsOf } from '../state/paths.ts';
import { changeKind, isLeaf, sameContent } from '../state/version.ts';
import { invertSteps } from '../writer/inverse.ts';
import { Journal, type NumberedStep } from '../writer/journal.ts';
import { pathKey, type Step } from '../writer/plan.ts';
import type { WriteFailures } from '../writer/run.ts';
import { writeSteps } from '../writer/write.ts';
import { foldIntoChanges, type PathChange } from './fold.ts';
import { toChangeName } from './review.ts';

/** One change in an apply's history. `steps` are all the steps that it took, and the last of them is at `path`. */
interface AppliedChange extends PathChange {
  copy: Copy;
  from?: string;
  kind: AppliedFile['kind'];
  steps: Step[];
}

/** A step names the path that its file was moved from. That was a rename only if nothing else happened at either end. */
function findAppliedRenames(paths: readonly AppliedChange[]): Map<string, AppliedChange> {
  const deleted = new Map(paths.filter(({ kind }) => kind === 'deleted').map((change) => [change.path, change]));
  const renames = new Map<string, AppliedChange>();
  for (const { path, kind, after, steps } of paths) {
    const source = deleted.get(steps[0]?.details.from ?? '');
    if (kind === 'added' && source && isLeaf(after) && sameContent(source.before, after)) renames.set(path, source);
  }
  return renames;
}

/** Groups steps into the changes that the review listed. */
function groupIntoChanges(steps: readonly Step[]): AppliedChange[] {
  const chosen = steps.filter((step) => !step.implied);
  return [...Map.groupBy(chosen, ({ copy }) => copy)].flatMap(([copy, ofCopy]) => {
    const paths = [...Map.groupBy(ofCopy, ({ path }) => path)].map(([path, own]): AppliedChange => {
      const before = own.find((step) => step.before)?.before ?? null;
      const after = own.find((step) => step.after)?.after ?? null;
      return { copy, path, before, after, kind: changeKind(before, after), steps: own };
    });
    return foldIntoChanges(paths, findAppliedRenames).map(
      ({ change, source }): AppliedChange =>
        source
          ? {
              ...change,
              kind: 'renamed',
              from: source.path,
              before: source.before,
              steps: [...source.steps, ...change.steps],
            }
          : change,
    );
  });
}

/** Counts the changes that an undo of this apply would take back. */
export function countUndoable(copies: readonly Copy[], apply: Journal): number {
  return groupIntoChanges(apply.steps(copies, 'written')).length;
}

/** What an apply wrote, and how much of that has been undone. */
export function describeApply(copies: readonly Copy[], apply: Journal): ApplyRecord {
  const undone = apply.steps(copies, 'undone');
  const isUndone = new Set<Step>(undone);
  const files = groupIntoChanges([...apply.steps(copies, 'written'), ...undone]).map(
    ({ copy, path, from, kind, steps }) => ({
      name: toChangeName(copies, copy, path),
      kind,
      ...(from !== undefined && { from: toChangeName(copies, copy, from) }),
      undone: steps.every((step) => isUndone.has(step)),
    }),
  );
  const count = files.filter((file) => file.undone).length;
  const state = count === 0 ? 'applied' : count === files.length ? 'undone' : 'partly undone';
  return { number: apply.number ?? 0, createdAt: apply.createdAt, state, files };
}

export function toUndoArguments(copies: readonly Copy[], apply: Journal): ApplyArguments {
  const changes = groupIntoChanges(apply.steps(copies, 'written')).map(
    ({ copy, path, from, before, after }): ApplyArguments['changes'][number] => ({
      name: toChangeName(copies, copy, from ?? path),
      ...(from === undefined
        ? { kind: changeKind(after, before) }
        : { kind: 'renamed', from: toChangeName(copies, copy, path) }),
      base: after,
      next: before,
    }),
  );
  return { changes };
}

/**
 * Returns a function that gives, for a change of this apply, the number of the newest later apply that has to be undone
 * first, or 0 when there is none.
 */
function createBlockerLookup(task: string, copies: readonly Copy[], apply: Journal): (line: AppliedChange) => number {
  const db = copies[0]?.stores.db;
  // These map a `pathKey` to a later apply that wrote the path, whose undo needs a folder there, or whose undo puts a
  // file there.
  const [written, folders, leaves] = [new Map<string, number>(), new Map<string, number>(), new Map<string, number>()];
  for (const later of db ? Journal.listApplies(db, task).toReversed() : []) {
    const number = later.number ?? 0;
    for (const { copy, path, before } of later.id > apply.id ? later.steps(copies, 'written') : []) {
      written.set(pathKey(copy, path), number);
      if (isLeaf(before)) leaves.set(pathKey(copy, path), number);
      if (before !== null) for (const parent of ancestorsOf(path)) folders.set(pathKey(copy, parent), number);
    }
  }
  return ({ steps }) =>
    Math.max(
      0,
      ...steps.flatMap(({ copy, path, before }) => {
        const left = steps.find((step) => step.path === path && step.after !== null)?.after ?? null;
        const key = pathKey(copy, path);
        // If a later apply has changed the path back, the writer would count it as undone instead of holding it.
        const changedAgain = written.has(key) && copy.ledger.get(path).host !== left ? written.get(key) : 0;
        const above = before === null ? [] : ancestorsOf(path).map((parent) => leaves.get(pathKey(copy, parent)));
        return [changedAgain, isLeaf(before) ? folders.get(key) : 0, ...above].map((number) => number ?? 0);
      }),
    );
}

/**
 * Finds the steps for folders that have since been put to other use. Such folders stay, without a failure or a retry.
 */
function findReusedFolders(
  steps: readonly NumberedStep[],
  held: readonly AppliedChange[],
  failures: WriteFailures,
): NumberedStep[] {
  const wanted = new Set(
    held
      .flatMap((line) => line.steps)
      .flatMap(({ copy, path }) => [...ancestorsOf(path), path].map((at) => pathKey(copy, at))),
  );
  return steps.filter(
    ({ copy, path }) => !wanted.has(pathKey(copy, path)) && failures.get(pathKey(copy, path))?.kind !== 'temporary',
  );
}

/**
 * Undoes as much of an apply as it can. Changes that are held stay part of the apply, and the next undo tries them
 * again.
 */
export async function undoApply(task: string, copies: readonly Copy[], apply: Journal): Promise<ApplyResult> {
  const steps = apply.steps(copies, 'written');
  const [lines, findBlocker] = [groupIntoChanges(steps), createBlockerLookup(task, copies, apply)];
  const blockers = new Map(lines.map((line) => [line, findBlocker(line)]));
  const waiting = new Set(lines.flatMap((line) => (blockers.get(line) ? line.steps : [])));
  // The folders above the waiting changes wait too, since undoing them would also get in the later apply's way.
  const above = new Set([...waiting].flatMap(({ copy, path }) => ancestorsOf(path).map((at) => pathKey(copy, at))));
  const own = new Set(lines.flatMap((line) => line.steps));
  const ready = steps.filter((step) =>
    own.has(step) ? !waiting.has(step) : !above.has(pathKey(step.copy, step.path)),
  );
  const failures = await writeSteps(task, invertSteps(ready), apply.id);

  const result: ApplyResult = { applied: [], held: [] };
  const held: AppliedChange[] = [];
  for (const line of lines) {
    const path = toChangeName(copies, line.copy, line.path);
    const blocker = blockers.get(line);
    const reason = blocker
      ? `Apply ${blocker} changed it again. Undo that one first.`
      : line.steps.map((step) => failures.get(pathKey(step.copy, step.path))?.reason).find(Boolean);
    if (reason) held.push(line);
    if (reason) result.held.push({ path, reason });
    else result.applied.push(path);
  }
  // If the write was interrupted, only recovery can tell which steps are left.
  const isOver = copies.every(({ stores }) => Journal.listUnfinished(stores.db, task).length === 0);
  if (isOver) apply.markUndone(findReusedFolders(apply.steps(copies, 'written'), held, failures));
  return result;
}
