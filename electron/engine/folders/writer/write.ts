import type { Copy } from '../copy.ts';
import { ancestorsOf, fold, nameOf } from '../names.ts';
import { FOLDER } from '../version.ts';
import { Journal, type Outcome } from './journal.ts';
import { batchesOf, keyOf, type PlannedStep, plan, type Step } from './plan.ts';
import { recoverJournal } from './recover.ts';
import { Run, type RunStep, type Troubles } from './run.ts';
import { AWAY } from './site.ts';

export type { Trouble, Troubles } from './run.ts';

/** Whether it is the replaced path itself, and not one below it. */
function isTop({ copy, path, room }: PlannedStep): boolean {
  return room !== null && fold(room) === fold(keyOf(copy, path));
}

/** The path with one letter of its name in the other case. */
function respellings(path: string): string[] {
  const start = path.length - nameOf(path).length;
  return [...nameOf(path).matchAll(/[a-z]/gi)].map(({ 0: letter, index }) => {
    const other = letter === letter.toLowerCase() ? letter.toUpperCase() : letter.toLowerCase();
    return path.slice(0, start + index) + other + path.slice(start + index + 1);
  });
}

/** The plan, with what only the disk knows: which lookalikes it tells apart, and the permissions of folders that go. */
async function planOnDisk(wanted: readonly Step[]): Promise<PlannedStep[]> {
  const hasFolder = (copy: Copy, path: string): boolean => copy.ledger.get(path).host === FOLDER;
  let steps = plan(wanted, hasFolder);
  const free = new Set<string>();
  const named = new Set(steps.flatMap(({ copy, path, room }) => (room ? [keyOf(copy, path)] : [])));
  for (const { copy, path } of steps.filter((step) => step.before === null && isTop(step))) {
    // Some disks remember an answer for a while, so we ask about a spelling that is not about to be used.
    const probe = respellings(path).find((other) => !named.has(keyOf(copy, other))) ?? path;
    if ((await copy.host.stat(probe).catch(() => undefined)) === null) free.add(keyOf(copy, path));
  }
  const isFree = (copy: Copy, path: string): boolean =>
    [...ancestorsOf(path), path].some((at) => free.has(keyOf(copy, at)));
  if (free.size > 0) steps = plan(wanted, hasFolder, isFree);
  for (const step of steps) {
    if (step.before !== FOLDER) continue;
    const stats = await step.copy.host.stat(step.path).catch(() => null);
    step.folderMode = stats?.isDirectory() ? stats.mode & 0o7777 : null;
  }
  return steps;
}

/** Takes back the removals that made room for something which then could not be written. */
async function putBack(task: string, journal: Journal, steps: readonly RunStep[], troubles: Troubles): Promise<void> {
  const tops = Map.groupBy(
    steps.filter((step) => step.after !== null && isTop(step)),
    (step) => step.room,
  );
  const failed: Troubles = new Map();
  for (const [room, creations] of tops) {
    const found = creations.map(({ copy, path }) => troubles.get(keyOf(copy, path)));
    if (room && found[0] && found.every(Boolean)) failed.set(room, found[0]);
  }
  if (failed.size === 0) return;
  const back: Step[] = [];
  for (const step of journal.steps([...new Set(steps.map(({ copy }) => copy))], true)) {
    const trouble = failed.get(steps[step.number]?.room ?? '');
    if (!trouble || step.after !== null) continue;
    troubles.set(keyOf(step.copy, step.path), trouble);
    back.push({ ...step, before: null, after: step.before });
  }
  await write(task, back, journal.id);
}

/** Folders that were made only on the way to something go again when nothing else is left of their apply. */
async function removeScaffolding(task: string, apply: Journal, copies: readonly Copy[]): Promise<void> {
  if (apply.hasChanges()) return;
  const back = apply.steps(copies, true).map((step) => ({ ...step, before: step.after, after: null }));
  await write(task, back, apply.id);
  apply.forget();
}

/**
 * The only code that changes a connected folder. The caller runs one write at a time, and none while its task's last
 * write awaits `recover`. Trouble with one path is returned, and the rest go on. When a folder goes away, the write
 * stops and is left to `recover`.
 */
export async function write(task: string, wanted: readonly Step[], undoes: number | null): Promise<Troubles> {
  const db = wanted[0]?.copy.stores.db;
  if (!db) return new Map();
  const run = await Run.open(wanted, undoes !== null);
  const steps = (await planOnDisk(wanted)).map((step, number) => ({ ...step, number }));
  await run.checkRooms(steps);
  const journal = Journal.begin(db, task, steps, undoes);

  for (const batch of batchesOf(steps)) {
    const results: [RunStep, Outcome][] = [];
    for (const step of batch) results.push([step, await run.attempt(step, journal)]);
    if (!(await run.settle(batch))) {
      for (const { copy, path } of steps.slice(batch[0]?.number))
        run.troubles.set(keyOf(copy, path), { kind: 'passing', reason: AWAY });
      return run.troubles;
    }
    journal.record(results);
  }
  if (undoes === null) {
    await putBack(task, journal, steps, run.troubles);
    await removeScaffolding(task, journal, [...new Set(steps.map(({ copy }) => copy))]);
  }
  return run.troubles;
}

/** Accounts for the writes that a crash or a missing drive cut off. Returns what was cut off, if anything was. */
export async function recover(task: string, copies: readonly Copy[]): Promise<'apply' | 'undo' | null> {
  const db = copies[0]?.stores.db;
  if (!db) return null;
  let cutOff: 'apply' | 'undo' | null = null;
  for (const journal of Journal.unfinished(db, task)) {
    await recoverJournal(journal, copies);
    await removeScaffolding(task, journal.apply(), copies);
    cutOff = journal.undoes === null ? 'apply' : 'undo';
  }
  return cutOff;
}
