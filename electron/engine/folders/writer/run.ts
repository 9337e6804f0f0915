import { syncDirectory } from '../../store/blobs.ts';
import type { Copy } from '../copy.ts';
import { reasonFor } from '../host/folder.ts';
import { ancestorsOf, joinPath, parentOf } from '../names.ts';
import { asFile, FOLDER, isLeaf, sameContent } from '../version.ts';
import type { Journal, NumberedStep, Outcome } from './journal.ts';
import { keyOf, type PlannedStep, type Step } from './plan.ts';
import { Differs, Site } from './site.ts';
import { CHANGED, carryOut, InDoubt, NotEmpty } from './step.ts';

export interface Trouble {
  reason: string;
  /** `passing` trouble, such as a lock or a full disk, may be gone at the next try. */
  kind: 'passing' | 'lasting' | 'not empty';
}

/** By `keyOf`. A path without an entry was written. */
export type Troubles = Map<string, Trouble>;

export type RunStep = PlannedStep & NumberedStep;

function troubleOf(error: unknown): Trouble {
  const kind = error instanceof NotEmpty ? 'not empty' : error instanceof Differs ? 'lasting' : 'passing';
  return { reason: reasonFor(error), kind };
}

/** Carries out the steps of one journal, and keeps track of how trouble with one path bears on others. */
export class Run {
  readonly troubles: Troubles = new Map();
  readonly #sites: ReadonlyMap<Copy, Site>;
  /** By room: the replacements that must not be begun. */
  readonly #doomed = new Map<string, Trouble>();
  /** By room: a removal was held, so the others are not worth making. Whatever has room is still created. */
  readonly #stuck = new Map<string, Trouble>();
  /** By hash: new files that were held. A file that was moving there stays where it is. */
  readonly #stranded = new Map<string, Trouble>();

  private constructor(sites: ReadonlyMap<Copy, Site>) {
    this.#sites = sites;
  }

  /** Throws unless every folder is there. */
  static async open(steps: readonly Step[], restoring: boolean): Promise<Run> {
    const sites = new Map<Copy, Site>();
    for (const { copy } of steps) if (!sites.has(copy)) sites.set(copy, await Site.open(copy, restoring));
    return new Run(sites);
  }

  /** Nothing is removed to make room for something that is seen to be unable to follow. */
  async checkRooms(steps: readonly PlannedStep[]): Promise<void> {
    const removed = new Set(steps.filter((step) => step.after === null).map((step) => keyOf(step.copy, step.path)));
    for (const step of steps) {
      if (step.room === null || this.#doomed.has(step.room)) continue;
      const trouble = await this.#checkPart(step, removed).catch(troubleOf);
      if (!trouble) continue;
      const reason = `It is part of a replacement that "${step.path}" holds up. ${trouble.reason}`;
      this.#doomed.set(step.room, { ...trouble, reason });
    }
  }

  async attempt(step: RunStep, journal: Journal): Promise<Outcome> {
    const { copy, path, before, after, room } = step;
    const stuck = this.#stuck.get(room ?? '');
    const moving = after === null ? (stuck ?? this.#stranded.get(asFile(before)?.hash ?? '')) : undefined;
    let trouble = this.troubles.get(keyOf(copy, path)) ?? this.#doomed.get(room ?? '') ?? moving;
    let outcome: Outcome = null;
    try {
      if (!trouble) return await carryOut(step, journal.temporaryFor(step), this.#site(step));
    } catch (error) {
      if (error instanceof InDoubt) outcome = await this.#findOutAfterFailure(step);
      if (outcome && outcome !== 'unsure') return outcome;
      // A parent that could not be made knows the real reason.
      const above = after === null ? [] : ancestorsOf(path).map((parent) => this.troubles.get(keyOf(copy, parent)));
      trouble = above.find(Boolean) ?? stuck ?? troubleOf(error);
    }
    if (room && trouble.kind === 'not empty') trouble = { ...trouble, kind: 'lasting' };
    if (room && after === null) this.#stuck.set(room, trouble);
    this.troubles.set(keyOf(copy, path), trouble);
    const file = before === null && asFile(after);
    if (file && file.size > 0) {
      const reason = `It was kept, because "${path}" could not be written in its stead. ${trouble.reason}`;
      this.#stranded.set(file.hash, { ...trouble, reason });
    }
    return outcome;
  }

  /** Whether a step that may have been begun has happened. */
  async findOut(step: Step): Promise<Outcome> {
    const { copy, path, before, after } = step;
    try {
      const version = (await this.#site(step).has(path)) ? (await copy.host.observe(path)).version : null;
      if (version === before) return null;
      if (sameContent(version, after)) return { version, wrote: true };
    } catch (error) {
      reasonFor(error);
    }
    const old = asFile(before);
    // A file is replaced only once it has been saved.
    return isLeaf(before) && (!old || copy.stores.blobs.has(old.hash)) ? 'unsure' : null;
  }

  /** Makes the steps durable. False when a folder went away, so that what was seen or done there proves nothing. */
  async settle(steps: readonly Step[]): Promise<boolean> {
    const directories = new Map(steps.map((step) => [keyOf(step.copy, parentOf(step.path)), step]));
    for (const step of directories.values()) {
      const { host } = step.copy;
      if (await this.hasParent(step)) await syncDirectory(host.at(parentOf(step.path)), host.io);
    }
    for (const site of this.#sites.values()) if (await site.wentAway()) return false;
    return true;
  }

  hasParent(step: Step): Promise<boolean> {
    return this.#site(step)
      .hasFolder(parentOf(step.path))
      .catch(() => false);
  }

  #site({ copy }: Step): Site {
    return this.#sites.get(copy) as Site;
  }

  async #findOutAfterFailure(step: Step): Promise<Outcome> {
    const gone = await step.copy.host.stat(step.path).then(
      (stats) => stats === null,
      () => false,
    );
    if (gone) this.#site(step).noteName(step.path, false);
    return this.findOut(step);
  }

  async #checkPart(step: Step, removed: ReadonlySet<string>): Promise<void> {
    const { copy, path, before, after } = step;
    const file = asFile(after);
    if (file && !copy.stores.blobs.has(file.hash)) throw new Differs('Its saved bytes are missing.');
    if (after !== null || !(await this.#site(step).has(path))) return;
    if ((await copy.host.observe(path)).version !== before) throw new Differs(CHANGED);
    if (before !== FOLDER) return this.#site(step).checkNotOpen(path);
    const stranger = (await copy.host.list(path)).find((name) => !removed.has(keyOf(copy, joinPath(path, name))));
    if (stranger !== undefined) throw new Differs(`It also holds "${stranger}".`);
  }
}
