import { syncDirectory } from '../../store/blobs.ts';
import type { Copy } from '../copy.ts';
import { reasonFor } from '../host/folder.ts';
import { ancestorsOf, joinPath, parentOf } from '../names.ts';
import { asFile, FOLDER, isLeaf, sameContent } from '../version.ts';
import { hasHappened, type Journal, type NumberedStep, type Outcome } from './journal.ts';
import { isGroup, keyOf, type PlannedStep, type Step } from './plan.ts';
import { Site } from './site.ts';
import { carryOut } from './step.ts';
import { CHANGED, Differs, InDoubt, NotEmpty, TAKEN, Torn } from './trouble.ts';

export interface Trouble {
  reason: string;
  /** A `temporary` failure, such as a lock or a full disk, may be gone at the next try. */
  kind: 'temporary' | 'permanent' | 'not empty';
}

/** The failures of a write, by `pathKey`. A path without an entry was written. */
export type Troubles = Map<string, Trouble>;

export type RunStep = PlannedStep & NumberedStep;

function troubleOf(error: unknown): Trouble {
  const kind = error instanceof NotEmpty ? 'not empty' : error instanceof Differs ? 'permanent' : 'temporary';
  return { reason: reasonFor(error), kind };
}

/** Carries out the steps of one journal, and tracks which other steps must be held when one fails. */
export class Run {
  readonly failures: Troubles = new Map();
  readonly #targets: ReadonlyMap<Copy, Site>;
  /** The units that must not be begun or continued, with the reason. */
  readonly #doomed = new Map<string, Trouble>();
  /**
   * The units in which a removal failed. Their other removals are skipped, but creations whose names are free still
   * happen.
   */
  readonly #stuck = new Map<string, Trouble>();
  /** The new files that could not be written, by hash. A file that was moving to such a path stays where it is. */
  readonly #stranded = new Map<string, Trouble>();

  /** For the old path of each rename, true once the file has moved, and otherwise the reason why it has not. */
  readonly #renames = new Map<string, Trouble | true>();
  /** All steps of the write, by `pathKey`. For a path that is removed and created again, this is the removal. */
  readonly #planned = new Map<string, Step>();
  /** Why the write cannot go on. The step that was under way is left to recovery. */
  halted: Trouble | null = null;

  private constructor(targets: ReadonlyMap<Copy, Site>) {
    this.#targets = targets;
  }

  /** Throws unless every real folder is present. */
  static async open(steps: readonly Step[], restoring: boolean): Promise<Run> {
    const targets = new Map<Copy, Site>();
    for (const { copy } of steps) if (!targets.has(copy)) targets.set(copy, await Site.open(copy, restoring));
    return new Run(targets);
  }

  get roots(): Journal['roots'] {
    return Object.fromEntries([...this.#targets].map(([copy, target]) => [copy.id, target.identity]));
  }

  /**
   * Checks every unit before it is begun, and blocks those that would fail. So nothing is removed for a replacement
   * that cannot follow, and no group of companions is changed in part.
   */
  async checkRooms(steps: readonly PlannedStep[], all: readonly Step[] = steps): Promise<void> {
    const removed = new Set(steps.filter((step) => step.after === null).map((step) => keyOf(step.copy, step.path)));
    for (const step of all.toReversed()) this.#planned.set(keyOf(step.copy, step.path), step);
    for (const step of steps) {
      if (step.unit === null || this.#doomed.has(step.unit)) continue;
      const failure = await this.#checkPart(step, removed).catch(troubleOf);
      if (!failure) continue;
      this.#doom(step, failure);
    }
    // A file that moves away as part of a replacement is removed before its new name is tried, so that name is checked
    // now.
    const units = new Map(steps.filter(({ unit }) => unit).map((step) => [keyOf(step.copy, step.path), step]));
    for (const step of steps) {
      const source = step.details.from !== undefined && units.get(keyOf(step.copy, step.details.from));
      if (source && step.before === null && isLeaf(step.after) && (await this.#isTaken(step, removed)))
        this.#doom({ ...step, unit: source.unit }, troubleOf(new Differs(TAKEN)));
    }
  }

  /**
   * Carries out one step, unless an earlier failure holds it. A failure is added to `failures` instead of being thrown.
   */
  async attempt(step: RunStep, journal: Journal): Promise<Outcome> {
    const { copy, path, before, after, unit } = step;
    const stuck = this.#stuck.get(unit ?? '');
    const renamed = after === null ? this.#renames.get(keyOf(copy, path)) : undefined;
    if (renamed === true) return { version: null, wrote: true, moved: true };
    const stranded = step.details.rename ? renamed : this.#stranded.get(asFile(before)?.hash ?? '');
    const moving = after === null ? (stuck ?? stranded) : undefined;
    const source = step.details.rename && after !== null ? keyOf(copy, step.details.from ?? '') : null;
    let failure = this.failures.get(keyOf(copy, path)) ?? this.#doomed.get(unit ?? '') ?? moving;
    let outcome: Outcome = null;
    try {
      if (!failure) {
        const leaving = this.#planned.get(source ?? '');
        if (!isGroup(unit)) for (const each of [step, leaving]) if (each) await this.#checkCompanions(each);
        const written = await carryOut(step, journal.temporariesFor(step), this.#target(step), leaving);
        if (source && written.moved) this.#renames.set(source, true);
        return written;
      }
    } catch (error) {
      if (error instanceof Torn) this.halted = troubleOf(error);
      if (error instanceof InDoubt) outcome = await this.#findOutAfterFailure(step);
      // A rename can report a failure although it has happened, and has then removed the old path too.
      if (source && outcome && !(await copy.host.stat(step.details.from ?? '').catch(() => true))) {
        this.#target(step).noteName(step.details.from ?? '', false);
        this.#renames.set(source, true);
      }
      if (hasHappened(outcome)) {
        this.#target(step).noteName(path, after !== null);
        return outcome;
      }
      // If a parent folder could not be created, its failure is the real reason.
      const above = after === null ? [] : ancestorsOf(path).map((parent) => this.failures.get(keyOf(copy, parent)));
      failure = above.find(Boolean) ?? stuck ?? troubleOf(error);
    }
    if (unit && failure.kind === 'not empty') failure = { ...failure, kind: 'permanent' };
    if (unit && after === null) this.#stuck.set(unit, failure);
    if (isGroup(unit)) this.#doom(step, failure);
    this.failures.set(keyOf(copy, path), failure);
    const file = (before === null || step.details.from !== undefined) && asFile(after);
    const kept = {
      ...failure,
      reason: `It was kept, because "${path}" could not be written in its stead. ${failure.reason}`,
    };
    if (source) this.#renames.set(source, kept);
    else if (file && file.size > 0) this.#stranded.set(file.hash, kept);
    return outcome;
  }

  /** Whether a real folder has gone missing, in which case the latest checks and writes there prove nothing. */
  async wentAway(): Promise<boolean> {
    for (const target of this.#targets.values()) if (await target.wentAway()) return true;
    return false;
  }

  /** Looks at the disk to find out whether a step that may have begun has happened. */
  async findOut(step: Step): Promise<Outcome> {
    const { copy, path, before, after } = step;
    try {
      const version = (await this.#target(step).has(path)) ? (await copy.host.observe(path)).version : null;
      if (version === before) return null;
      if (sameContent(version, after)) return { version, wrote: true };
    } catch (error) {
      reasonFor(error);
    }
    const old = asFile(before);
    // A file is replaced only after it has been backed up, so without a backup the step did not happen.
    return isLeaf(before) && (!old || copy.stores.blobs.has(old.hash)) ? 'unsure' : null;
  }

  /** Flushes the steps' directories to the disk. Returns false if a real folder went missing meanwhile. */
  async settle(steps: readonly Step[]): Promise<boolean> {
    const directories = new Map(steps.map((step) => [keyOf(step.copy, parentOf(step.path)), step]));
    for (const step of directories.values()) {
      const { host } = step.copy;
      if (await this.hasParent(step)) await syncDirectory(host.at(parentOf(step.path)), host.io);
    }
    return !(await this.wentAway());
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

  #target({ copy }: Step): Site {
    return this.#targets.get(copy) as Site;
  }

  #doom({ path, unit }: PlannedStep, failure: Trouble): void {
    if (unit === null || this.#doomed.has(unit)) return;
    const whole = isGroup(unit) ? 'files that only make sense together, which' : 'a replacement that';
    this.#doomed.set(unit, { ...failure, reason: `It is part of ${whole} "${path}" holds up. ${failure.reason}` });
  }

  async #checkCompanions(step: Step): Promise<void> {
    if (!asFile(step.before) && !asFile(step.after)) return;
    await this.#target(step).checkCompanions(step, (other) => this.#planned.has(keyOf(step.copy, other)));
  }

  #findOutAfterFailure(step: Step): Promise<Outcome> {
    this.#target(step).forgetNamesBeside(step.path);
    return this.findOut(step);
  }

  async #isTaken({ copy, path, after }: Step, removed: ReadonlySet<string>): Promise<boolean> {
    if (removed.has(keyOf(copy, path)) || !(await this.has(copy, path))) return false;
    return !sameContent((await copy.host.observe(path).catch(() => null))?.version ?? null, after);
  }

  async #checkPart(step: PlannedStep, removed: ReadonlySet<string>): Promise<void> {
    const { copy, path, before, after, unit } = step;
    const file = !step.details.rename && asFile(after);
    if (file && !copy.stores.blobs.has(file.hash)) throw new Differs('Its saved bytes are missing.');
    // A folder that does not exist yet holds no companions, and a FUSE disk would cache a lookup of its name.
    if (await this.hasParent(step)) await this.#checkCompanions(step);
    if (!isGroup(unit) && after !== null) return;
    const version = (await this.#target(step).has(path)) ? (await copy.host.observe(path)).version : null;
    if (version === after) return;
    if (version !== before) throw new Differs(CHANGED);
    if (before !== FOLDER) return asFile(before) ? this.#target(step).checkNotOpen(path) : undefined;
    const stranger = (await copy.host.list(path)).find((name) => !removed.has(keyOf(copy, joinPath(path, name))));
    if (stranger !== undefined) throw new Differs(`It also holds "${stranger}".`);
  }
}
