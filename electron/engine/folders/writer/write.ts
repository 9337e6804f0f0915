import type { Copy } from '../copy.ts';
import { readMetadata, tryReadMetadata } from '../host/metadata.ts';
import { withDirectCalls } from '../host/system/direct.ts';
import { ancestorsOf, foldName, nameOf, parentOf } from '../state/paths.ts';
import { asFile, FOLDER, sameContent } from '../state/version.ts';
import { FOLDER_WENT_AWAY, MAYBE_WRITTEN } from './errors.ts';
import { readFolderTimes, restoreFolderTimes, saveFolderTimes } from './folder-times.ts';
import { invertSteps } from './inverse.ts';
import { hasHappened, Journal, type StepOutcome } from './journal.ts';
import { isCompanionUnit, type PlannedStep, pathKey, planSteps, type Step, splitIntoBatches } from './plan.ts';
import { cleanUpJournal, recoverJournal } from './recover.ts';
import { type RunStep, type WriteFailures, WriteRun } from './run.ts';
import { announceRunWrites } from './run-writes.ts';
import { findStagingGroups } from './stager.ts';

/** Whether the step is at the replaced path itself, and not below it. */
function isReplacementRoot({ copy, path, unit }: PlannedStep): boolean {
  return unit !== null && foldName(unit) === foldName(pathKey(copy, path));
}

/** Lists the spellings of a path that have one letter of its name in the other case. */
function respellings(path: string): string[] {
  const start = path.length - nameOf(path).length;
  return [...nameOf(path).matchAll(/[a-z]/gi)].map(({ 0: letter, index }) => {
    const other = letter === letter.toLowerCase() ? letter.toUpperCase() : letter.toLowerCase();
    return path.slice(0, start + index) + other + path.slice(start + index + 1);
  });
}

/** Plans the steps, and asks the disk whether it tells apart the names that differ only in case. */
async function planOnDisk(wanted: readonly Step[], run: WriteRun): Promise<PlannedStep[]> {
  const hasFolder = (copy: Copy, path: string): boolean => copy.ledger.get(path).host === FOLDER;
  let steps = planSteps(wanted, hasFolder);
  const free = new Set<string>();
  const named = new Set(steps.flatMap(({ copy, path, unit }) => (unit ? [pathKey(copy, path)] : [])));
  for (const { copy, path } of steps.filter((step) => step.before === null && isReplacementRoot(step))) {
    // Some disks cache an answer for a while, so we ask about a spelling that is not about to be used.
    const probe = respellings(path).find((other) => !named.has(pathKey(copy, other))) ?? path;
    const isFree = (await copy.host.stat(probe).catch(() => undefined)) === null || (await run.has(copy, path));
    if (isFree) free.add(pathKey(copy, path));
  }
  const isFree = (copy: Copy, path: string): boolean =>
    [...ancestorsOf(path), path].some((at) => free.has(pathKey(copy, at)));
  if (free.size > 0) steps = planSteps(wanted, hasFolder, isFree);
  return steps;
}

/** Returns false when the disk does not answer. */
async function isGone({ host }: Copy, path: string): Promise<boolean> {
  try {
    return (await host.findNonDirectoryParent(path)) !== null || (await host.stat(path)) === null;
  } catch {
    return false;
  }
}

async function isAsPlanned({ copy, path, before }: Step): Promise<boolean> {
  return (await copy.host.observe(path).catch(() => null))?.version === before;
}

/**
 * Numbers the steps, reads the metadata of each file that is replaced or removed, and passes it on to the path that the
 * file moves to. The journal needs this before the first step.
 */
async function withMetadata(steps: readonly PlannedStep[], isUndo: boolean): Promise<RunStep[]> {
  const numbered: RunStep[] = [];
  // This is the directory in which the last file was found. Its ancestors are not checked again for the next file.
  let reached: string | null = null;
  for (const [number, step] of steps.entries()) {
    const { copy, path, before } = step;
    const directory = pathKey(copy, parentOf(path));
    const read: typeof tryReadMetadata = directory === reached ? readMetadata : tryReadMetadata;
    const found = before === null ? null : await read(copy.host, path).catch(() => null);
    if (found) reached = directory;
    numbered.push({ ...step, number, details: { ...step.details, found: found ?? undefined } });
  }
  const sources = new Map(
    numbered.filter(({ details }) => details.found).map((step) => [pathKey(step.copy, step.path), step]),
  );
  for (const { copy, after, details } of numbered) {
    const source = sources.get(pathKey(copy, details.from ?? ''));
    if (!source || (source.before === FOLDER) !== (after === FOLDER)) continue;
    // If the user has replaced the source since, its metadata belongs to another file. A rename checks that by itself.
    if (!details.rename && !(await isAsPlanned(source))) continue;
    const { found } = source.details;
    const isSame = sameContent(source.before, after);
    // A file that was moved and edited keeps its owner and tags, but not its old date.
    if (!isSame) details.give = { owner: found?.owner, attributes: found?.attributes, ...details.give };
    // An undo keeps the tags that the file has now, unless another file has taken its place.
    else if (!isUndo || found?.times?.modified === details.give?.times?.modified) details.give = found;
    const file = isSame && !details.rename && asFile(after);
    if (file) await copy.preserveVersion(source.path, file);
  }
  return numbered;
}

/** Undoes the steps of each unit whose other steps failed. */
async function rollBackFailedUnits(
  task: string,
  journal: Journal,
  steps: readonly RunStep[],
  failures: WriteFailures,
): Promise<void> {
  const deciding = steps.filter(
    (step) => isCompanionUnit(step.unit) || (step.after !== null && isReplacementRoot(step)),
  );
  const failed: WriteFailures = new Map();
  for (const [unit, members] of Map.groupBy(deciding, (step) => step.unit)) {
    const found = members.map(({ copy, path }) => failures.get(pathKey(copy, path)));
    const failure = found.find(Boolean);
    if (unit && failure && (isCompanionUnit(unit) || found.every(Boolean))) failed.set(unit, failure);
  }
  if (failed.size === 0) return;
  const back: Step[] = [];
  for (const step of journal.steps(distinctCopies(steps), 'written')) {
    const unit = steps[step.number]?.unit ?? '';
    const failure = failed.get(unit);
    if (!failure || (step.after !== null && !isCompanionUnit(unit))) continue;
    failures.set(pathKey(step.copy, step.path), failure);
    back.push(step);
  }
  // The files of a group that were never changed are still the right companions for the files that are rolled back.
  const companions = Object.fromEntries(
    steps.filter(({ unit }) => isCompanionUnit(unit)).map(({ path, before }) => [path, before]),
  );
  for (const { details } of back) details.companions = { ...details.companions, ...companions };
  await writeSteps(task, invertSteps(back), journal.id);
}

/** Removes the parent folders that an apply created, once none of its changes is left. */
async function removeImpliedFolders(task: string, apply: Journal, copies: readonly Copy[]): Promise<void> {
  if (apply.hasChanges()) return;
  await writeSteps(task, invertSteps(apply.steps(copies, 'written')), apply.id);
  apply.markUndone(apply.steps(copies, 'written'));
}

function distinctCopies(steps: readonly Step[]): Copy[] {
  return [...new Set(steps.map(({ copy }) => copy))];
}

/**
 * Carries out a batch. Returns false when the write had to stop, which leaves the steps that were begun to
 * `recoverWrites`.
 */
async function writeBatch(
  batch: readonly RunStep[],
  all: readonly RunStep[],
  run: WriteRun,
  journal: Journal,
): Promise<boolean> {
  const results: [RunStep, StepOutcome][] = [];
  let last: RunStep | undefined;
  const groups = findStagingGroups(batch);
  for (const step of batch) {
    last = step;
    const group = groups.get(step);
    if (group) await run.stageEarly(group, journal);
    const outcome = await run.attempt(step, journal);
    if (run.halted) break;
    // A step that succeeded is reported as written, although only recovery can tell in which directory it happened.
    const hasLostFolder = await run.hasLostFolder();
    if (hasHappened(outcome) || !hasLostFolder) results.push([step, outcome]);
    // A rename has also made its second step, so the loop goes on to record that one.
    if (hasLostFolder && !(hasHappened(outcome) && outcome.moved && step.after !== null)) break;
  }
  const isWhole = results.length === batch.length && !(await run.hasLostFolder());
  if (isWhole && batch.at(-1) === all.at(-1)) {
    const happened = results.flatMap(([step, outcome]) => (hasHappened(outcome) ? step : []));
    await restoreFolderTimes(journal, distinctCopies(all), happened, run.hasFolder);
  }
  if (isWhole && (await run.flush(batch))) {
    journal.record(results);
    return true;
  }
  const rest = all.slice((batch[0]?.number ?? 0) + results.length);
  const reason = run.halted && !(await run.hasLostFolder()) ? run.halted.reason : FOLDER_WENT_AWAY;
  for (const step of rest)
    run.failures.set(pathKey(step.copy, step.path), {
      kind: 'temporary',
      reason: step === last ? `${MAYBE_WRITTEN} ${reason}` : reason,
    });
  // The step that was under way stays in the journal for recovery. So do the other half of its rename, all units, and
  // the steps whose temporary files have to be removed.
  const neverBegun = rest
    .slice(rest[0]?.details.rename && rest[0].after !== null ? 2 : 1)
    .filter((step) => !step.unit && !run.isStagedEarly(step));
  journal.record(neverBegun.map((step) => [step, null]));
  return false;
}

/**
 * Plans, journals and carries out an apply, or the undo of the apply `undoes`. This is the only code that changes a
 * connected folder's working files.
 *
 * The caller runs one write at a time, and none while the task's last write awaits `recoverWrites`. A
 * failure at one path is returned, and the other paths go on. When a folder goes missing, the write stops and is left
 * to `recoverWrites`.
 */
export async function writeSteps(task: string, wanted: readonly Step[], undoes: number | null): Promise<WriteFailures> {
  const db = wanted[0]?.copy.stores.db;
  if (!db) return new Map();
  using views = new DisposableStack();
  for (const copy of distinctCopies(wanted)) views.use(copy.overrideHost(await withDirectCalls(copy.host)));
  const run = await WriteRun.open(wanted, undoes !== null);
  const steps = await withMetadata(await planOnDisk(wanted, run), undoes !== null);
  for (const { copy, path, after, details } of steps) {
    const wasSo =
      after === null
        ? !details.found && (await isGone(copy, path))
        : after === FOLDER && (await run.hasFolder(copy, path));
    if (wasSo) details.wasSo = true;
  }
  const folderTimes = undoes === null ? await readFolderTimes(steps, run.hasFolder) : [];
  await run.checkUnits(steps);
  const journal = db.transaction(() => {
    const begun = Journal.begin(db, task, steps, undoes, run.roots);
    saveFolderTimes(begun, folderTimes);
    announceRunWrites(db, task, begun.id, steps);
    return begun;
  });

  for (const batch of splitIntoBatches(steps)) if (!(await writeBatch(batch, steps, run, journal))) return run.failures;
  if (undoes === null) {
    await rollBackFailedUnits(task, journal, steps, run.failures);
    await removeImpliedFolders(task, journal, distinctCopies(steps));
    if (Journal.listUnfinished(db, task).length === 0) journal.forgetUndone();
  }
  return run.failures;
}

/**
 * Recovers the writes that a crash or a missing drive interrupted. Returns the kind of the last one, or null if there
 * was none.
 */
export async function recoverWrites(task: string, copies: readonly Copy[]): Promise<'apply' | 'undo' | null> {
  const db = copies[0]?.stores.db;
  if (!db) return null;
  for (const journal of Journal.listNeedingCleanup(db, task)) await cleanUpJournal(journal, copies);
  let cutOff: 'apply' | 'undo' | null = null;
  for (const journal of Journal.listUnfinished(db, task)) {
    const apply = journal.getApply();
    await recoverJournal(journal, copies);
    await removeImpliedFolders(task, apply, copies);
    cutOff = journal.undoes === null ? 'apply' : 'undo';
  }
  return cutOff;
}
