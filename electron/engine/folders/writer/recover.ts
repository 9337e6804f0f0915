import { Failure } from '../../../protocol/failure.ts';
import type { Copy } from '../copy.ts';
import { describePathError, toDirectoryIdentity } from '../host/folder.ts';
import { asFile, FOLDER } from '../state/version.ts';
import { cleanUpStep } from './displace.ts';
import { FOLDER_WENT_AWAY, TornWriteError } from './errors.ts';
import { restoreFolderTimes } from './folder-times.ts';
import { hasHappened, type Journal, type NumberedStep, type StepOutcome } from './journal.ts';
import { findCompanionUnits, findReplacementUnits, isCompanionUnit, pathKey, splitIntoBatches } from './plan.ts';
import { finishRewrite } from './rewrite.ts';
import { type RunStep, WriteRun } from './run.ts';
import { finishMove, setFolderMetadata } from './step.ts';

/**
 * Works out the units of stored steps again. The removals of replacements are those that the plan put before all
 * writes.
 */
function withUnits(steps: readonly NumberedStep[]): RunStep[] {
  const firstWrite = steps.findIndex((step) => step.after !== null);
  const writes = steps.filter((step) => step.after !== null);
  const [unitOf, groupOf] = [
    findReplacementUnits(steps.slice(0, Math.max(0, firstWrite)), writes),
    findCompanionUnits(steps),
  ];
  return steps.map((step, index) => {
    // Both steps of a rename belong to the unit of the second step, which is the removal.
    const source = step.details.rename && step.after !== null ? steps[index + 1] : undefined;
    return { ...step, unit: unitOf(step) ?? (source && groupOf(source)) ?? groupOf(step) };
  });
}

/** What the user had already done is not recorded as the writer's work, so that an undo leaves it alone. */
function discountUserWork({ details }: NumberedStep, outcome: StepOutcome): StepOutcome {
  return details.wasSo && hasHappened(outcome) && !outcome.found ? { ...outcome, wrote: false } : outcome;
}

/** Finishes interrupted in-place rewrites, and removes or puts back temporary files. */
async function cleanUpSteps(journal: Journal, steps: readonly NumberedStep[], run: WriteRun): Promise<void> {
  for (const step of steps) {
    if (!(await run.hasParent(step))) continue;
    const names = journal.temporaryNames(step);
    await finishRewrite(step, names).catch((error: unknown) => {
      throw new Failure(
        'sync_failed',
        `"${step.path}" is half written, and could not be finished. ${describePathError(error)}`,
      );
    });
    await cleanUpStep(step, names).catch((error: unknown) => {
      if (error instanceof TornWriteError) throw new Failure('sync_failed', error.message);
      describePathError(error);
    });
  }
}

/**
 * Finds out which of an interrupted write's steps happened, and removes its temporary files. The only steps that it
 * carries out are the rest of a unit that had begun, since until then a file is under neither name, or next to the
 * wrong companions.
 */
export async function recoverJournal(journal: Journal, copies: readonly Copy[]): Promise<void> {
  const steps = withUnits(journal.steps(copies, 'planned'));
  const [begun = []] = splitIntoBatches(steps);
  const isUndo = journal.undoes !== null;
  const first = await WriteRun.open(begun, isUndo);
  await cleanUpSteps(journal, begun, first);
  for (const [index, step] of begun.entries()) {
    const source = step.details.rename && step.after !== null && begun[index + 1];
    if (source && (await first.hasParent(step)))
      await finishMove(step, source, journal.temporaryNames(step)).catch(describePathError);
  }
  // Cleaning up can change which names exist, so the directory listings are read again.
  const run = await WriteRun.open(begun, isUndo);
  const { roots } = run;
  const isElsewhere = ({ copy: { id } }: RunStep): boolean => (journal.roots[id] ?? roots[id]) !== roots[id];
  const outcomes = new Map<RunStep, StepOutcome>();
  for (const step of begun) outcomes.set(step, await run.detectOutcome(step));

  const created = begun.filter((step) => step.after !== null && hasHappened(outcomes.get(step)));
  const filled = new Set(created.map((step) => pathKey(step.copy, step.path)));
  // If the creation of a replacement happened, so did the removal before it.
  for (const step of begun)
    if (step.after === null && filled.has(pathKey(step.copy, step.path)))
      outcomes.set(step, { version: null, wrote: true });
  for (const step of created.filter(({ after, details }) => after === FOLDER && !details.wasSo)) {
    // A folder that is not empty got its metadata before it was filled, or is the user's own.
    const names = await step.copy.host.list(step.path).catch(() => null);
    if (names?.length === 0) await setFolderMetadata(step);
  }

  const open = new Set(
    begun
      .filter((step) => (step.after === null || isCompanionUnit(step.unit)) && hasHappened(outcomes.get(step)))
      .map((step) => step.unit),
  );
  const rest = begun.filter((step) => step.unit !== null && open.has(step.unit) && !hasHappened(outcomes.get(step)));
  await run.checkUnits(rest, steps);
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
  if (!(await run.flush(begun))) throw new Failure('folder_missing', FOLDER_WENT_AWAY);
  journal.setNeedsCleanup(begun.some(isElsewhere));
  journal.record(steps.map((step) => [step, discountUserWork(step, outcomes.get(step) ?? null)]));
}

/** Cleans up after an apply that was recovered while its folder was missing, once the original directories are back. */
export async function cleanUpJournal(journal: Journal, copies: readonly Copy[]): Promise<void> {
  for (const { id, host } of copies.filter((copy) => journal.roots[copy.id])) {
    const root = await host.stat('').catch(() => null);
    if (!root || toDirectoryIdentity(root) !== journal.roots[id]) return;
  }
  const steps = [...journal.steps(copies, 'written'), ...journal.steps(copies, 'undone')];
  await cleanUpSteps(journal, steps, await WriteRun.open(steps, false));
  journal.setNeedsCleanup(false);
}
