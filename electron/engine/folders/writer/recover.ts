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

/** The removals that make room are those that the plan put before every write. */
function withRooms(steps: readonly NumberedStep[]): RunStep[] {
  const firstWrite = steps.findIndex((step) => step.after !== null);
  const writes = steps.filter((step) => step.after !== null);
  const [roomOf, groupOf] = [roomsOf(steps.slice(0, Math.max(0, firstWrite)), writes), groupsOf(steps)];
  return steps.map((step, index) => {
    // Both steps of a rename have the room of the second.
    const source = step.details.rename && step.after !== null ? steps[index + 1] : undefined;
    return { ...step, room: roomOf(step) ?? (source && groupOf(source)) ?? groupOf(step) };
  });
}

/** What the user had done themselves is not the writer's to undo. */
function creditFor({ details }: NumberedStep, outcome: Outcome): Outcome {
  return details.wasSo && hasHappened(outcome) && !outcome.found ? { ...outcome, wrote: false } : outcome;
}

/** Leaves no step half done, and no temporary file. */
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
 * Finds out which of a journal's steps happened, and removes temporary files. It carries out only the rest of a
 * replacement or a group that had begun, since until then a file is under neither name, or beside the wrong companions.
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
  // Clearing up can change which names there are.
  const run = await Run.open(begun, isUndo);
  const { roots } = run;
  const isElsewhere = ({ copy: { id } }: RunStep): boolean => (journal.roots[id] ?? roots[id]) !== roots[id];
  const outcomes = new Map<RunStep, Outcome>();
  for (const step of begun) outcomes.set(step, await run.findOut(step));

  const created = begun.filter((step) => step.after !== null && hasHappened(outcomes.get(step)));
  const filled = new Set(created.map((step) => keyOf(step.copy, step.path)));
  // Where the second half of a replacement happened, so did the first.
  for (const step of begun)
    if (step.after === null && filled.has(keyOf(step.copy, step.path)))
      outcomes.set(step, { version: null, wrote: true });
  for (const step of created.filter(({ after, details }) => after === FOLDER && !details.wasSo)) {
    // One that holds anything was finished before it was filled, or is the user's own.
    const names = await step.copy.host.list(step.path).catch(() => null);
    if (names?.length === 0) await giveFolderMetadata(step);
  }

  const open = new Set(
    begun
      .filter((step) => (step.after === null || isGroup(step.room)) && hasHappened(outcomes.get(step)))
      .map((step) => step.room),
  );
  const rest = begun.filter((step) => step.room !== null && open.has(step.room) && !hasHappened(outcomes.get(step)));
  await run.checkRooms(rest, steps);
  for (const step of rest) outcomes.set(step, (await run.attempt(step, journal)) ?? outcomes.get(step) ?? null);

  // Another directory stands in the folder's place. The step may have happened in the first, which may come back.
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

/** Clears up after an apply that was recovered elsewhere, if its own directories are back. */
export async function tidyJournal(journal: Journal, copies: readonly Copy[]): Promise<void> {
  for (const { id, host } of copies.filter((copy) => journal.roots[copy.id])) {
    const root = await host.stat('').catch(() => null);
    if (!root || identityOf(root) !== journal.roots[id]) return;
  }
  const steps = [...journal.steps(copies, 'written'), ...journal.steps(copies, 'undone')];
  await clearUp(journal, steps, await Run.open(steps, false));
  journal.markUntidy(false);
}
