import type { ApplyResult, FileDiff, Held, Review } from '../../../protocol/changes.ts';
import { Failure, messageOf } from '../../../protocol/failure.ts';
import type { Params, Result } from '../../../protocol/methods.ts';
import type { Comparison } from '../../../protocol/review.ts';
import type { Copy } from '../../folders/copy.ts';
import { damagedChanges, isInSandbox } from '../../folders/damage.ts';
import { diffOf, linesOf, partOf } from '../../folders/diff.ts';
import { lacksCommits } from '../../folders/git/commits.ts';
import { pull } from '../../folders/guest/pull.ts';
import { ancestorsOf, isValidPath } from '../../folders/names.ts';
import { fitsInTrash } from '../../folders/quota.ts';
import { discard, discardHunks, renameAdded, resolveConflict, storeVersion } from '../../folders/resolve.ts';
import {
  changeVersion,
  type Item,
  judge,
  listItems,
  locate,
  nameIn,
  reviewFingerprint,
  select,
  toChange,
} from '../../folders/review.ts';
import { takeBack } from '../../folders/set-aside.ts';
import { asFile } from '../../folders/version.ts';
import type { SyncFailures, Workspace } from '../../folders/workspace.ts';
import { listTrash, trashEntry } from '../../store/tables/trash.ts';
import type { Applies } from './applier.ts';
import type { Branches } from './branches.ts';
import type { Services } from '../services.ts';
import { DocumentComparer } from './documents.ts';
import type { Machine } from '../machine/machine.ts';
import { recordOf } from '../policy.ts';

const READ_SIZE = 1024 * 1024;
const RESOLVED = {
  host: 'The user had edited the same files and kept their own version, so your copy no longer has your changes to',
  merge: 'The user had edited the same files and merged the two versions, so your copy now also has their edits to',
};

/** What a person does with a task's changes. Only `compare` and `pull` need the sandbox. */
export class Reviewer {
  readonly #context: Services;
  readonly #workspace: Workspace;
  readonly #machine: Machine;
  readonly #applies: Applies;
  readonly #branches: Branches;
  readonly #documents: DocumentComparer;
  #problem: string | null = null;
  /** Why the sandbox did not start, when it was last needed to collect changes. */
  #unreachable: unknown = null;
  #listed: { writes: number | undefined; copies: readonly Copy[]; items: WeakRef<Item[]> } | null = null;

  constructor(context: Services, workspace: Workspace, machine: Machine, applies: Applies, branches: Branches) {
    this.#context = context;
    this.#workspace = workspace;
    this.#machine = machine;
    this.#applies = applies;
    this.#branches = branches;
    this.#documents = new DocumentComparer(context, workspace);
  }

  async list(refresh: boolean): Promise<Review> {
    // A sandbox that is starting is about to look at everything itself, which may take long.
    const starting = this.#machine.status.state === 'starting' && !this.#workspace.hasUncollected;
    if (refresh && !starting) await this.#fresh(async () => {});
    const { copies } = this.#workspace;
    const items = this.#applies.items();
    const gaps = copies.flatMap(({ facts }) => facts.uncollectable ?? []);
    if (this.#unreachable && this.#workspace.hasUncollected && !this.#machine.sandbox)
      gaps.push(messageOf(this.#unreachable));
    const left = copies.flatMap((copy) =>
      (copy.facts.left ?? [])
        .filter(({ path }) => !copy.ledger.get(path).pulled)
        .map(({ path, reason }) => ({ path: nameIn(copies, copy, path), reason })),
    );
    return {
      fingerprint: reviewFingerprint(items),
      changes: items.map(toChange),
      left,
      unavailable: this.#applies.unavailable(),
      problem: this.#problem ?? (gaps.join('\n') || null),
      incomplete: gaps.length > 0,
      repositories: this.#branches.list(),
      undoable: this.#applies.undoable(),
    };
  }

  diff(names: string[] | undefined): Promise<FileDiff[]> {
    return this.#context.folders.usingStore(async () => {
      const diffs: FileDiff[] = [];
      for (const item of this.#selectToShow(names)) diffs.push(await diffOf(item));
      return diffs;
    });
  }

  compare({ name, version }: Params<'changes/compare'>, signal: AbortSignal): Promise<Comparison> {
    return this.#documents.compare(this.#asSeen(name, version), signal);
  }

  lines({ name, version, from, count }: Params<'changes/lines'>): Promise<Result<'changes/lines'>> {
    return linesOf(this.#asSeen(name, version), from, count);
  }

  async read(name: string, offset: number): Promise<Result<'changes/read'>> {
    const file = asFile(this.#one(name).state.copy);
    if (!file) throw new Failure('usage', `The task has no file at "${name}".`);
    const data = await this.#context.folders.stores.blobs.readPart(file.hash, offset, READ_SIZE);
    return { data: data.toString('base64'), size: file.size, hash: file.hash };
  }

  async apply({ names, hunks, fingerprint, yes }: Params<'changes/apply'>, decider: string): Promise<ApplyResult> {
    const refused: Held[] = [];
    let wanted = names;
    // A name is taken from the sandbox first only when the caller has not pinned what it saw.
    if (names && !fingerprint) {
      await this.list(true);
      for (const name of names.filter((candidate) => this.#wasLeft(candidate))) {
        const { pulled, held } = await this.pull(name);
        refused.push(...held);
        if (pulled.length === 0 && held.length > 0) wanted = wanted?.filter((other) => other !== name);
      }
    }
    return this.#fresh(async (failures) => {
      this.#check(fingerprint);
      const items = judge(
        hunks ? [this.#onlyOne(wanted)] : this.#select(wanted),
        this.#context.gate.policy(this.#workspace.task),
      );
      const [first] = items;
      if (!first && this.#unreachable) throw this.#unreachable;
      const part =
        hunks && first ? await storeVersion(first.copy, await partOf(first, hunks, true), first.state.base) : null;
      const { applied, held } = await this.#applies.byHand(items, failures, yes ?? false, decider, part);
      return { applied, held: [...refused, ...held] };
    });
  }

  undo(number: number | undefined, decider: string): Promise<ApplyResult> {
    return this.#fresh(async () => {
      const result = await this.#applies.undo(number, decider);
      this.#tellModel(result.applied, 'The user undid an apply, so their folder no longer has your changes to');
      return result;
    }, false);
  }

  discard({ names, hunks, fingerprint }: Params<'changes/discard'>): Promise<Result<'changes/discard'>> {
    return this.#edit(fingerprint, async () => {
      const items = hunks ? [this.#onlyOne(names)] : this.#select(names);
      if (hunks) await discardHunks(items[0] as Item, hunks);
      else discard(items);
      const discarded = items.map(({ name }) => name);
      this.#tellModel(discarded, `The user discarded ${hunks ? 'some of ' : ''}your changes to`);
      return { discarded, restorable: this.#fitsInTrash(items) };
    });
  }

  resolve({ name, keep, fingerprint }: Params<'changes/resolve'>): Promise<Result<'changes/resolve'>> {
    return this.#edit(fingerprint, async () => {
      const item = this.#one(name);
      const others = this.#select([name]).filter(
        (each) => item.group && each.group === item.group && each.name !== item.name,
      );
      await resolveConflict(item, keep, others);
      if (keep !== 'task')
        this.#tellModel(
          [item, ...others].map((each) => each.name),
          RESOLVED[keep],
        );
      return { restorable: this.#fitsInTrash([item, ...others]) };
    });
  }

  /** Makes changes again of a discard, or of a conflict, that is in the trash. */
  restore(entry: string): Promise<{ restored: string[]; held: Held[] }> {
    return this.#edit(undefined, async () => {
      const { copies } = this.#workspace;
      const moved = [...takeBack(copies, trashEntry(this.#context.db, entry).id)];
      const restored = moved.flatMap(([copy, each]) => each.restored.map((path) => nameIn(copies, copy, path)));
      const held = moved.flatMap(([copy, each]) =>
        each.held.map(({ path, reason }) => ({ path: nameIn(copies, copy, path), reason })),
      );
      if (restored.length + held.length === 0 && listTrash(this.#context.db).some(({ id }) => id === entry))
        throw new Failure(
          'usage',
          'These changes belong to a folder that was removed from the task. Restore that first.',
        );
      this.#tellModel(restored, 'The user brought back your changes to');
      if (recordOf(this.#context.db, this.#workspace.task).turn === null) this.#applies.offer();
      return { restored, held };
    });
  }

  rename(name: string, to: string): Promise<void> {
    return this.#edit(undefined, async () => renameAdded(this.#one(name), to));
  }

  pull(name: string): Promise<Result<'changes/pull'>> {
    return this.#withSandbox(async () => {
      const { copies, link } = this.#workspace;
      const { copy, path } = locate(copies, name);
      if (!isValidPath(path)) throw new Failure('usage', `"${name}" is not a path inside the folder.`);
      const { pulled, held } = await pull(copy, link.sandbox, link.files, await this.#workspace.rulesOf(copy), path);
      return {
        pulled: pulled.map((each) => nameIn(copies, copy, each)),
        held: held.map((each) => ({ ...each, path: nameIn(copies, copy, each.path) })),
      };
    });
  }

  branch(params: Params<'changes/branch'>, decider: string): Promise<Result<'changes/branch'>> {
    return this.#fresh(async (failures) => {
      const copy = this.#branches.copyNamed(params.folder);
      // Half of the work would pass for all of it.
      const failure = failures.get(copy) ?? (this.#workspace.hasUncollected && this.#unreachable);
      if (failure) throw failure;
      const taken = await this.#branches.take(copy, params, decider);
      this.#applies.offer(false);
      return taken;
    });
  }

  /** Runs `work` on an up-to-date view of both sides, and then sends the sandbox what it changed. */
  async #fresh<T>(work: (failures: SyncFailures) => Promise<T>, wake = true): Promise<T> {
    const workspace = this.#workspace;
    if (wake)
      this.#unreachable = (await this.#needsSandbox())
        ? await this.#machine.ensure().then(
            () => null,
            (error: unknown) => error,
          )
        : null;
    return workspace.exclusive(async () => {
      const failures = await workspace.bringUpToDate({ host: 'all', collect: true });
      const problems = [...failures.values()].map(({ message }) => message);
      if (wake && this.#unreachable) problems.push(messageOf(this.#unreachable));
      const problem = [...new Set(problems)].join('\n') || null;
      if (problem !== this.#problem) this.#context.db.emit({ type: 'changes/updated', task: workspace.task });
      this.#problem = problem;
      if (failures.size === 0 && (await this.#branches.noticeDeleted()))
        this.#applies.offer(recordOf(this.#context.db, workspace.task).turn === null);
      const result = await work(failures);
      await workspace.bringUpToDate({ host: 'none', collect: false });
      return result;
    });
  }

  /** A sandbox that was cut off may hold changes that nobody has seen, and any may hold bytes that the store has lost. */
  async #needsSandbox(): Promise<boolean> {
    const { copies, folders, hasUncollected } = this.#workspace;
    if (hasUncollected || this.#machine.sandbox) return hasUncollected;
    if (copies.some((copy) => copy.facts.uncollectable !== undefined || lacksCommits(copy))) return true;
    const damaged = await folders.usingStore(() => Promise.all(copies.map(damagedChanges)));
    return damaged.flat().some(isInSandbox);
  }

  #edit<T>(fingerprint: string | undefined, work: () => Promise<T>): Promise<T> {
    return this.#fresh(async () => {
      this.#check(fingerprint);
      return work();
    });
  }

  async #withSandbox<T>(work: () => Promise<T>): Promise<T> {
    using _awake = this.#machine.hold();
    await this.#machine.ensure();
    return await this.#fresh(async (failures) => {
      for (const failure of failures.values()) throw failure;
      return work();
    });
  }

  #fitsInTrash(items: readonly Item[]): boolean {
    return fitsInTrash(
      this.#context.folders.stores,
      items.map(({ state }) => state.copy),
    );
  }

  #check(fingerprint: string | undefined): void {
    if (fingerprint === undefined || fingerprint === reviewFingerprint(listItems(this.#workspace.copies))) return;
    throw new Failure(
      'fingerprint_mismatch',
      'The changes are no longer the ones that you saw. Nothing was done: look at them again.',
    );
  }

  #select(names: readonly string[] | undefined): Item[] {
    const { copies } = this.#workspace;
    return select(copies, listItems(copies), names);
  }

  /** A window asks for each file that it shows. The list of all is made again only when anything has been stored. */
  #selectToShow(names: readonly string[] | undefined): Item[] {
    const { copies } = this.#workspace;
    const writes = this.#context.db.get<{ writes: number }>('SELECT total_changes() AS writes')?.writes;
    const last = this.#listed;
    const items = (last?.copies === copies && last.writes === writes && last.items.deref()) || listItems(copies);
    this.#listed = { writes, copies, items: new WeakRef(items) };
    return select(copies, items, names);
  }

  #one(name: string): Item {
    const items = this.#select([name]);
    const { path } = locate(this.#workspace.copies, name);
    const item = items.find(({ state }) => state.path.normalize() === path.normalize());
    if (!item) throw new Failure('usage', `"${name}" is not one change. Name a single file.`);
    return item;
  }

  #asSeen(name: string, version: string): Item {
    const item = this.#selectToShow([name]).find((each) => changeVersion(each) === version);
    if (!item) throw new Failure('fingerprint_mismatch', 'The file has changed since it was listed. Try again.');
    return item;
  }

  #onlyOne(names: readonly string[] | undefined): Item {
    if (names?.length !== 1) throw new Failure('usage', 'Hunks belong to one file. Name exactly one.');
    return this.#one(names[0] as string);
  }

  #wasLeft(name: string): boolean {
    const { copy, path } = locate(this.#workspace.copies, name);
    const places = [...ancestorsOf(path), path];
    return (copy.facts.left ?? []).some((left) => places.includes(left.path));
  }

  #tellModel(names: readonly string[], what: string): void {
    const { db, chat } = this.#context;
    const { task } = this.#workspace;
    const listed = names
      .slice(0, 20)
      .map((name) => JSON.stringify(name))
      .join(', ');
    if (names.length > 0 && recordOf(db, task).title)
      chat.addNotice(task, 'notice', '', `${what} ${listed}${names.length > 20 ? ' and more' : ''}.`);
  }
}
