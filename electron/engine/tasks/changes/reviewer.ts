import type { ApplyResult, FileDiff, HeldPath, Review } from '../../../protocol/changes.ts';
import type { DocumentComparison, DocumentDrawing } from '../../../protocol/document-diff.ts';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import type { Params, Result } from '../../../protocol/methods.ts';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import { buildDiff, buildPartialText, readTaskLines } from '../../folders/changes/diff.ts';
import {
  discardChanges,
  discardHunks,
  renameAddedFile,
  resolveConflict,
  storeVersion,
} from '../../folders/changes/resolve.ts';
import {
  changeVersion,
  judgeItems,
  listItems,
  type ReviewItem,
  resolveChangeName,
  reviewFingerprint,
  selectItems,
  toChange,
  toChangeName,
} from '../../folders/changes/review.ts';
import type { Copy } from '../../folders/copy.ts';
import { pullWithheldFiles } from '../../folders/guest/pull.ts';
import { restoreTrashedChanges } from '../../folders/history/trashed-changes.ts';
import { ancestorsOf, isValidPath } from '../../folders/state/paths.ts';
import { asFile } from '../../folders/state/version.ts';
import { fitsInTrash } from '../../folders/storage/quota.ts';
import type { Workspace } from '../../folders/workspace.ts';
import { getTask, isInTurn } from '../../store/tables/tasks.ts';
import { getTrashEntry, listTrash } from '../../store/tables/trash.ts';
import type { SandboxLease } from '../machine/lease.ts';
import type { Services } from '../services.ts';
import type { Applier, Selection } from './applier.ts';
import type { ApplyApprovals } from './approvals.ts';
import type { Branches } from './branches.ts';
import { DocumentComparer } from './documents.ts';
import { listJudgedChanges, listLeftPaths, listUnavailablePaths, nameHeld, nameRestored } from './listing.ts';
import type { ChangeRefresher } from './refresher.ts';

const READ_SIZE = 1024 * 1024;
const RESOLUTION_NOTES = {
  host: 'The user had edited the same files and kept their own version, so your copy no longer has your changes to',
  merge: 'The user had edited the same files and merged the two versions, so your copy now also has their edits to',
};

type ReviewerServices = Pick<Services, 'db' | 'gate' | 'chat' | 'folders' | 'isolations'>;

export interface ReviewerParts {
  workspace: Workspace;
  machine: SandboxLease;
  refresher: ChangeRefresher;
  approvals: ApplyApprovals;
  applier: Applier;
  branches: Branches;
}

/** What a person does with a task's changes: list, read, apply, discard, resolve, or take as a branch. */
export class Reviewer {
  readonly #services: ReviewerServices;
  readonly #parts: ReviewerParts;
  readonly #workspace: Workspace;
  readonly #documents: DocumentComparer;
  #cachedList: { writes: number | undefined; copies: readonly Copy[]; items: WeakRef<ReviewItem[]> } | null = null;

  constructor(services: ReviewerServices, parts: ReviewerParts) {
    this.#services = services;
    this.#parts = parts;
    this.#workspace = parts.workspace;
    this.#documents = new DocumentComparer(services, parts.workspace);
  }

  /** Collects the sandbox's changes and scans the real folders. */
  async refresh(): Promise<void> {
    const { machine, refresher } = this.#parts;
    // A sandbox that is starting is about to look at everything itself, which may take long.
    if (machine.status.state !== 'starting' || this.#workspace.hasUncollected) await refresher.run(async () => {});
  }

  /** The changes as the host last saw them. */
  list(): Review {
    const { refresher, applier, branches } = this.#parts;
    const { copies } = this.#workspace;
    const items = listJudgedChanges(this.#services.gate, this.#workspace);
    const gaps = copies.flatMap(({ facts }) => facts.uncollectable ?? []);
    if (refresher.wakeError && refresher.isIncomplete) gaps.push(getErrorMessage(refresher.wakeError));
    return {
      fingerprint: reviewFingerprint(items),
      changes: items.map(toChange),
      left: listLeftPaths(this.#workspace),
      unavailable: listUnavailablePaths(this.#workspace),
      problem: refresher.problem ?? (gaps.join('\n') || null),
      incomplete: gaps.length > 0,
      repositories: branches.list(),
      undoable: applier.countUndoable(),
    };
  }

  diff(names: string[] | undefined): Promise<FileDiff[]> {
    return this.#services.folders.usingStore(async () => {
      const diffs: FileDiff[] = [];
      for (const item of this.#selectCached(names)) diffs.push(await buildDiff(item));
      return diffs;
    });
  }

  compare({ name, version }: Params<'changes/compare'>, signal: AbortSignal): Promise<DocumentComparison> {
    return this.#documents.compare(this.#findVersion(name, version), signal);
  }

  draw({ name, version }: Params<'changes/draw'>, signal: AbortSignal): Promise<DocumentDrawing> {
    return this.#documents.draw(this.#findVersion(name, version), signal);
  }

  lines({ name, version, from, count }: Params<'changes/lines'>): Promise<Result<'changes/lines'>> {
    return readTaskLines(this.#findVersion(name, version), from, count);
  }

  async read(name: string, offset: number): Promise<Result<'changes/read'>> {
    const file = asFile(this.#findOne(name).state.copy);
    if (!file) throw new Failure('usage', `The task has no file at "${name}".`);
    const data = await this.#services.folders.stores.blobs.readPart(file.hash, offset, READ_SIZE);
    return { data: data.toString('base64'), size: file.size, hash: file.hash };
  }

  async apply({ names, hunks, fingerprint, yes }: Params<'changes/apply'>, actor: string): Promise<ApplyResult> {
    let wanted = names;
    let left: string[] | undefined;
    const select = async (): Promise<Selection> => {
      // A named path that was left in the sandbox is pulled first, unless the caller has pinned the changes that it saw.
      if (!left) {
        left = names?.filter((name) => !fingerprint && this.#isLeftInSandbox(name)) ?? [];
        if (left.length > 0) return { items: [], part: null };
      }
      this.#checkFingerprint(fingerprint);
      const policy = this.#services.gate.getPolicy(this.#workspace.task);
      const items = judgeItems(hunks ? [this.#findOnlyNamed(wanted)] : this.#select(wanted), policy);
      const [first] = items;
      if (!hunks || !first) return { items, part: null };
      return {
        items,
        part: await storeVersion(first.copy, await buildPartialText(first, hunks, true), first.state.base),
      };
    };
    const apply = (): Promise<ApplyResult> =>
      this.#parts.applier.apply({ trigger: 'selection', select, yes: yes ?? false, actor });
    const result = await apply();
    if (!left?.length) return result;
    const refused: HeldPath[] = [];
    for (const name of left) {
      const { pulled, held } = await this.pull(name);
      refused.push(...held);
      if (pulled.length === 0 && held.length > 0) wanted = wanted?.filter((other) => other !== name);
    }
    const { applied, held } = await apply();
    return { applied, held: [...refused, ...held] };
  }

  undo(number: number | undefined, actor: string): Promise<ApplyResult> {
    const undo = async (): Promise<ApplyResult> => {
      const result = await this.#parts.applier.undo(number, actor);
      this.#tellModel(result.applied, 'The user undid an apply, so their folder no longer has your changes to');
      return result;
    };
    // An undo needs nothing from the sandbox.
    return this.#parts.refresher.run(undo, { wake: false });
  }

  discard({ names, hunks, fingerprint }: Params<'changes/discard'>): Promise<Result<'changes/discard'>> {
    return this.#editChanges(fingerprint, async () => {
      const items = hunks ? [this.#findOnlyNamed(names)] : this.#select(names);
      if (hunks) await discardHunks(items[0] as ReviewItem, hunks);
      else discardChanges(items);
      const discarded = items.map(({ name }) => name);
      this.#tellModel(discarded, `The user discarded ${hunks ? 'some of ' : ''}your changes to`);
      return { discarded, restorable: this.#fitsInTrash(items) };
    });
  }

  resolve({ name, keep, fingerprint }: Params<'changes/resolve'>): Promise<Result<'changes/resolve'>> {
    return this.#editChanges(fingerprint, async () => {
      const item = this.#findOne(name);
      const others = this.#select([name]).filter(
        (each) => item.group && each.group === item.group && each.name !== item.name,
      );
      await resolveConflict(item, keep, others);
      if (keep !== 'task')
        this.#tellModel(
          [item, ...others].map((each) => each.name),
          RESOLUTION_NOTES[keep],
        );
      return { restorable: this.#fitsInTrash([item, ...others]) };
    });
  }

  /** Brings back from the trash the changes that were discarded, or given up in a conflict. */
  restore(entry: string): Promise<{ restored: string[]; held: HeldPath[] }> {
    return this.#editChanges(undefined, async () => {
      const { copies } = this.#workspace;
      const { id } = getTrashEntry(this.#services.db, entry);
      const { restored, held } = nameRestored(copies, () => [...restoreTrashedChanges(copies, id)]);
      if (restored.length + held.length === 0 && listTrash(this.#services.db).some((each) => each.id === id))
        throw new Failure(
          'usage',
          'These changes belong to a folder that was removed from the task. Restore that first.',
        );
      this.#tellModel(restored, 'The user brought back your changes to');
      if (!isInTurn(this.#services.db, this.#workspace.task)) this.#parts.approvals.offer();
      return { restored, held };
    });
  }

  rename(name: string, to: string): Promise<void> {
    return this.#editChanges(undefined, async () => {
      renameAddedFile(this.#findOne(name), to);
      this.#tellModel([to], `The user renamed your new file ${JSON.stringify(name)} to`);
    });
  }

  pull(name: string): Promise<Result<'changes/pull'>> {
    return this.#withSandbox(async () => {
      const { copies, guestSync: link } = this.#workspace;
      const { copy, path } = resolveChangeName(copies, name);
      if (!isValidPath(path)) throw new Failure('usage', `"${name}" is not a path inside the folder.`);
      const { pulled, held } = await pullWithheldFiles(
        copy,
        link.sandbox,
        link.files,
        await this.#workspace.getRules(copy),
        path,
      );
      return {
        pulled: pulled.map((each) => toChangeName(copies, copy, each)),
        held: nameHeld(copies, copy, held),
      };
    });
  }

  takeBranch(params: Params<'changes/branch'>, actor: string): Promise<Result<'changes/branch'>> {
    const { refresher, branches, approvals } = this.#parts;
    return refresher.run(async (failures) => {
      const copy = branches.findCopy(params.folder);
      // A branch with half of the work would pass for all of it.
      const failure = failures.get(copy) ?? (this.#workspace.hasUncollected && refresher.wakeError);
      if (failure) throw failure;
      const taken = await branches.take(copy, params, actor);
      approvals.withdrawOutdatedOffer();
      return taken;
    });
  }

  #editChanges<T>(fingerprint: string | undefined, work: () => Promise<T>): Promise<T> {
    return this.#parts.refresher.run(async () => {
      this.#checkFingerprint(fingerprint);
      return work();
    });
  }

  async #withSandbox<T>(work: () => Promise<T>): Promise<T> {
    using _awake = this.#parts.machine.hold();
    await this.#parts.machine.ensure();
    return await this.#parts.refresher.run(async (failures) => {
      for (const failure of failures.values()) throw failure;
      return work();
    });
  }

  #fitsInTrash(items: readonly ReviewItem[]): boolean {
    return fitsInTrash(
      this.#services.folders.stores,
      items.map(({ state }) => state.copy),
    );
  }

  #checkFingerprint(fingerprint: string | undefined): void {
    if (fingerprint === undefined || fingerprint === reviewFingerprint(listItems(this.#workspace.copies))) return;
    throw new Failure(
      'fingerprint_mismatch',
      'The changes are no longer the ones that you saw. Nothing was done: look at them again.',
    );
  }

  #select(names: readonly string[] | undefined): ReviewItem[] {
    const { copies } = this.#workspace;
    return selectItems(copies, listItems(copies), names);
  }

  /** A window asks for each file that it shows, so the list of changes is reused until the database is next written. */
  #selectCached(names: readonly string[] | undefined): ReviewItem[] {
    const { copies } = this.#workspace;
    const writes = this.#services.db.value<number>('SELECT total_changes()');
    const last = this.#cachedList;
    const items = (last?.copies === copies && last.writes === writes && last.items.deref()) || listItems(copies);
    this.#cachedList = { writes, copies, items: new WeakRef(items) };
    return selectItems(copies, items, names);
  }

  #findOne(name: string): ReviewItem {
    const items = this.#select([name]);
    const { path } = resolveChangeName(this.#workspace.copies, name);
    const item = items.find(({ state }) => state.path.normalize() === path.normalize());
    if (!item) throw new Failure('usage', `"${name}" is not one change. Name a single file.`);
    return item;
  }

  #findVersion(name: string, version: string): ReviewItem {
    const item = this.#selectCached([name]).find((each) => changeVersion(each) === version);
    if (!item) throw new Failure('fingerprint_mismatch', 'The file has changed since it was listed. Try again.');
    return item;
  }

  #findOnlyNamed(names: readonly string[] | undefined): ReviewItem {
    if (names?.length !== 1) throw new Failure('usage', 'Hunks belong to one file. Name exactly one.');
    return this.#findOne(names[0] as string);
  }

  #isLeftInSandbox(name: string): boolean {
    const { copy, path } = resolveChangeName(this.#workspace.copies, name);
    const places = [...ancestorsOf(path), path];
    return (copy.facts.left ?? []).some((left) => places.includes(left.path));
  }

  #tellModel(names: readonly string[], what: string): void {
    const { db, chat } = this.#services;
    const { task } = this.#workspace;
    const listed = names
      .slice(0, 20)
      .map((name) => JSON.stringify(name))
      .join(', ');
    if (names.length > 0 && getTask(db, task).title)
      chat.tellAgent(task, MAIN_AGENT, `${what} ${listed}${names.length > 20 ? ' and more' : ''}.`);
  }
}
