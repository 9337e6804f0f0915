import type { ApplyArguments, ApplyResult } from '../../protocol/changes.ts';
import type { Copy } from './copy.ts';
import { ancestorsOf } from './names.ts';
import { discarded, isChanged } from './reconcile.ts';
import { foldersAround, type Item, type JudgedItem, nameIn, statesOf } from './review.ts';
import { asFile, FOLDER, fileVersion, isLeaf, type Version } from './version.ts';
import type { Journal } from './writer/journal.ts';
import { appliedMode, keyOf, type Step } from './writer/plan.ts';
import { write } from './writer/write.ts';

function stepFor(
  copy: Copy,
  path: string,
  before: Version,
  wanted: Version,
  backup: boolean,
  modeFrom: Version = before,
): Step {
  const file = asFile(wanted);
  const after = file ? fileVersion({ ...file, mode: appliedMode(modeFrom, file.mode) }) : wanted;
  return { copy, path, before, after, backup, implied: false, folderMode: null };
}

/** Writes items that the gate has let through. `part` stands in for the one item's version when only hunks are wanted. */
export async function applyItems(
  task: string,
  items: readonly JudgedItem[],
  part: Version = null,
): Promise<ApplyResult> {
  const folders = foldersAround(items);
  const steps = [
    ...items.flatMap((item) =>
      statesOf(item).map((state) =>
        stepFor(item.copy, state.path, state.base, part ?? state.copy, item.undoable, (item.source ?? state).base),
      ),
    ),
    ...folders.map(({ copy, state }) => stepFor(copy, state.path, state.base, state.copy, true)),
  ];
  const troubles = await write(task, steps, null);

  // A deleted folder that still holds withheld files stays, and is no longer a change.
  const emptied = [...items.filter(({ state }) => state.copy === null), ...folders];
  for (const { copy, state } of emptied) {
    if (
      troubles.get(keyOf(copy, state.path))?.kind !== 'not empty' ||
      copy.ledger.descendants(state.path).some(isChanged)
    )
      continue;
    copy.ledger.update(state.path, discarded);
  }

  const result: ApplyResult = { applied: [], held: [] };
  for (const item of items) {
    const trouble = statesOf(item)
      .reverse()
      .map(({ path }) => troubles.get(keyOf(item.copy, path)))
      .find(Boolean);
    if (trouble) result.held.push({ path: item.name, reason: trouble.reason });
    else result.applied.push(item.name);
  }
  return result;
}

/** The steps that take an apply back. */
export function undoSteps(copies: readonly Copy[], apply: Journal): Step[] {
  return apply.steps(copies, true).map((step) => ({ ...step, before: step.after, after: step.before }));
}

/** One step for each path that a person would count: folders that come or go with their contents are left out. */
export function visibleSteps(steps: readonly Step[]): Step[] {
  const parents = new Set(steps.flatMap(({ copy, path }) => ancestorsOf(path).map((parent) => keyOf(copy, parent))));
  const shown = steps.filter(
    (step) => !step.implied && (isLeaf(step.before) || isLeaf(step.after) || !parents.has(keyOf(step.copy, step.path))),
  );
  return [...new Map(shown.map((step) => [keyOf(step.copy, step.path), step])).values()];
}

export function undoArguments(copies: readonly Copy[], steps: readonly Step[]): ApplyArguments {
  const changes = visibleSteps(steps).map(({ copy, path, before, after }) => ({
    name: nameIn(copies, copy, path),
    kind: before === null ? ('added' as const) : after === null ? ('deleted' as const) : ('modified' as const),
    base: before,
    next: after,
  }));
  return { changes };
}

export async function undoApply(task: string, copies: readonly Copy[], apply: Journal): Promise<ApplyResult> {
  const steps = undoSteps(copies, apply);
  const troubles = await write(task, steps, apply.id);
  const result: ApplyResult = { applied: [], held: [] };
  for (const { copy, path } of visibleSteps(steps)) {
    const trouble = troubles.get(keyOf(copy, path));
    if (trouble) result.held.push({ path: nameIn(copies, copy, path), reason: trouble.reason });
    else result.applied.push(nameIn(copies, copy, path));
  }
  // A folder of the apply's that has since been put to other use stays. That is no failure, and is not tried again.
  if (result.held.length === 0) apply.forget();
  else apply.markExhausted([...troubles.values()].every(({ kind }) => kind !== 'passing'));
  return result;
}

/** Makes the copy follow the real folder at these items. Call it in a transaction. */
export function discardItems(items: readonly Item[]): void {
  const folders = foldersAround(items);
  for (const item of items) for (const { path } of statesOf(item)) item.copy.ledger.update(path, discarded);
  for (const { copy, state } of folders) {
    const below = copy.ledger.descendants(state.path);
    const needed = below.some((child) => child.copy !== null);
    if (needed === (state.host === FOLDER)) copy.ledger.update(state.path, discarded);
  }
}
