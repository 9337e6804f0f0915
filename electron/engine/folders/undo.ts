import type { AppliedFile, Apply, ApplyArguments, ApplyResult } from '../../protocol/changes.ts';
import type { Copy } from './copy.ts';
import { ancestorsOf } from './names.ts';
import { nameIn } from './review.ts';
import { isLeaf, sameContent } from './version.ts';
import { inverseOf } from './writer/inverse.ts';
import { Journal, type NumberedStep } from './writer/journal.ts';
import { keyOf, type Step } from './writer/plan.ts';
import { CHANGED } from './writer/trouble.ts';
import { type Troubles, write } from './writer/write.ts';

/** One line of an apply's history. `steps` are all that it took, the last being the one at its own path. */
interface Line {
  copy: Copy;
  path: string;
  from?: string;
  kind: AppliedFile['kind'];
  steps: Step[];
}

/** One line for each change that a person would count, as the review did: a move is one, and so is a folder with its contents. */
function linesOf(steps: readonly Step[]): Line[] {
  const parents = new Set(steps.flatMap(({ copy, path }) => ancestorsOf(path).map((parent) => keyOf(copy, parent))));
  const byPath = Map.groupBy(
    steps.filter((step) => !step.implied),
    ({ copy, path }) => keyOf(copy, path),
  );
  const lines = new Map<string, Line>();
  for (const [key, own] of byPath) {
    const { copy, path } = own[0] as Step;
    const [before, after] = [
      own.find((step) => step.before)?.before ?? null,
      own.find((step) => step.after)?.after ?? null,
    ];
    if (parents.has(key) && !isLeaf(before) && !isLeaf(after)) continue;
    lines.set(key, {
      copy,
      path,
      kind: before === null ? 'added' : after === null ? 'deleted' : 'modified',
      steps: own,
    });
  }
  for (const line of lines.values()) {
    const [{ details, after }] = line.steps as [Step];
    const key = keyOf(line.copy, details.from ?? '');
    const source = lines.get(key);
    if (line.kind !== 'added' || source?.kind !== 'deleted' || !isLeaf(after)) continue;
    if (!sameContent(source.steps[0]?.before ?? null, after)) continue;
    Object.assign(line, { kind: 'renamed', from: source.path, steps: [...source.steps, ...line.steps] });
    lines.delete(key);
  }
  return [...lines.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** How many changes an undo of this apply would take back. */
export function countUndoable(copies: readonly Copy[], apply: Journal): number {
  return linesOf(apply.steps(copies, 'written')).length;
}

/** What an apply wrote, and how much of that has been undone. */
export function describeApply(copies: readonly Copy[], apply: Journal): Apply {
  const undone = apply.steps(copies, 'undone');
  const isUndone = new Set<Step>(undone);
  const files = linesOf([...apply.steps(copies, 'written'), ...undone]).map(({ copy, path, from, kind, steps }) => ({
    name: nameIn(copies, copy, path),
    kind,
    ...(from !== undefined && { from }),
    undone: steps.every((step) => isUndone.has(step)),
  }));
  const count = files.filter((file) => file.undone).length;
  const state = count === 0 ? 'applied' : count === files.length ? 'undone' : 'partly undone';
  return { number: apply.number ?? 0, createdAt: apply.createdAt, state, files };
}

export function undoArguments(copies: readonly Copy[], apply: Journal): ApplyArguments {
  const changes = linesOf(apply.steps(copies, 'written')).flatMap(({ steps }) =>
    inverseOf(steps).map(({ copy, path, before, after }) => ({
      name: nameIn(copies, copy, path),
      kind: before === null ? ('added' as const) : after === null ? ('deleted' as const) : ('modified' as const),
      base: before,
      next: after,
    })),
  );
  return { changes };
}

/** By `keyOf`: the newest apply after this one that wrote each path, and has not been undone. */
function laterWrites(task: string, copies: readonly Copy[], apply: Journal): Map<string, number | null> {
  const db = copies[0]?.stores.db;
  const later = db ? Journal.applies(db, task).filter(({ id }) => id > apply.id) : [];
  return new Map(
    later
      .reverse()
      .flatMap((each) => each.steps(copies, 'written').map(({ copy, path }) => [keyOf(copy, path), each.number])),
  );
}

function keysOf({ steps }: Line): string[] {
  return steps.map(({ copy, path }) => keyOf(copy, path));
}

/** The steps for folders that have been put to other use since. They stay: that is no failure, and is not tried again. */
function foldersThatStay(steps: readonly NumberedStep[], held: readonly Line[], troubles: Troubles): NumberedStep[] {
  const wanted = new Set(
    held
      .flatMap((line) => line.steps)
      .flatMap(({ copy, path }) => [...ancestorsOf(path), path].map((at) => keyOf(copy, at))),
  );
  return steps.filter(
    ({ copy, path }) => !wanted.has(keyOf(copy, path)) && troubles.get(keyOf(copy, path))?.kind !== 'passing',
  );
}

/** Takes back what can be. What is held stays part of the apply, and the next undo tries it again. */
export async function undoApply(task: string, copies: readonly Copy[], apply: Journal): Promise<ApplyResult> {
  const steps = apply.steps(copies, 'written');
  const [lines, later] = [linesOf(steps), laterWrites(task, copies, apply)];
  // The writer would take a file that a later apply has moved or deleted for one that needs no more removing.
  const isTaken = ({ copy, path, after }: Step): boolean =>
    isLeaf(after) && later.has(keyOf(copy, path)) && copy.ledger.get(path).host === null;
  const waiting = new Set(lines.flatMap((line) => (line.steps.some(isTaken) ? line.steps : [])));
  const troubles = await write(task, inverseOf(steps.filter((step) => !waiting.has(step))), apply.id);
  for (const { copy, path } of waiting) troubles.set(keyOf(copy, path), { kind: 'lasting', reason: CHANGED });

  const result: ApplyResult = { applied: [], held: [] };
  const held: Line[] = [];
  for (const line of lines) {
    const path = nameIn(copies, line.copy, line.path);
    const trouble = keysOf(line)
      .map((key) => troubles.get(key))
      .find(Boolean);
    if (!trouble) {
      result.applied.push(path);
      continue;
    }
    const blocker = trouble.kind === 'lasting' && Math.max(...keysOf(line).map((key) => later.get(key) ?? 0));
    const reason = blocker ? `Apply ${blocker} changed it again. Undo that one first.` : trouble.reason;
    result.held.push({ path, reason });
    held.push(line);
  }
  // After a write that was cut off, only recovery knows what is left.
  const isOver = copies.every(({ stores }) => Journal.unfinished(stores.db, task).length === 0);
  if (isOver) apply.markUndone(foldersThatStay(apply.steps(copies, 'written'), held, troubles));
  return result;
}
