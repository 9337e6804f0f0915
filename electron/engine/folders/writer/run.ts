import pLimit from 'p-limit';
import { MAX_CONCURRENT_FLUSHES, syncDirectory } from '../../store/blobs.ts';
import type { Copy } from '../copy.ts';
import { describePathError } from '../host/folder.ts';
import { listAsInLedger } from '../host/spelling.ts';
import { ancestorsOf, joinPath, parentOf } from '../state/paths.ts';
import { asFile, FOLDER, isLeaf, sameContent } from '../state/version.ts';
import {
  FolderNotEmptyError,
  NAME_TAKEN,
  PATH_CHANGED,
  PreconditionFailed,
  TornWriteError,
  UnknownOutcomeError,
} from './errors.ts';
import { hasHappened, type Journal, type NumberedStep, type StepOutcome } from './journal.ts';
import { isCompanionUnit, type PlannedStep, pathKey, type Step } from './plan.ts';
import { Stager } from './stager.ts';
import { executeStep, type StepContext } from './step.ts';
import { isWritable, WriteTarget } from './target.ts';

export interface WriteFailure {
  reason: string;
  /** A `temporary` failure, such as a lock or a full disk, may be gone at the next try. */
  kind: 'temporary' | 'permanent' | 'not empty';
}

/** The failures of a write, by `pathKey`. A path without an entry was written. */
export type WriteFailures = Map<string, WriteFailure>;

export type RunStep = PlannedStep & NumberedStep;

function toWriteFailure(error: unknown): WriteFailure {
  const kind =
    error instanceof FolderNotEmptyError
      ? 'not empty'
      : error instanceof PreconditionFailed
        ? 'permanent'
        : 'temporary';
  return { reason: describePathError(error), kind };
}

/** Carries out the steps of one journal, and tracks which other steps must be held when one fails. */
export class WriteRun {
  readonly failures: WriteFailures = new Map();
  readonly #stager = new Stager();
  readonly #targets: ReadonlyMap<Copy, WriteTarget>;
  /** The units that must not be begun or continued, with the reason. */
  readonly #blockedUnits = new Map<string, WriteFailure>();
  /**
   * The units in which a removal failed. Their other removals are skipped, but creations whose names are free still
   * happen.
   */
  readonly #unitsWithFailedRemoval = new Map<string, WriteFailure>();
  /** The new files that could not be written, by hash. A file that was moving to such a path stays where it is. */
  readonly #failedFiles = new Map<string, WriteFailure>();

  /** For the old path of each rename, true once the file has moved, and otherwise the reason why it has not. */
  readonly #renames = new Map<string, WriteFailure | true>();
  /** All steps of the write, by `pathKey`. For a path that is removed and created again, this is the removal. */
  readonly #planned = new Map<string, Step>();
  /** Why the write cannot go on. The step that was under way is left to recovery. */
  halted: WriteFailure | null = null;

  private constructor(targets: ReadonlyMap<Copy, WriteTarget>) {
    this.#targets = targets;
  }

  /** Throws unless every real folder is present. */
  static async open(steps: readonly Step[], restoring: boolean): Promise<WriteRun> {
    const targets = new Map<Copy, WriteTarget>();
    for (const { copy } of steps) if (!targets.has(copy)) targets.set(copy, await WriteTarget.open(copy, restoring));
    return new WriteRun(targets);
  }

  get roots(): Journal['roots'] {
    return Object.fromEntries([...this.#targets].map(([copy, target]) => [copy.id, target.identity]));
  }

  /**
   * Checks every unit before it is begun, and blocks those that would fail. So nothing is removed for a replacement
   * that cannot follow, and no group of companions is changed in part.
   */
  async checkUnits(steps: readonly PlannedStep[], all: readonly Step[] = steps): Promise<void> {
    const removed = new Set(steps.filter((step) => step.after === null).map((step) => pathKey(step.copy, step.path)));
    for (const step of all.toReversed()) this.#planned.set(pathKey(step.copy, step.path), step);
    for (const step of steps) {
      if (step.unit === null || this.#blockedUnits.has(step.unit)) continue;
      const failure = await this.#checkUnitStep(step, removed).catch(toWriteFailure);
      if (!failure) continue;
      this.#blockUnit(step, failure);
    }
    // A file that moves away as part of a replacement is removed before its new name is tried, so that name is checked
    // now.
    const units = new Map(steps.filter(({ unit }) => unit).map((step) => [pathKey(step.copy, step.path), step]));
    for (const step of steps) {
      const source = step.details.from !== undefined && units.get(pathKey(step.copy, step.details.from));
      if (source && step.before === null && isLeaf(step.after) && (await this.#isTaken(step, removed)))
        this.#blockUnit({ ...step, unit: source.unit }, toWriteFailure(new PreconditionFailed(NAME_TAKEN)));
    }
  }

  /** Stages the new versions of these steps ahead of their turns. */
  stageEarly(steps: readonly RunStep[], journal: Journal): Promise<void> {
    return this.#stager.stageEarly(
      steps.map((step) => ({ step, temporary: journal.temporaryNames(step).staged, target: this.#target(step) })),
    );
  }

  /** Whether a step that has not begun may have a temporary file already. */
  isStagedEarly(step: RunStep): boolean {
    return this.#stager.has(step);
  }

  /**
   * Carries out one step, unless an earlier failure holds it. A failure is added to `failures` instead of being thrown.
   */
  async attempt(step: RunStep, journal: Journal): Promise<StepOutcome> {
    const { copy, path, before, after, unit } = step;
    const failedRemoval = this.#unitsWithFailedRemoval.get(unit ?? '');
    const renamed = after === null ? this.#renames.get(pathKey(copy, path)) : undefined;
    if (renamed === true) return { version: null, wrote: true, moved: true };
    const failedMove = step.details.rename ? renamed : this.#failedFiles.get(asFile(before)?.hash ?? '');
    const removalBlocker = after === null ? (failedRemoval ?? failedMove) : undefined;
    const source = step.details.rename && after !== null ? pathKey(copy, step.details.from ?? '') : null;
    let failure = this.failures.get(pathKey(copy, path)) ?? this.#blockedUnits.get(unit ?? '') ?? removalBlocker;
    let outcome: StepOutcome = null;
    try {
      if (!failure) {
        const removalStep = this.#planned.get(source ?? '');
        const written = await executeStep(step, this.#contextFor(step, journal, removalStep), removalStep);
        if (source && written.moved) this.#renames.set(source, true);
        return written;
      }
    } catch (error) {
      if (error instanceof TornWriteError) this.halted = toWriteFailure(error);
      if (error instanceof UnknownOutcomeError) outcome = await this.#detectOutcomeAfterFailure(step);
      // A rename can report a failure although it has happened, and has then removed the old path too.
      if (source && outcome && !(await copy.host.stat(step.details.from ?? '').catch(() => true))) {
        this.#target(step).recordName(step.details.from ?? '', false);
        this.#renames.set(source, true);
      }
      if (hasHappened(outcome)) {
        this.#target(step).recordName(path, after !== null);
        return outcome;
      }
      // If a parent folder could not be created, its failure is the real reason.
      const above = after === null ? [] : ancestorsOf(path).map((parent) => this.failures.get(pathKey(copy, parent)));
      failure = above.find(Boolean) ?? failedRemoval ?? toWriteFailure(error);
    } finally {
      await this.#stager.discard(step);
    }
    if (unit && failure.kind === 'not empty') failure = { ...failure, kind: 'permanent' };
    if (unit && after === null) this.#unitsWithFailedRemoval.set(unit, failure);
    if (isCompanionUnit(unit)) this.#blockUnit(step, failure);
    this.failures.set(pathKey(copy, path), failure);
    const file = (before === null || step.details.from !== undefined) && asFile(after);
    const kept = {
      ...failure,
      reason: `It was kept, because "${path}" could not be written in its stead. ${failure.reason}`,
    };
    if (source) this.#renames.set(source, kept);
    else if (file && file.size > 0) this.#failedFiles.set(file.hash, kept);
    return outcome;
  }

  /** Whether a real folder has gone missing, in which case the latest checks and writes there prove nothing. */
  async hasLostFolder(): Promise<boolean> {
    for (const target of this.#targets.values()) if (await target.hasGoneMissing()) return true;
    return false;
  }

  /** Looks at the disk to find out whether a step that may have begun has happened. */
  async detectOutcome(step: Step): Promise<StepOutcome> {
    const { copy, path, before, after } = step;
    // Whatever is at such a path, the writer did not put it there.
    if (!isWritable(step)) return null;
    try {
      const version = (await this.#target(step).has(path)) ? (await copy.host.observe(path)).version : null;
      if (version === before) return null;
      if (sameContent(version, after)) return { version, wrote: true };
    } catch (error) {
      describePathError(error);
    }
    const old = asFile(before);
    // A file is replaced only after it has been backed up, so without a backup the step did not happen.
    return isLeaf(before) && (!old || copy.stores.blobs.has(old.hash)) ? 'unsure' : null;
  }

  /** Flushes the steps' directories to the disk. Returns false if a real folder went missing meanwhile. */
  async flush(steps: readonly Step[]): Promise<boolean> {
    const directories = new Map(steps.map((step) => [pathKey(step.copy, parentOf(step.path)), step]));
    await pLimit(MAX_CONCURRENT_FLUSHES).map([...directories.values()], async (step) => {
      const { host } = step.copy;
      if (await this.hasParent(step)) await syncDirectory(host.toAbsolute(parentOf(step.path)), host.io);
    });
    return !(await this.hasLostFolder());
  }

  hasParent(step: Step): Promise<boolean> {
    return this.hasFolder(step.copy, parentOf(step.path));
  }

  /** Whether something exists under exactly this spelling. */
  async has(copy: Copy, path: string): Promise<boolean> {
    return (
      (await this.#targets
        .get(copy)
        ?.has(path)
        .catch(() => false)) ?? false
    );
  }

  readonly hasFolder = async (copy: Copy, path: string): Promise<boolean> =>
    (await this.#targets
      .get(copy)
      ?.hasFolder(path)
      .catch(() => false)) ?? false;

  #target({ copy }: Step): WriteTarget {
    return this.#targets.get(copy) as WriteTarget;
  }

  #contextFor(step: RunStep, journal: Journal, removal: Step | undefined): StepContext {
    const checkCompanions = async (): Promise<void> => {
      if (isCompanionUnit(step.unit)) return;
      await this.#checkCompanions(step);
      if (removal && (await removal.copy.host.findNonDirectoryParent(removal.path)) === null)
        await this.#checkCompanions(removal);
    };
    return { names: journal.temporaryNames(step), target: this.#target(step), stager: this.#stager, checkCompanions };
  }

  #blockUnit({ path, unit }: PlannedStep, failure: WriteFailure): void {
    if (unit === null || this.#blockedUnits.has(unit)) return;
    const whole = isCompanionUnit(unit) ? 'files that only make sense together, which' : 'a replacement that';
    this.#blockedUnits.set(unit, {
      ...failure,
      reason: `It is part of ${whole} "${path}" holds up. ${failure.reason}`,
    });
  }

  async #checkCompanions(step: Step): Promise<void> {
    if (!asFile(step.before) && !asFile(step.after)) return;
    await this.#target(step).checkCompanions(step, (other) => this.#planned.has(pathKey(step.copy, other)));
  }

  #detectOutcomeAfterFailure(step: Step): Promise<StepOutcome> {
    this.#target(step).forgetListing(step.path);
    return this.detectOutcome(step);
  }

  async #isTaken({ copy, path, after }: Step, removed: ReadonlySet<string>): Promise<boolean> {
    if (removed.has(pathKey(copy, path)) || !(await this.has(copy, path))) return false;
    return !sameContent((await copy.host.observe(path).catch(() => null))?.version ?? null, after);
  }

  async #checkUnitStep(step: PlannedStep, removed: ReadonlySet<string>): Promise<void> {
    const { copy, path, before, after, unit } = step;
    const file = !step.details.rename && asFile(after);
    if (file && !copy.stores.blobs.has(file.hash)) throw new PreconditionFailed('Its saved bytes are missing.');
    // A folder that does not exist yet holds no companions, and a FUSE disk would cache a lookup of its name.
    if (await this.hasParent(step)) await this.#checkCompanions(step);
    if (!isCompanionUnit(unit) && after !== null) return;
    const version = (await this.#target(step).has(path)) ? (await copy.host.observe(path)).version : null;
    if (version === after) return;
    if (version !== before) throw new PreconditionFailed(PATH_CHANGED);
    if (before !== FOLDER) return asFile(before) ? this.#target(step).checkNotOpen(path) : undefined;
    const unexpected = (await listAsInLedger(copy, path)).find(
      (name) => !removed.has(pathKey(copy, joinPath(path, name))),
    );
    if (unexpected !== undefined) throw new PreconditionFailed(`It also holds "${unexpected}".`);
  }
}
