import { Failure } from '../../../protocol/failure.ts';
import {
  changesFile,
  checkOutsideGit,
  editInCommit,
  editsInLedger,
  LEFT_OFF,
  lastChanges,
  leaveOff,
  staysInSandbox,
  type Taking,
  withoutConflicts,
} from './branch-files.ts';
import { type Checkout, inFolder } from './checkout.ts';
import { type Changes, CommitWriter } from './commit-writer.ts';
import { Converter } from './convert.ts';
import { keyOf, type Line } from './lines.ts';
import { type Entry, entriesOf, existing, GITLINK, isReachable, isSame } from './objects.ts';
import { type Branch, type CommitFile, filesOf, type Given, packsOf, type TaskCommit } from './records.ts';
import type { ScratchObjects } from './scratch.ts';
import { CONFLICT, type Edit, Separator } from './separate.ts';
import type { Settings } from './settings.ts';

export interface Order {
  /** The commit that the branch is to differ from by the task's work, and its name for people. */
  base: string;
  onto: string;
  line: Line;
  given: Given | undefined;
  /** The branch that is to move forward. */
  previous: Branch | null;
  /** For the commit of whatever the task has not committed itself. */
  message: string;
  /** By path: what has become of each submodule that is checked out. */
  submodules: ReadonlyMap<string, Replayed>;
}

export interface Replayed {
  /** It equals the base when the task has done nothing here. */
  commit: string;
  /** Those of the task's commits that it holds. */
  keys: string[];
  /** By the id of each of those: the commit that stands for it. */
  ids: ReadonlyMap<string, string>;
  /** The commits of the user's that it rests on. */
  parents: string[];
  isEmpty: boolean;
  /** The user has rewritten the base, so the previous branch is no ancestor. */
  isRebuilt: boolean;
  notes: string[];
}

/**
 * Makes the task's commits again on top of the user's, in a temporary store. The sandbox's commits cannot be used as they
 * are: they may hold the user's uncommitted edits, unfiltered files or discarded work, and rest on an older commit.
 */
class Replay {
  readonly #taking: Taking;
  readonly #scratch: ScratchObjects;
  readonly #checkout: Checkout;
  readonly #order: Order;
  readonly #settings: Settings;
  readonly #base: ReadonlyMap<string, Entry>;
  readonly #converter: Converter;
  readonly #separator: Separator;
  readonly #writer: CommitWriter;
  readonly #files = new Map<string, CommitFile[]>();
  readonly #lastChanges: ReadonlyMap<string, CommitFile>;
  /** The files of each commit of the user's that the task has checked out or merged, and that the base lacks. */
  readonly #merged = new Map<string, ReadonlyMap<string, Entry>>();
  /** What the branch has in the end, at each path that the task has worked on. */
  #work = new Map<string, Entry | null>();
  #renamed = new Set<string>();
  /** For a path that ends as it is in the base: whether the task's own commits take it back there. */
  readonly #isTakenBack = new Map<string, boolean>();

  constructor(
    taking: Taking,
    scratch: ScratchObjects,
    settings: Settings,
    order: Order,
    base: ReadonlyMap<string, Entry>,
  ) {
    this.#taking = taking;
    this.#scratch = scratch;
    this.#checkout = scratch.checkout;
    this.#order = order;
    this.#settings = settings;
    this.#base = base;
    this.#converter = new Converter(taking.copy, scratch, settings, order.base, base);
    this.#separator = new Separator(scratch, this.#converter, order.base, base);
    this.#writer = new CommitWriter(scratch, settings);
    const staged = new Set(order.given?.staged);
    for (const { id } of order.line.commits) {
      // What the user had staged was in the sandbox's index too, and goes into the task's next commit.
      this.#files.set(
        id,
        filesOf(taking.copy, this.#checkout.path, id).filter(({ entry }) => !staged.has(entry?.id ?? '')),
      );
    }
    this.#lastChanges = lastChanges(order.line, (id) => this.#files.get(id) ?? []);
  }

  async run(): Promise<Replayed> {
    const { line, previous, base } = this.#order;
    const { place } = this.#scratch;
    const committed = [...this.#files.values()].flat().map(({ path }) => path);
    checkOutsideGit(committed);
    await this.#converter.prepare(committed);
    await this.#findMerged();
    await this.#findWork();

    const isRebuilt = previous !== null && previous.base !== '' && !(await isReachable(place, previous.base, [base]));
    const kept = isRebuilt ? null : previous;
    const start = kept ? await this.#catchUp(kept) : base;
    const [keys, ids] = [new Set(kept?.keys), new Map<string, string>()];
    const inPlaceOf = async (id: string): Promise<string> =>
      ids.get(id) ?? (this.#merged.has(id) && !(await isReachable(place, id, [start])) ? id : start);
    for (const commit of line.commits) {
      const parents = keys.has(keyOf(commit)) ? null : await Promise.all(commit.parents.map(inPlaceOf));
      ids.set(commit.id, parents ? await this.#replay(commit, parents, start) : start);
    }
    const commit = await this.#finish(await inPlaceOf(line.tip), kept?.commit ?? '');

    const notes = [...this.#writer.notes];
    if (changesFile(this.#work, this.#base, '.gitattributes'))
      notes.push(
        "The task changed a .gitattributes. The files on the branch were filtered by your own rules, and not by the task's.",
      );
    return {
      commit,
      keys: [...keys.union(new Set(line.commits.map(keyOf)))],
      ids,
      parents: [base, kept?.commit ?? '', ...this.#merged.keys()].filter(Boolean),
      isEmpty:
        this.#base.size > 0 &&
        [...this.#base.keys()].every((path) => this.#work.get(path) === null) &&
        ![...this.#work.values()].some(Boolean),
      isRebuilt,
      notes,
    };
  }

  /** The commits of a folder below the top are not the user's own, so what the task merged there counts as its work. */
  async #findMerged(): Promise<void> {
    const { line, given, base, previous } = this.#order;
    if (this.#checkout.prefix || !given) return;
    const { top } = this.#checkout;
    const others = new Set([line.tip, ...line.commits.flatMap(({ parents }) => parents)]).difference(this.#files);
    // The task was put on each of the user's HEADs, and did not choose it. The user may have rewritten it since.
    const followed = [base, previous?.base ?? '', ...given.heads];
    for (const id of await existing(top, [...others].filter(Boolean))) {
      if ((await isReachable(top, id, given.tips)) && !(await isReachable(top, id, followed)))
        this.#merged.set(id, await entriesOf(top, id));
    }
  }

  #isMerged(path: string, entry: Entry | null | undefined): boolean {
    return [...this.#merged.values()].some((files) => isSame(files.get(path), entry));
  }

  async #findWork(): Promise<void> {
    const [taking, checkout] = [this.#taking, this.#checkout];
    const { line, onto, submodules } = this.#order;
    const edits = new Map<string, Edit>();
    const isComposed = this.#settings.isOn('core.precomposeunicode');
    for (const [path, edit] of line.isCheckedOut ? editsInLedger(taking, checkout) : [])
      edits.set(isComposed ? path.normalize() : path, edit);
    const links = new Map<string, Entry | null>();
    for (const [path, file] of this.#lastChanges) {
      if ((file.entry ?? this.#base.get(path))?.mode === GITLINK) links.set(path, file.entry);
      else if (edits.has(path) || this.#isMerged(path, file.entry)) continue;
      else if (!staysInSandbox(taking, checkout, path)) {
        if (!line.isCheckedOut) edits.set(path, editInCommit(taking, checkout, file));
      } else if (file.entry) taking.leftOff.set(inFolder(checkout, path), LEFT_OFF.withheld);
    }
    // A repository that the task has made inside its copy is plain files, unless the task has made it a submodule.
    for (const path of links.keys()) if (!this.#base.has(path) && !edits.has('.gitmodules')) links.delete(path);
    for (const path of edits.keys())
      if ([...links].some(([link, entry]) => entry && path.startsWith(`${link}/`))) edits.delete(path);
    for (const [path, { commit, isEmpty }] of submodules)
      links.set(path, isEmpty ? null : { mode: GITLINK, id: commit });

    checkOutsideGit(edits.keys());
    await leaveOff(taking, checkout, edits, this.#base);
    await this.#converter.prepare(edits.keys());
    const { outcomes, renamed } = await this.#separator.resolveAll(edits);
    this.#work = withoutConflicts(taking, checkout, new Map([...outcomes, ...links]), this.#base, onto);
    this.#renamed = renamed;
  }

  /** The commit to go on from: the branch, with what the user has committed since merged into it. */
  async #catchUp(previous: Branch): Promise<string> {
    const { base, onto } = this.#order;
    const { place, checkout } = this.#scratch;
    if (await isReachable(place, previous.commit, [base])) return base;
    if (!base || (await isReachable(place, base, [previous.commit]))) return previous.commit;
    const [old, delivered] = await Promise.all([
      entriesOf(place, previous.base, checkout.prefix),
      entriesOf(place, previous.commit, checkout.prefix),
    ]);
    const changes = new Map<string, Entry | null>();
    for (const path of new Set([...old.keys(), ...delivered.keys()])) {
      const [ancestor = null, ours = null, theirs = null] = [old, this.#base, delivered].map((files) =>
        files.get(path),
      );
      if (isSame(ancestor, theirs)) continue;
      const merged = await this.#separator.merge(path, ancestor, ours, theirs);
      changes.set(path, merged !== CONFLICT ? merged : this.#work.has(path) ? (this.#work.get(path) ?? null) : ours);
    }
    const tree = await this.#writer.writeTree(base, changes);
    return this.#writer.commit(tree, [previous.commit, base], `Merge ${onto} into ${previous.name}`);
  }

  /** Undefined when the file cannot be told from the user's work at this point. A later commit then has it. */
  async #versionAt(file: CommitFile): Promise<Entry | null | undefined> {
    if (this.#renamed.has(file.path)) return undefined;
    const outcome = await this.#separator
      .resolve(file.path, editInCommit(this.#taking, this.#checkout, file))
      .catch((error: unknown): typeof CONFLICT => {
        if (!(error instanceof Failure)) throw error;
        return CONFLICT;
      });
    return outcome === CONFLICT ? undefined : outcome;
  }

  /** What a commit of the task's does to a path on the branch. Undefined for nothing. */
  async #changeAt(file: CommitFile): Promise<Entry | null | undefined> {
    const { path, entry } = file;
    const last = this.#lastChanges.get(path);
    const hasWork = this.#work.has(path) && !isSame(this.#work.get(path), this.#base.get(path));
    if ((entry ?? this.#base.get(path))?.mode === GITLINK) {
      const id = this.#order.submodules.get(path)?.ids.get(entry?.id ?? '');
      return !hasWork ? undefined : id ? { mode: GITLINK, id } : file === last ? this.#work.get(path) : undefined;
    }
    if (!hasWork && this.#merged.size > 0 && this.#isMerged(path, entry)) return entry;
    if (hasWork) {
      const version = await this.#versionAt(file);
      return version === undefined && file === last ? this.#work.get(path) : version;
    }
    // The path was discarded or is the user's, unless the commits themselves end where they began.
    if (!last || this.#renamed.size > 0 || staysInSandbox(this.#taking, this.#checkout, path)) return undefined;
    if (!this.#isTakenBack.has(path)) {
      const end = await this.#versionAt(last);
      this.#isTakenBack.set(path, end !== undefined && isSame(end, this.#base.get(path)));
    }
    return this.#isTakenBack.get(path) ? this.#versionAt(file) : undefined;
  }

  async #replay(
    { id, message, date }: TaskCommit,
    [first, ...others]: readonly string[],
    start: string,
  ): Promise<string> {
    const parent = first ?? start;
    const parents = [...new Set([parent, ...others.filter((other) => other !== start)])];
    const changes = new Map<string, Entry | null>();
    for (const file of this.#files.get(id) ?? []) {
      const entry = await this.#changeAt(file);
      if (entry !== undefined) changes.set(file.path, entry);
    }
    const tree = await this.#writer.writeTree(parent, changes);
    const isEmpty = parents.length === 1 && tree === (await this.#writer.treeOf(parent));
    // A commit that was empty on purpose stays.
    const wasEmpty = others.length === 0 && filesOf(this.#taking.copy, this.#checkout.path, id).length === 0;
    return isEmpty && !wasEmpty ? parent : this.#writer.commit(tree, parents, message, date);
  }

  /** Adds a commit with whatever still differs from the task's work, and sees to it that the branch only moves forward. */
  async #finish(last: string, previous: string): Promise<string> {
    const { place, checkout } = this.#scratch;
    const files = last === this.#order.base ? this.#base : await entriesOf(place, last, checkout.prefix);
    const wanted = (path: string): Entry | null => {
      if (this.#work.has(path)) return this.#work.get(path) ?? null;
      return (this.#isMerged(path, files.get(path)) ? files : this.#base).get(path) ?? null;
    };
    const paths = [...new Set([...files.keys(), ...this.#base.keys(), ...this.#work.keys()])];
    const changes: Changes = new Map(
      paths.filter((path) => !isSame(files.get(path), wanted(path))).map((path) => [path, wanted(path)]),
    );
    const isForward = !previous || (await isReachable(place, previous, [last]));
    if (changes.size === 0 && isForward) return last;
    const tree = await this.#writer.writeTree(last, changes);
    return this.#writer.commit(tree, isForward ? [last] : [previous, last], this.#order.message);
  }
}

export async function replay(
  taking: Taking,
  scratch: ScratchObjects,
  settings: Settings,
  order: Order,
): Promise<Replayed> {
  const { place, checkout } = scratch;
  const ids = order.line.commits.map(({ id }) => id);
  // The sandbox takes for its own any commit that it was not told of, such as one that it has fetched.
  const ofUser = await existing(checkout.top, ids);
  const line = { ...order.line, commits: order.line.commits.filter(({ id }) => !ofUser.has(id)) };
  if (line.commits.length > 0) await scratch.preload(await scratch.addPacks(packsOf(taking.copy, checkout.path)));
  const base = await entriesOf(place, order.base, checkout.prefix);
  return new Replay(taking, scratch, settings, { ...order, line }, base).run();
}
