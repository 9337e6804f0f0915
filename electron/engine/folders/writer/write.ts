import { syncDirectory } from '../../store/blobs.ts';
import type { Copy } from '../copy.ts';
import { reasonFor } from '../host/folder.ts';
import { checkRoot } from '../host/scan.ts';
import { ancestorsOf, fold, joinPath, nameOf, parentOf } from '../names.ts';
import { asFile, FOLDER, sameContent } from '../version.ts';
import { Journal, type NumberedStep } from './journal.ts';
import { keyOf, type PlannedStep, plan, type Step } from './plan.ts';
import { carryOut, Differs, NotEmpty, Spellings, type Written } from './step.ts';

const BATCH = 100;

export interface Trouble {
  reason: string;
  /** `passing` trouble, such as a lock or a full disk, may be gone at the next try. */
  kind: 'passing' | 'lasting' | 'not empty';
}

/** By `keyOf`. A path without an entry was written. */
export type Troubles = Map<string, Trouble>;

function troubleOf(error: unknown): Trouble {
  const kind = error instanceof NotEmpty ? 'not empty' : error instanceof Differs ? 'lasting' : 'passing';
  return { reason: reasonFor(error), kind };
}

/** Finds, by folded path, what must not even be begun: a folder is never emptied for something that cannot follow. */
async function hopeless(steps: readonly PlannedStep[]): Promise<Map<string, Trouble>> {
  const found = new Map<string, Trouble>();
  const removed = new Set(steps.filter((step) => step.after === null).map((step) => keyOf(step.copy, step.path)));
  const cleared = new Set(steps.filter((step) => step.makesRoom).map((step) => keyOf(step.copy, fold(step.path))));
  for (const { copy, path, before, after, makesRoom } of steps) {
    const file = asFile(after);
    if (file && !copy.stores.blobs.has(file.hash) && cleared.has(keyOf(copy, fold(path)))) {
      found.set(keyOf(copy, fold(path)), {
        kind: 'lasting',
        reason: 'Its saved bytes are missing, so it was left as it is.',
      });
    }
    if (!makesRoom || before !== FOLDER) continue;
    const names = await copy.host.list(path).catch(() => []);
    const stranger = names.find((name) => !removed.has(keyOf(copy, joinPath(path, name))));
    if (stranger === undefined) continue;
    const top = [...ancestorsOf(path), path].find((parent) => cleared.has(keyOf(copy, fold(parent)))) ?? path;
    found.set(keyOf(copy, fold(top)), {
      kind: 'lasting',
      reason: `"${top}" cannot be replaced, because it also holds "${stranger}".`,
    });
  }
  return found;
}

/**
 * The only code that changes a connected folder. The caller runs one write at a time, and none while its task's last
 * write awaits `recover`. Trouble with one path is returned, and the rest go on.
 */
export async function write(task: string, wanted: readonly Step[], undoes: number | null): Promise<Troubles> {
  const troubles: Troubles = new Map();
  const copies = new Set(wanted.map((step) => step.copy));
  const db = wanted[0]?.copy.stores.db;
  if (!db) return troubles;
  for (const copy of copies) await checkRoot(copy);

  const steps = plan(wanted, (copy, path) => copy.ledger.get(path).host === FOLDER);
  for (const step of steps) {
    if (step.before === FOLDER)
      step.folderMode = ((await step.copy.host.stat(step.path).catch(() => null))?.mode ?? 0o777) & 0o7777;
  }
  const doomed = await hopeless(steps);
  const journal = Journal.begin(db, task, steps, undoes);
  const spellings = new Map([...copies].map((copy) => [copy, new Spellings(copy.host)]));
  /** The contents of new files that were held. A file that was moving there stays where it is. */
  const stranded = new Map<string, Trouble>();

  async function attempt(step: NumberedStep): Promise<Written | Trouble> {
    const { copy, path } = step;
    const earlier =
      troubles.get(keyOf(copy, path)) ??
      [...ancestorsOf(path), path].map((at) => doomed.get(keyOf(copy, fold(at)))).find(Boolean);
    const moving = step.after === null ? stranded.get(asFile(step.before)?.hash ?? '') : undefined;
    return (
      earlier ?? moving ?? carryOut(step, journal.temporaryFor(step), spellings.get(copy) as Spellings).catch(troubleOf)
    );
  }

  for (let start = 0; start < steps.length; start += BATCH) {
    const results: [NumberedStep, Written | null][] = [];
    const directories = new Map<string, Buffer>();
    for (const [offset, planned] of steps.slice(start, start + BATCH).entries()) {
      const step = { ...planned, number: start + offset };
      const { copy, path } = step;
      const result = await attempt(step);
      if ('wrote' in result) {
        directories.set(keyOf(copy, parentOf(path)), copy.host.at(parentOf(path)));
      } else {
        troubles.set(
          keyOf(copy, path),
          result.kind === 'not empty' && step.makesRoom ? { ...result, kind: 'lasting' } : result,
        );
        const file = step.before === null && asFile(step.after);
        if (file)
          stranded.set(file.hash, {
            ...result,
            reason: `It was kept, because "${path}" could not be written in its stead. ${result.reason}`,
          });
      }
      results.push([step, 'wrote' in result ? result : null]);
    }
    for (const directory of directories.values()) await syncDirectory(directory, wanted[0]?.copy.host.io);
    journal.record(results);
  }
  return troubles;
}

/**
 * After a crash, finds out which of the journalled steps happened, and removes temporary files. It carries out none.
 * Returns what was cut off, if anything was.
 */
export async function recover(task: string, copies: readonly Copy[]): Promise<'apply' | 'undo' | null> {
  const db = copies[0]?.stores.db;
  let cutOff: 'apply' | 'undo' | null = null;
  for (const journal of db ? Journal.unfinished(db, task) : []) {
    const steps = journal.steps(copies, false);
    for (const copy of new Set(steps.map((step) => step.copy))) await checkRoot(copy);
    const spellings = new Map(copies.map((copy) => [copy, new Spellings(copy.host)]));
    const results: [NumberedStep, Written | null][] = [];
    for (const step of steps) results.push([step, await findOut(step, journal, spellings.get(step.copy) as Spellings)]);
    // Where the second half of a replacement happened, so did the first.
    const created = new Set(
      results.filter(([step, written]) => written && step.after !== null).map(([step]) => keyOf(step.copy, step.path)),
    );
    for (const result of results) {
      if (result[0].after === null && created.has(keyOf(result[0].copy, result[0].path)))
        result[1] = { version: null, wrote: true };
    }
    journal.record(results);
    cutOff = journal.undoes === null ? 'apply' : 'undo';
  }
  return cutOff;
}

async function findOut(step: NumberedStep, journal: Journal, spellings: Spellings): Promise<Written | null> {
  const { copy, path, before, after } = step;
  const { host } = copy;
  try {
    let present = (await host.badParent(path)) === null;
    if (present) await host.io.unlink(host.at(journal.temporaryFor(step))).catch(() => {});
    for (const part of [...ancestorsOf(path), path]) present &&= (await spellings.alike(part)).has(nameOf(part));
    const version = present ? (await host.observe(path)).version : null;
    return version !== before && sameContent(version, after) ? { version, wrote: true } : null;
  } catch (error) {
    reasonFor(error);
    return null;
  }
}
