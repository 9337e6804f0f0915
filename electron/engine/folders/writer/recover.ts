import { Failure } from '../../../protocol/failure.ts';
import type { Copy } from '../copy.ts';
import { identityOf, reasonFor } from '../host/folder.ts';
import { asFile, FOLDER } from '../version.ts';
import { tidy } from './displace.ts';
import { restoreFolderTimes } from './folder-times.ts';
import { hasHappened, type Journal, type NumberedStep, type Outcome } from './journal.ts';
import { batchesOf, groupsOf, isGroup, keyOf, roomsOf } from './plan.ts';
import { finishRewrite } from './rewrite.ts';
import { Run, type RunStep } from './run.ts';
import { finishMove, giveFolderMetadata } from './step.ts';
import { AWAY, Torn } from './trouble.ts';

/**
 * Works out the units of stored steps again. The removals of replacements are those that the plan put before all
 * writes.
 */
function withRooms(steps: readonly NumberedStep[]): RunStep[] {
  const firstWrite = steps.findIndex((step) => step.after !== null);
  const writes = steps.filter((step) => step.after !== null);
  const [unitOf, groupOf] = [roomsOf(steps.slice(0, Math.max(0, firstWrite)), writes), groupsOf(steps)];
  return steps.map((step, index) => {
    // Both steps of a rename belong to the unit of the second step, which is the removal.
    const source = step.details.rename && step.after !== null ? steps[index + 1] : undefined;
    return { ...step, unit: unitOf(step) ?? (source && groupOf(source)) ?? groupOf(step) };
  });
}

/** What the user had already done is not recorded as the writer's work, so that an undo leaves it alone. */
function creditFor({ details }: NumberedStep, outcome: Outcome): Outcome {
  return details.wasSo && hasHappened(outcome) && !outcome.found ? { ...outcome, wrote: false } : outcome;
}

/** Finishes interrupted in-place rewrites, and removes or puts back temporary files. */
async function clearUp(journal: Journal, steps: readonly NumberedStep[], run: Run): Promise<void> {
  for (const step of steps) {
    if (!(await run.hasParent(step))) continue;
    const names = journal.temporariesFor(step);
    await finishRewrite(step, names).catch((error: unknown) => {
      throw new Failure(
        'sync_failed',
        `"${step.path}" is half written, and could not be finished. ${reasonFor(error)}`,
      );
    });
    await tidy(step, names).catch((error: unknown) => {
      if (error instanceof Torn) throw new Failure('sync_failed', error.message);
      reasonFor(error);
    });
  }
}

/**
 * Finds out which of an interrupted write's steps happened, and removes its temporary files. The only steps that it
 * carries out are the rest of a unit that had begun, since until then a file is under neither name, or next to the
 * wrong companions.
 */
export async function recoverJournal(journal: Journal, copies: readonly Copy[]): Promise<void> {
  const steps = withRooms(journal.steps(copies, 'planned'));
  const [begun = []] = batchesOf(steps);
  const isUndo = journal.undoes !== null;
  const first = await Run.open(begun, isUndo);
  await clearUp(journal, begun, first);
  for (const [index, step] of begun.entries()) {
    const source = step.details.rename && step.after !== null && begun[index + 1];
    if (source && (await first.hasParent(step)))
      await finishMove(step, source, journal.temporariesFor(step)).catch(reasonFor);
  }
  // Cleaning up can change which names exist, so the directory listings are read again.
  const run = await Run.open(begun, isUndo);
  const { roots } = run;
  const isElsewhere = ({ copy: { id } }: RunStep): boolean => (journal.roots[id] ?? roots[id]) !== roots[id];
  const outcomes = new Map<RunStep, Outcome>();
  for (const step of begun) outcomes.set(step, await run.findOut(step));

  const created = begun.filter((step) => step.after !== null && hasHappened(outcomes.get(step)));
  const filled = new Set(created.map((step) => keyOf(step.copy, step.path)));
  // If the creation of a replacement happened, so did the removal before it.
  for (const step of begun)
    if (step.after === null && filled.has(keyOf(step.copy, step.path)))
      outcomes.set(step, { version: null, wrote: true });
  for (const step of created.filter(({ after, details }) => after === FOLDER && !details.wasSo)) {
    // A folder that is not empty got its metadata before it was filled, or is the user's own.
    const names = await step.copy.host.list(step.path).catch(() => null);
    if (names?.length === 0) await giveFolderMetadata(step);
  }

  const open = new Set(
    begun
      .filter((step) => (step.after === null || isGroup(step.unit)) && hasHappened(outcomes.get(step)))
      .map((step) => step.unit),
  );
  const rest = begun.filter((step) => step.unit !== null && open.has(step.unit) && !hasHappened(outcomes.get(step)));
  await run.checkRooms(rest, steps);
  for (const step of rest) outcomes.set(step, (await run.attempt(step, journal)) ?? outcomes.get(step) ?? null);

  // Another directory is now at the folder's path. The step may have happened in the original, which may come back.
  for (const step of begun.filter(isElsewhere)) {
    const old = asFile(step.before);
    const couldHave = !old || step.details.rename || step.copy.stores.blobs.has(old.hash);
    if (!outcomes.get(step) && couldHave) outcomes.set(step, 'unsure');
  }

  if (run.halted) throw new Failure('sync_failed', run.halted.reason);
  const happened = begun.filter((step) => hasHappened(outcomes.get(step)));
  await restoreFolderTimes(journal, copies, happened, run.hasFolder);
  if (!(await run.settle(begun))) throw new Failure('folder_missing', AWAY);
  journal.markUntidy(begun.some(isElsewhere));
  journal.record(steps.map((step) => [step, creditFor(step, outcomes.get(step) ?? null)]));
}

/** Cleans up after an apply that was recovered while its folder was missing, once the original directories are back. */
export async function tidyJournal(journal: Journal, copies: readonly Copy[]): Promise<void> {
  for (const { id, host } of copies.filter((copy) => journal.roots[copy.id])) {
    const root = await host.stat('').catch(() => null);
    if (!root || identityOf(root) !== journal.roots[id]) return;
  }
  const steps = [...journal.steps(copies, 'written'), ...journal.steps(copies, 'undone')];
  await clearUp(journal, steps, await Run.open(steps, false));
  journal.markUntidy(false);
}
