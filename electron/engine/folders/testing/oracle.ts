import assert from 'node:assert/strict';
import { sha256 } from '../../base/hash.ts';
import { ancestorsOf } from '../state/paths.ts';
import { isChanged } from '../state/reconcile.ts';
import { asFile, FOLDER, sameContent, type Version } from '../state/version.ts';
import { readTree, type Tree, textOf, versionOf } from './tree.ts';
import type { World } from './world.ts';

/** These files are in the folder, and the engine must never change them. */
export const UNTOUCHABLE: Tree = { '.git/config': 'git', '.env': 'secret' };

/** Matches the name under which the writer keeps a file whose path was taken just as it was replaced. */
const KEPT = / \(kept \w+\)$/;

function textsOf(tree: Tree): Set<string | null> {
  return new Set(Object.values(tree).map(textOf));
}

/** The top-level name of a path. A side file counts as its database, since work on either holds both. */
function topOf(path: string): string {
  return (ancestorsOf(path)[0] ?? path).replace(/-wal$/, '');
}

/** Checks the invariants of the real folder, from the disk alone. */
export class Oracle {
  readonly #world: World;
  readonly #outside: string;
  readonly #outsideTree: Tree;
  /**
   * The texts that the user wrote and has not overwritten, each with the top-level names that the writer removed it
   * from.
   */
  readonly #userTexts = new Map<string, Set<string>>();
  /** The user has since worked where these texts were, so an undo may rightly hold them. They must still be stored. */
  readonly #mayBeHeld = new Set<string>();
  tree: Tree;

  constructor(world: World, outside: string) {
    this.#world = world;
    this.#outside = outside;
    this.#outsideTree = readTree(outside);
    this.tree = world.tree();
    for (const text of textsOf(this.tree)) if (text !== null) this.#userTexts.set(text, new Set());
  }

  /** Runs an edit of the user's and records it. It may be called in the middle of a write. */
  userEdits(paths: readonly string[], edit: () => void, renames = false): void {
    const before = this.#world.tree();
    this.#noteTaken(before);
    edit();
    this.tree = this.#world.tree();
    const old = textsOf(before);
    for (const [path, entry] of Object.entries(renames ? {} : before))
      if (textOf(entry) !== textOf(this.tree[path])) this.#userTexts.delete(textOf(entry) ?? '');
    for (const text of textsOf(this.tree)) if (text !== null && !old.has(text)) this.#userTexts.set(text, new Set());
    this.allowHeldUndo(paths);
  }

  /** Notes that the user's own work may hold up an undo at these paths. */
  allowHeldUndo(paths: readonly string[]): void {
    for (const [text, tops] of this.#userTexts)
      if (paths.some((path) => tops.has(topOf(path)))) this.#mayBeHeld.add(text);
  }

  /** Whether the file at this path is one that the user wrote. */
  isUsersFile(path: string): boolean {
    return this.#userTexts.has(textOf(this.tree[path]) ?? '');
  }

  checkHostUnchanged(): void {
    assert.deepEqual(this.#world.tree(), this.tree, 'The folder changed outside an apply or an undo.');
  }

  /**
   * Checks that each path is as it was before the write, as the write meant it to be, or as the user made it meanwhile.
   */
  checkWrite(before: Tree, meant: ReadonlyMap<string, Version>, edited: ReadonlyMap<string, Version>): void {
    const now = this.#world.tree();
    const parents = new Set([...meant].flatMap(([path, version]) => (version ? ancestorsOf(path) : [])));
    const late = [...edited.values()];
    const replaceable = [...edited.keys()].map((path) => versionOf(before[path]));
    for (const path of new Set([...Object.keys(before), ...Object.keys(now)])) {
      const version = versionOf(now[path]);
      const whole =
        version === versionOf(before[path]) ||
        (meant.has(path) && sameContent(version, meant.get(path) ?? null)) ||
        (version === FOLDER && parents.has(path) && (!before[path] || meant.get(path) === null)) ||
        version === edited.get(path) ||
        // An edit in the last instant moves with its file, or gets the permissions that the task has set.
        (meant.has(path) && version !== null && late.some((other) => sameContent(version, other))) ||
        (KEPT.test(path) && [...late, ...replaceable].some((other) => sameContent(version, other)));
      // Half of a replacement may be held when the user interferes.
      const disturbed = version === null && [...edited.keys()].some((other) => topOf(other) === topOf(path));
      assert(whole || disturbed, `${path} is neither wholly old nor wholly new: ${version}`);
    }
    for (const [path, text] of Object.entries(UNTOUCHABLE)) assert.equal(now[path], text, `${path} changed.`);
    assert.equal(Object.keys(now).filter((path) => path.startsWith('.git/')).length, 1, 'Something is new in .git.');
    assert.deepEqual(readTree(this.#outside), this.#outsideTree, 'Something outside the folder changed.');
    // The user may edit a database or its side file between the two steps that write them. That holds the other's undo.
    for (const path of edited.keys()) {
      const other = path.endsWith('-wal') ? path.slice(0, -'-wal'.length) : `${path}-wal`;
      const text = textOf(before[other]);
      if (text !== null && text !== textOf(now[other])) this.#mayBeHeld.add(text);
    }
    this.#noteTaken(now);
    this.tree = now;
  }

  checkLedgerMatchesHost(): void {
    // The model's task can change paths of its own in `.git`. The ledger then follows them, like any withheld change.
    const states = this.#world
      .states()
      .filter(({ path, base, withheld }) => !(path.startsWith('.git') && withheld && base));
    const seen = states.flatMap(({ path, host }) => (host ? [[path, host]] : []));
    const real = Object.entries(this.tree).flatMap(([path, entry]) =>
      path.startsWith('.') ? [] : [[path, versionOf(entry)]],
    );
    assert.deepEqual(Object.fromEntries(seen), Object.fromEntries(real), 'A scan missed something.');
  }

  checkChangesStored(): void {
    for (const state of this.#world.copy.ledger.changed()) {
      const file = isChanged(state) && asFile(state.copy);
      assert(!file || this.#world.stores.blobs.has(file.hash), `The bytes of the change to ${state.path} are missing.`);
    }
  }

  /** Call it when everything has been undone, and the store cleaned. */
  checkNothingLost(): void {
    const present = textsOf(this.tree);
    for (const text of this.#userTexts.keys()) {
      const kept = this.#mayBeHeld.has(text) && this.#world.stores.blobs.has(sha256(text));
      assert(present.has(text) || kept, `What the user wrote is lost: ${JSON.stringify(text)}`);
    }
  }

  #noteTaken(now: Tree): void {
    for (const [path, entry] of Object.entries(this.tree))
      if (textOf(entry) !== textOf(now[path])) this.#userTexts.get(textOf(entry) ?? '')?.add(topOf(path));
  }
}
