import { Failure } from '../../../../protocol/failure.ts';
import { hasEverChanged } from '../../history/history.ts';
import { wasConflictResolved } from '../../history/saved-states.ts';
import { asFile } from '../../state/version.ts';
import { BlobConverter } from '../filters/convert.ts';
import { type Checkout, toFolderPath } from '../host/checkout.ts';
import type { GitConfig } from '../host/config.ts';
import type { TreeChanges, TreeEntries } from '../host/objects.ts';
import {
  findExistingObjects,
  GITLINK,
  type GitEntry,
  isReachable,
  isSameEntry,
  readTreeEntries,
} from '../host/objects.ts';
import { tryGit } from '../host/run.ts';
import type { ScratchObjects } from '../host/scratch.ts';
import { readStatus } from '../host/status.ts';
import { leafOrNull } from '../work/earlier-work.ts';
import { type CommitFile, type DeliveredBranch, listCommitFiles, type MirroredState } from '../work/records.ts';
import type { SandboxBranch } from '../work/sandbox-branches.ts';
import { composeEdits } from './compose-edits.ts';
import {
  BranchConflictError,
  type BranchContext,
  changesFile,
  checkOutsideGit,
  dropUncommittableEdits,
  editInCommit,
  editsInLedger,
  findLastChanges,
  formatNames,
  LEFT_OFF,
  requireNoConflicts,
  staysInSandbox,
} from './files.ts';
import { CONFLICT, type MergeOutcome, type PathWork, WorkSeparator } from './separate.ts';
import { UncommittedLines } from './uncommitted-lines.ts';

/** The result of building the branch in a submodule that is checked out. */
export interface SubmoduleResult {
  commit: string;
  /** Maps the id of each of the task's commits to the commit that replaces it on the branch. */
  ids: ReadonlyMap<string, string>;
  /** The task has deleted all of the submodule's files. */
  isRemoved: boolean;
}

export interface BranchSpec {
  /** The commit that the task's work goes on top of. `onto` names it in messages. */
  base: string;
  onto: string;
  sandboxBranch: SandboxBranch;
  mirrored: MirroredState | undefined;
  /** The existing branch that is to move forward. */
  previous: DeliveredBranch | null;
  /** The results for the repository's submodules, by path. */
  submodules: ReadonlyMap<string, SubmoduleResult>;
}

/** Works out what a branch has at each path of one repository, both in the end and after each of the task's commits. */
export class BranchContents {
  /** The files of the base commit. */
  readonly base: TreeEntries;
  readonly separator: WorkSeparator;
  /**
   * The files of each commit of the user's that the task has checked out or merged, and that the base does not include.
   */
  readonly merged = new Map<string, TreeEntries>();
  readonly notes: string[] = [];
  /** What the branch has in the end, at each path that the task has worked on. */
  final: TreeChanges = new Map();
  readonly #context: BranchContext;
  readonly #scratch: ScratchObjects;
  readonly #checkout: Checkout;
  readonly #spec: BranchSpec;
  readonly #settings: GitConfig;
  readonly #converter: BlobConverter;
  /** The files that each of the task's commits changes. */
  readonly #files = new Map<string, CommitFile[]>();
  readonly #lastChanges: ReadonlyMap<string, CommitFile>;
  /** The files of the user's commit that the task's commits were made on, if that is older than the base. */
  #olderBase: TreeEntries | null = null;
  #uncommittedLines: UncommittedLines | null = null;
  #renamed = new Set<string>();
  readonly #untracked = new Set<string>();
  /** For a path that ends up as it is in the base, whether the task's own commits revert it. */
  readonly #isReverted = new Map<string, boolean>();

  private constructor(
    context: BranchContext,
    scratch: ScratchObjects,
    settings: GitConfig,
    spec: BranchSpec,
    base: TreeEntries,
  ) {
    this.#context = context;
    this.#scratch = scratch;
    this.#checkout = scratch.checkout;
    this.#spec = spec;
    this.#settings = settings;
    this.base = base;
    this.#converter = new BlobConverter(context.copy, scratch, settings, spec.base, base);
    this.separator = new WorkSeparator(scratch, this.#converter, spec.base, base);
    // What the user had staged was in the sandbox's index too, so the task's next commit includes it. It is left out
    // here.
    const staged = new Set(spec.mirrored?.staged.map(({ id }) => id));
    for (const { id } of spec.sandboxBranch.commits)
      this.#files.set(
        id,
        listCommitFiles(context.copy, this.#checkout.path, id).filter(({ entry }) => !staged.has(entry?.id ?? '')),
      );
    this.#lastChanges = findLastChanges(spec.sandboxBranch, (id) => this.#files.get(id) ?? []);
  }

  /** Throws a BranchConflictError when the work cannot be put on top of the base. */
  static async compute(
    context: BranchContext,
    scratch: ScratchObjects,
    settings: GitConfig,
    spec: BranchSpec,
  ): Promise<BranchContents> {
    const base = await readTreeEntries(scratch.place, spec.base, scratch.checkout.prefix);
    const work = new BranchContents(context, scratch, settings, spec, base);
    await work.#findUsersCommits();
    await work.#findFinal();
    return work;
  }

  /** Whether a commit that the task has merged or checked out has this entry at the path. */
  isMerged(path: string, entry: GitEntry | null | undefined): boolean {
    return [...this.merged.values()].some((files) => isSameEntry(files.get(path), entry));
  }

  /** Returns what one of the task's commits changes on the branch. */
  async changesInCommit(commit: string): Promise<TreeChanges> {
    const changes = new Map<string, GitEntry | null>();
    for (const file of this.#files.get(commit) ?? []) {
      const entry = await this.#changeAt(file);
      if (entry !== undefined) changes.set(file.path, entry);
    }
    return changes;
  }

  /** Finds the user's commits that the task's commits build on, and fills `merged` and `#olderBase` from them. */
  async #findUsersCommits(): Promise<void> {
    const { sandboxBranch, mirrored, base, previous } = this.#spec;
    if (!mirrored) return;
    const { top, prefix } = this.#checkout;
    const others = [
      ...new Set([...sandboxBranch.commits.flatMap(({ parents }) => parents), sandboxBranch.tip]).difference(
        this.#files,
      ),
    ];
    // The task did not choose these commits: its HEAD followed the user's. The user may have rewritten them since.
    const followed = [base, previous?.base ?? '', ...mirrored.heads.map(({ commit }) => commit)];
    let latest = '';
    for (const id of others.filter(Boolean)) {
      const head = mirrored.heads.findLast(({ inSandbox }) => inSandbox === id)?.commit;
      // In a folder below the repository's top, commit ids differ from the user's, so what the task merged counts as
      // its work.
      const commit = head ?? (prefix ? '' : id);
      if (!commit || (await findExistingObjects(top, [commit])).size === 0) continue;
      if (head || (await isReachable(top, commit, followed))) {
        if (!latest || !(await isReachable(top, commit, [latest]))) latest = commit;
      } else if (await isReachable(top, commit, mirrored.tips))
        this.merged.set(commit, await readTreeEntries(top, commit));
    }
    // That commit may be on another branch of the user's, even the task's own branch, so the common ancestor is used.
    const common = latest && base && latest !== base && (await tryGit(top, 'merge-base', latest, base));
    if (common && common !== base) this.#olderBase = await readTreeEntries(top, common, prefix);
  }

  /** Finds the edits of files, and the submodules that the task has added, moved to another commit or removed. */
  async #findEdits(status: ReadonlyMap<string, string>): Promise<{ edits: Map<string, PathWork>; links: TreeChanges }> {
    const [context, checkout] = [this.#context, this.#checkout];
    const { sandboxBranch, submodules } = this.#spec;
    const found = sandboxBranch.isCheckedOut ? editsInLedger(context, checkout) : new Map<string, PathWork>();
    const edits = this.#settings.isOn('core.precomposeunicode') ? composeEdits(found, this.base) : found;
    const links = new Map<string, GitEntry | null>();
    for (const [path, file] of this.#lastChanges) {
      const name = toFolderPath(checkout, path);
      const stays = staysInSandbox(context, checkout, path);
      if ((file.entry ?? this.base.get(path))?.mode === GITLINK) links.set(path, file.entry);
      else if (edits.has(path) || this.isMerged(path, file.entry)) continue;
      else if (!stays && !sandboxBranch.isCheckedOut) edits.set(path, editInCommit(context, checkout, file));
      else if (file.entry && stays) context.leftOff.set(name, LEFT_OFF.withheld);
      // After `git rm --cached` the file still exists, so the ledger shows no change.
      else if (!file.entry && (stays || (file.base !== null && !hasEverChanged(context.copy, name))))
        if (this.base.has(path) && !status.get(path)?.startsWith('D')) this.#untracked.add(path);
    }
    // A repository that the task has created inside its copy counts as plain files, unless the task has made it a
    // submodule.
    for (const path of links.keys()) if (!this.base.has(path) && !edits.has('.gitmodules')) links.delete(path);
    for (const path of edits.keys())
      if ([...links].some(([link, entry]) => entry && path.startsWith(`${link}/`))) edits.delete(path);
    for (const [path, { commit, isRemoved }] of submodules)
      links.set(path, isRemoved ? null : { mode: GITLINK, id: commit });
    await dropUncommittableEdits(context, checkout, edits, this.base);
    return { edits, links };
  }

  async #findFinal(): Promise<void> {
    const [context, checkout] = [this.#context, this.#checkout];
    const status = await readStatus(checkout, this.#settings, ['-uall']);
    const { edits, links } = await this.#findEdits(status);
    const paths = [...new Set([...edits.keys(), ...[...this.#files.values()].flat().map(({ path }) => path)])];
    checkOutsideGit(paths);
    await this.#converter.prepare(paths);
    const { outcomes, renamed } = await this.separator.resolveAll(edits);
    this.#renamed = renamed;
    await this.#keepLaterCommits(outcomes);
    for (const path of this.#untracked) outcomes.set(path, null);
    this.final = requireNoConflicts(context, checkout, new Map([...outcomes, ...links]), this.base, this.#spec.onto);

    const isUsersFile = (path: string): boolean =>
      context.earlier.get(toFolderPath(checkout, path))?.[0]?.before !== null;
    this.#uncommittedLines = await UncommittedLines.read(
      context.copy,
      this.#scratch,
      [...status.keys()].filter(isUsersFile),
      this.base,
      this.final,
    );
    await this.#checkUncommittedLines(this.#uncommittedLines);
    if (this.#untracked.size > 0)
      this.notes.push(`On the branch, git no longer tracks ${this.#formatPaths([...this.#untracked])}.`);
    if (changesFile(this.final, this.base, '.gitattributes'))
      this.notes.push(
        "The task changed a .gitattributes. The files on the branch were filtered by your own rules, and not by the task's.",
      );
  }

  #formatPaths(paths: readonly string[]): string {
    return formatNames(paths.map((path) => toFolderPath(this.#checkout, path)));
  }

  /** Merges into a file what the user has committed to it since the commit that the task's commits were made on. */
  async #withLaterCommits(path: string, entry: GitEntry | null): Promise<MergeOutcome> {
    if (!this.#olderBase || isSameEntry(this.#olderBase.get(path), this.base.get(path)) || this.isMerged(path, entry))
      return entry;
    const base = this.base.get(path) ?? null;
    let older = this.#olderBase.get(path) ?? null;
    // The user's commits may include work of the task's, which the task is free to change again.
    const committed = [...this.#files.values()].flat().filter((file) => file.path === path);
    const pieces = [
      ...(this.#context.earlier.get(toFolderPath(this.#checkout, path)) ?? []),
      ...committed.map((file) => ({ before: leafOrNull(file.base), after: file.entry })),
    ];
    for (const piece of pieces) {
      const entries = await Promise.all(
        [piece.before, piece.after].map((each) => this.#converter.toEntry(path, each)),
      ).catch(() => null);
      if (!entries) continue;
      const [before = null, after = null] = entries;
      const again = await this.separator.merge(path, before, base, after);
      if (again === CONFLICT || !isSameEntry(again, base)) continue;
      const next = await this.separator.merge(path, before, older, after);
      if (next === CONFLICT) return entry;
      older = next;
    }
    return this.separator.merge(path, older, entry, base);
  }

  /**
   * When git in the sandbox checks out one of the task's commits, the user's later commits disappear from the files.
   * That is not the task's work, so this merges them back in.
   */
  async #keepLaterCommits(outcomes: Map<string, MergeOutcome>): Promise<void> {
    const { sandboxBranch, onto } = this.#spec;
    const kept: string[] = [];
    for (const [path, outcome] of this.#olderBase ? outcomes : []) {
      if (outcome === CONFLICT || wasConflictResolved(this.#context.copy, toFolderPath(this.#checkout, path))) continue;
      const merged = await this.#withLaterCommits(path, outcome);
      if (merged !== CONFLICT && !isSameEntry(merged, outcome)) kept.push(path);
      // In the remaining case the task saw the user's new lines and edited them, as the list of changes shows.
      if (merged !== CONFLICT || !sandboxBranch.isCheckedOut || (await this.#wasCommittedUnseen(path)))
        outcomes.set(path, merged);
    }
    if (kept.length > 0 && sandboxBranch.isCheckedOut)
      this.notes.push(
        `The task's copy lacks what you have committed to ${this.#formatPaths(kept)} on ${onto}. The branch keeps that.`,
      );
  }

  /** Whether the task committed conflicting lines at a path before the user committed theirs. */
  async #wasCommittedUnseen(path: string): Promise<boolean> {
    const last = this.#lastChanges.get(path);
    return last !== undefined && (await this.#resolve(last)) === CONFLICT;
  }

  /**
   * Refuses the branch if the task moved uncommitted lines of the user's to another file, and adds a note if it copied
   * them.
   */
  async #checkUncommittedLines(lines: UncommittedLines): Promise<void> {
    const { copy } = this.#context;
    const copies: string[] = [];
    for (const [path, entry] of this.final) {
      const source = await lines.findSource(path, entry);
      if (source === null) continue;
      const name = toFolderPath(this.#checkout, source);
      const file = asFile(copy.ledger.get(name).copy);
      if (lines.isGoneFrom(source, file && (await copy.loadVersion(name, file)))) {
        throw new BranchConflictError(
          'git_failed',
          `The task has moved uncommitted lines of yours from "${name}" to ${this.#formatPaths([path])}. Commit them first, or discard that change.`,
        );
      }
      copies.push(path);
    }
    if (copies.length > 0)
      this.notes.push(
        `Look at ${this.#formatPaths(copies)} before you push: the task may have copied uncommitted lines of yours there.`,
      );
  }

  #resolve(file: CommitFile): Promise<MergeOutcome> {
    return this.separator
      .resolve(file.path, editInCommit(this.#context, this.#checkout, file))
      .catch((error: unknown): MergeOutcome => {
        if (!(error instanceof Failure)) throw error;
        return CONFLICT;
      });
  }

  /**
   * The file's version on the branch as of this commit. It is undefined when the task's work cannot be separated from
   * the user's at this point, and then a later commit carries the file.
   */
  async #versionAt(file: CommitFile): Promise<GitEntry | null | undefined> {
    const { path } = file;
    const own = this.#renamed.has(path) ? CONFLICT : await this.#resolve(file);
    if (own === CONFLICT) return undefined;
    if (this.final.has(path) && isSameEntry(own, this.final.get(path))) return own;
    const outcome = await this.#withLaterCommits(path, own);
    return outcome === CONFLICT || (await this.#uncommittedLines?.findSource(path, outcome)) ? undefined : outcome;
  }

  /** What a commit of the task's does to a path on the branch. Undefined means that it leaves the path alone. */
  async #changeAt(file: CommitFile): Promise<GitEntry | null | undefined> {
    const { path, entry } = file;
    const [last, base, final] = [this.#lastChanges.get(path), this.base.get(path) ?? null, this.final.get(path)];
    const hasWork = final !== undefined && !isSameEntry(final, base);
    if ((entry ?? base)?.mode === GITLINK || this.#untracked.has(path)) {
      const id = this.#spec.submodules.get(path)?.ids.get(entry?.id ?? '');
      return !hasWork ? undefined : id ? { mode: GITLINK, id } : file === last ? final : undefined;
    }
    if (hasWork) {
      const version = await this.#versionAt(file);
      if (file !== last || isSameEntry(version, final)) return version === undefined && file === last ? final : version;
      // If part of the commit's change has been discarded since, the final version is used.
      const both = version === undefined ? CONFLICT : await this.separator.merge(path, base, version, final);
      return version === undefined || (both !== CONFLICT && isSameEntry(both, version)) ? final : version;
    }
    if (this.isMerged(path, entry)) return entry;
    // The change was discarded or is the user's, so it is dropped, unless the task's commits themselves revert it.
    if (!last || staysInSandbox(this.#context, this.#checkout, path)) return undefined;
    if (!this.#isReverted.has(path)) {
      const end = await this.#versionAt(last);
      this.#isReverted.set(path, end !== undefined && isSameEntry(end, base));
    }
    return this.#isReverted.get(path) ? this.#versionAt(file) : undefined;
  }
}
