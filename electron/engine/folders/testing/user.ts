import assert from 'node:assert/strict';
import { closeSync, fstatSync, linkSync, mkdirSync, openSync, renameSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { sha256 } from '../../base/hash.ts';
import { ancestorsOf } from '../state/paths.ts';
import type { Version } from '../state/version.ts';
import type { Fault } from './disk.ts';
import { ACL, aclFor, HAS_ATTRIBUTES, readTreeMetadata, setAttribute, setDate, TAGS } from './metadata.ts';
import type { Oracle } from './oracle.ts';
import { PATHS, type Story } from './story.ts';
import { type Entry, isFolder, textOf, versionOf } from './tree.ts';
import type { World } from './world.ts';

/** Simulates the user in a random sequence, along with their other programs. */
export class User implements Disposable {
  readonly #world: World;
  readonly #story: Story;
  /** The files that a program has open for appending. */
  #writers: number[] = [];

  constructor(world: World, story: Story) {
    this.#world = world;
    this.#story = story;
  }

  /** Writes an entry and gives it a date, tags and sometimes an ACL, all derived from its text. */
  put(path: string, entry: Entry): void {
    const world = this.#world;
    world.user({ [path]: entry });
    const text = textOf(entry);
    const number = Number.parseInt(sha256(text ?? path).slice(0, 7), 16);
    if (text !== null) setDate(world.at(path), 1e12 + number * 1001);
    if (!HAS_ATTRIBUTES || (text === null && !isFolder(entry))) return;
    setAttribute(world.at(path), TAGS, `tag ${number}`);
    if (text !== null && number % 4 === 0) setAttribute(world.at(path), ACL, aclFor(number));
  }

  edit(oracle: Oracle): void {
    const [story, world] = [this.#story, this.#world];
    const { tree } = oracle;
    const path = story.pick(PATHS);
    const to = story.pick(['a', 'A', 'b', 'c', 'd', 'D']);
    if (tree[path] && !tree[to] && story.chance(0.3)) {
      story.note('user renames', [path, to]);
      oracle.userEdits([path, to], () => renameSync(world.at(path), world.at(to)), true);
    } else {
      const entry = story.entry('user', tree[path]);
      story.note('user', { [path]: entry });
      oracle.userEdits([path], () => this.put(path, entry));
    }
    this.#closeDeleted();
  }

  /** Gives a file a second name outside the folder, so that it has to be rewritten in place. */
  link(oracle: Oracle): void {
    const path = this.#pickFile(oracle);
    if (!path) return;
    const names = join(this.#world.home, 'other names');
    mkdirSync(names, { recursive: true });
    linkSync(this.#world.at(path), join(names, this.#story.word('name')));
    this.#story.note('user links', path);
  }

  /** A program opens a file, or the one that has a file open writes a last line and ends. */
  useProgram(oracle: Oracle): void {
    const [descriptor] = this.#writers;
    if (descriptor === undefined) this.#open(this.#pickFile(oracle));
    else this.#finish(oracle, descriptor);
  }

  #finish(oracle: Oracle, descriptor: number): void {
    const path = this.#pathOf(descriptor) as string;
    const line = `${this.#story.word('line')}\n`;
    this.#story.note('a program appends and ends', path);
    oracle.userEdits([path], () => writeSync(descriptor, line));
    this.#world.remember(textOf(oracle.tree[path]) as string);
    closeSync(this.#writers.shift() as number);
  }

  /** Checks that every file which a program has open is still in the folder, so that its next write is not lost. */
  checkWriters(): void {
    for (const descriptor of this.#writers)
      assert(this.#pathOf(descriptor), 'A file that a program has open is no longer in the folder.');
  }

  /**
   * Returns a fault that edits, removes or opens one of these paths at a random call of the writer's. It records the
   * result in `edited`.
   */
  createInterference(oracle: Oracle, paths: string[], edited: Map<string, Version>): Fault {
    const [story, world] = [this.#story, this.#world];
    const path = story.pick(paths);
    const does = story.pick(['edit', 'edit', 'edit', 'remove', 'open']);
    // Half of the faults wait for a call that adds or removes a name, since the instant before such a call is the
    // hardest case.
    const isLate = story.chance(0.5);
    let calls = story.below((isLate ? 3 : 40) * paths.length);
    return (call, proceed) => {
      const counts = !isLate || (/^(rename|exchange|link|unlink)/.test(call.name) && call.path.startsWith(world.root));
      if (!counts || world.disk.isLeased || calls-- !== 0 || path.startsWith('.')) return proceed();
      const tree = world.tree();
      if (isFolder(tree[path]) || !ancestorsOf(path).every((parent) => isFolder(tree[parent]))) return proceed();
      const old = textOf(tree[path]);
      story.note(`before ${call.name} ${call.path}:`);
      if (does === 'open') {
        if (old === null) return proceed();
        this.#open(path);
      } else {
        const entry = does === 'remove' ? null : `${old ?? ''}${story.word('meanwhile')}\n`;
        story.note('  user', { [path]: entry });
        oracle.userEdits([path], () => world.user({ [path]: entry }));
        this.#closeDeleted();
      }
      edited.set(path, versionOf(world.tree()[path]));
      return proceed();
    };
  }

  /** Ends every program. */
  [Symbol.dispose](): void {
    for (const descriptor of this.#writers.splice(0)) closeSync(descriptor);
  }

  #open(path: string | undefined): void {
    if (path === undefined) return;
    this.#story.note('a program opens', path);
    this.#writers.push(openSync(this.#world.at(path), 'a'));
  }

  /** Files that the task has changed come first, since only those are at risk. */
  #pickFile({ tree }: Oracle): string | undefined {
    const files = Object.keys(tree).filter((path) => textOf(tree[path]) !== null && !path.startsWith('.'));
    const changed = new Set(this.#world.copy.ledger.changed().map(({ path }) => path));
    const atRisk = files.filter((path) => changed.has(path));
    return this.#story.pick((atRisk.length > 0 ? atRisk : files).sort());
  }

  #pathOf(descriptor: number, hidden = false): string | undefined {
    const { ino } = fstatSync(descriptor, { bigint: true });
    return Object.entries(readTreeMetadata(this.#world.root)).find(
      ([path, { inode }]) => inode === ino && (hidden || !path.includes('.guesthouse-')),
    )?.[0];
  }

  /** Closes the files that the user has deleted themselves, since the engine need not keep those. */
  #closeDeleted(): void {
    const deleted = this.#writers.filter((descriptor) => !this.#pathOf(descriptor, true));
    for (const descriptor of deleted) closeSync(descriptor);
    this.#writers = this.#writers.filter((descriptor) => !deleted.includes(descriptor));
  }
}
