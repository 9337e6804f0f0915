import { Failure } from '../../../protocol/failure.ts';
import type { Copy } from '../copy.ts';
import { FOLDER } from '../version.ts';
import type { Journal, NumberedStep, Outcome } from './journal.ts';
import { batchesOf, keyOf, roomsOf } from './plan.ts';
import { Run, type RunStep } from './run.ts';
import { AWAY } from './site.ts';
import { restoreFolderMode } from './step.ts';

function happened(outcome: Outcome | undefined): boolean {
  return Boolean(outcome) && outcome !== 'unsure';
}

/** The removals that make room are those that the plan put before every write. */
function withRooms(steps: readonly NumberedStep[]): RunStep[] {
  const firstWrite = steps.findIndex((step) => step.after !== null);
  const writes = steps.filter((step) => step.after !== null);
  const roomOf = roomsOf(steps.slice(0, Math.max(0, firstWrite)), writes);
  return steps.map((step) => ({ ...step, room: roomOf(step) }));
}

/**
 * Finds out which of a journal's steps happened, and removes temporary files. It carries out only the rest of a
 * replacement that had begun, since until then a file is under neither its old name nor its new one.
 */
export async function recoverJournal(journal: Journal, copies: readonly Copy[]): Promise<void> {
  const steps = withRooms(journal.steps(copies, false));
  const [begun = []] = batchesOf(steps);
  const run = await Run.open(begun, journal.undoes !== null);
  for (const step of begun) {
    const { host } = step.copy;
    if (await run.hasParent(step)) await host.io.unlink(host.at(journal.temporaryFor(step))).catch(() => {});
  }
  const outcomes = new Map<RunStep, Outcome>();
  for (const step of begun) outcomes.set(step, await run.findOut(step));

  const created = begun.filter((step) => step.after !== null && happened(outcomes.get(step)));
  const filled = new Set(created.map((step) => keyOf(step.copy, step.path)));
  // Where the second half of a replacement happened, so did the first.
  for (const step of begun)
    if (step.after === null && filled.has(keyOf(step.copy, step.path)))
      outcomes.set(step, { version: null, wrote: true });
  for (const step of created) if (step.after === FOLDER) await restoreFolderMode(step);

  const open = new Set(
    begun.filter((step) => step.after === null && happened(outcomes.get(step))).map((step) => step.room),
  );
  const rest = begun.filter((step) => step.room !== null && open.has(step.room) && !happened(outcomes.get(step)));
  await run.checkRooms(rest);
  for (const step of rest) outcomes.set(step, (await run.attempt(step, journal)) ?? outcomes.get(step) ?? null);

  if (!(await run.settle(begun))) throw new Failure('folder_missing', AWAY);
  journal.record(steps.map((step) => [step, outcomes.get(step) ?? null]));
}
