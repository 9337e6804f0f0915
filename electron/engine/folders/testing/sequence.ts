import assert from 'node:assert/strict';
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import type { ApplyResult } from '../../../protocol/changes.ts';
import { sha256 } from '../../store/blobs.ts';
import { applyItems, undoSteps } from '../apply.ts';
import { diffOf, mergeOf, partOf } from '../diff.ts';
import { addCheckpoint, checkpointsOf, rewindCopy } from '../history.ts';
import { ancestorsOf } from '../names.ts';
import { discardHunks, resolveConflict, storeVersion } from '../resolve.ts';
import { foldersAround, type JudgedItem, statesOf } from '../review.ts';
import { asFile, FOLDER, linkTarget, sameContent, type Version } from '../version.ts';
import type { Fault } from './disk.ts';
import { Oracle, UNTOUCHABLE, versionOf } from './oracle.ts';
import { DIRECTORY, type Entry, isFolder, modeOf, type Tree, textOf } from './tree.ts';
import { TASK, type World } from './world.ts';

/** Few names, so that edits meet. Some differ only by case. */
const PATHS = ['a', 'a', 'A', 'b', 'b', 'c', 'd', 'a/x', 'b/x', 'd/x', 'd/x', 'd/y', 'D/x', 'd/e', 'd/e/z'];
const TARGETS = ['b', 'd', '../outside', '.git', 'nowhere'];
const OPERATIONS = 14;

/** Crashes one write of a sequence at one point, and ends the sequence there. */
export interface Aim {
  write: number;
  point: number;
}

/** One random run of a user, an agent and the engine on one folder. The same seed gives the same run. */
export class Sequence {
  readonly log: string[] = [];
  operations = 0;
  writes = 0;
  crashes = 0;
  hit = false;
  readonly #world: World;
  readonly #aim: Aim | null;
  readonly #texts = new Map<string, string>();
  #oracle!: Oracle;
  #state: number;
  #serial = 0;

  constructor(world: World, seed: number, aim: Aim | null) {
    this.#world = world;
    this.#aim = aim;
    this.#state = Number.parseInt(sha256(String(seed)).slice(0, 8), 16) || 1;
  }

  async run(outside: string): Promise<void> {
    const world = this.#world;
    world.user(UNTOUCHABLE);
    for (let count = 0; count < 5; count++) world.user({ [this.#pick(PATHS)]: this.#entry('user', null) });
    this.#oracle = new Oracle(world, outside);
    this.#note('start', this.#oracle.tree);
    await this.#scan();
    world.send();
    const operations: [number, () => unknown][] = [
      [5, () => this.#userEdit()],
      [11, () => this.#agentEdit()],
      [5, () => this.#apply()],
      [1, () => this.#hunks()],
      [2, () => this.#undo(true)],
      [1, () => this.#discard()],
      [2, () => this.#resolve()],
      [1, () => this.#note('checkpoint', addCheckpoint(world.stores.db, TASK, ''))],
      [1, () => this.#rewind()],
      [1, () => this.#note('clean', world.clean())],
    ];
    const choices = operations.flatMap(([weight, operation]) => Array<() => unknown>(weight).fill(operation));
    for (; this.operations < OPERATIONS && this.writes <= (this.#aim?.write ?? OPERATIONS * 4); this.operations++) {
      await this.#pick(choices)();
      if (this.#chance(0.4)) await this.#scan();
      if (this.#chance(0.7)) this.#note('send', world.send());
      this.#oracle.hostIsUnchanged();
      this.#oracle.changesAreStored();
    }
    await this.#undoEverything();
  }

  async #undoEverything(): Promise<void> {
    const tried = new Set<number>();
    this.#world.clean();
    for (let apply = this.#world.latest(); apply && !tried.has(apply.id); apply = this.#world.latest()) {
      const before = this.#oracle.tree;
      await this.#undo(false);
      if (JSON.stringify(before) === JSON.stringify(this.#oracle.tree)) tried.add(apply.id);
      else tried.clear();
    }
    this.#world.clean();
    this.#oracle.changesAreStored();
    this.#oracle.nothingIsLost();
  }

  async #scan(): Promise<void> {
    this.#note('scan');
    await this.#world.scan();
    this.#oracle.ledgerMatchesHost();
  }

  #userEdit(): void {
    const { tree } = this.#oracle;
    const path = this.#pick(PATHS);
    const to = this.#pick(['a', 'A', 'b', 'c', 'd', 'D']);
    if (tree[path] && !tree[to] && this.#chance(0.3)) {
      this.#note('user renames', [path, to]);
      const { root } = this.#world;
      this.#oracle.userEdits([path, to], () => renameSync(join(root, path), join(root, to)), true);
    } else {
      const edit = { [path]: this.#entry('user', tree[path]) };
      this.#note('user', edit);
      this.#oracle.userEdits([path], () => this.#world.user(edit));
    }
  }

  async #agentEdit(): Promise<void> {
    const guest = this.#world.states().filter((state) => state.guest !== null);
    const known = guest.length > 0 && this.#chance(0.5) ? this.#pick(guest).path : null;
    const path = known ?? this.#pick([...PATHS, '.git/config', '.git/hook', '.env']);
    const to = this.#pick(PATHS);
    const entryAt = (at: string): Entry => this.#entryOf(this.#world.copy.ledger.get(at).guest);
    const edit: Tree = {};
    if (known && !`${to}/`.startsWith(`${path}/`) && !path.startsWith(`${to}/`) && this.#chance(0.3)) {
      edit[path] = null;
      for (const moved of guest.filter((state) => `${state.path}/`.startsWith(`${path}/`)))
        edit[to + moved.path.slice(path.length)] = entryAt(moved.path);
    } else {
      edit[path] = this.#entry('agent', entryAt(path));
    }
    this.#note('agent', edit);
    await this.#world.agent(edit);
  }

  async #apply(): Promise<void> {
    const world = this.#world;
    const all = world.items();
    const names = all.length > 0 && this.#chance(0.3) ? [this.#pick(all).name] : undefined;
    // Not even what the gate denies is held back: the writer must refuse it by itself.
    const items = world.items(names).filter((item) => !item.conflict);
    if (items.length === 0) return;
    this.#note('apply', names);
    await this.#applyAndMaybeUndo(items, null);
  }

  async #applyAndMaybeUndo(items: JudgedItem[], part: Version): Promise<void> {
    const world = this.#world;
    const states = [...items.flatMap(statesOf), ...foldersAround(items).map(({ state }) => state)];
    const meant = new Map(states.map((state) => [state.path, part ?? state.copy]));
    const [before, last] = [this.#oracle.tree, world.stores.db.get<{ id: number }>('SELECT max(id) AS id FROM writes')];
    const { result, disturbed } = await this.#write(meant, () => applyItems(TASK, items, part), true);
    if (disturbed) return;
    for (const name of result?.applied ?? [])
      assert(sameContent(versionOf(this.#oracle.tree[name]), meant.get(name) ?? null), `${name} was not applied.`);
    const own = world.latest()?.id ?? 0;
    if (own <= (last?.id ?? 0) || !this.#chance(0.3)) return;
    if (this.#chance(0.5)) world.clean();
    if ((await this.#undo(true)).disturbed) return;
    if (world.latest()?.id === own) await this.#undo(false);
    assert.deepEqual(this.#oracle.tree, before, 'An undo did not restore what its apply had found.');
  }

  async #undo(faults: boolean): Promise<{ disturbed: boolean }> {
    const world = this.#world;
    const apply = world.latest();
    if (!apply) return { disturbed: false };
    this.#note('undo', apply.id);
    const meant = new Map<string, Version>();
    for (const { path, after } of undoSteps([world.copy], apply)) meant.set(path, meant.get(path) ?? after);
    return this.#write(meant, () => world.undo(), faults);
  }

  /** Runs the writer, perhaps with a crash, or an edit of the user's in the middle. */
  async #write(
    meant: Map<string, Version>,
    work: () => Promise<ApplyResult>,
    faults: boolean,
  ): Promise<{ result: ApplyResult | undefined; disturbed: boolean }> {
    const world = this.#world;
    const before = this.#oracle.tree;
    const edited = new Map<string, Version>();
    const meddler = faults && this.#chance(0.25) ? this.#meddler([...meant.keys()], edited) : undefined;
    const random = faults && this.#chance(0.4) ? this.#below(4 + meant.size * 10) : -2;
    const aimed = faults && this.writes++ === this.#aim?.write;
    const point = aimed ? (this.#aim as Aim).point : random;
    let result: ApplyResult | undefined;
    const noted = async (): Promise<void> => {
      result = await work();
    };
    let crashed = await world.crash(point, noted, meddler);
    this.hit ||= aimed && crashed;
    // Recovery can be cut off too.
    for (; crashed; crashed = await world.crash(this.#chance(0.2) ? this.#below(8) : -2, () => world.recover())) {
      this.crashes++;
      this.#note('crash', point);
      if (this.#chance(0.5)) world.clean();
    }
    this.#note('  gave', result);
    this.#oracle.wrote(before, meant, edited);
    return { result, disturbed: edited.size > 0 };
  }

  #meddler(paths: string[], edited: Map<string, Version>): Fault {
    const world = this.#world;
    const path = this.#pick(paths);
    const removes = this.#chance(0.2);
    let calls = this.#below(25 * paths.length);
    return (call, proceed) => {
      // Between the writer's last look and this very call lies the one race that no file system lets us close.
      const tooLate = call.path.startsWith(world.root) && (call.name === 'rename' || call.name === 'unlink');
      if (tooLate || calls-- !== 0 || path.startsWith('.')) return proceed();
      const tree = world.tree();
      if (isFolder(tree[path]) || !ancestorsOf(path).every((parent) => isFolder(tree[parent]))) return proceed();
      const entry = removes ? null : this.#remember(`${textOf(tree[path]) ?? ''}meanwhile ${this.#serial++}\n`);
      this.#note(`user, before ${call.name} ${call.path}`, { [path]: entry });
      this.#oracle.userEdits([path], () => world.user({ [path]: entry }));
      edited.set(path, versionOf(entry));
      return proceed();
    };
  }

  async #hunks(): Promise<void> {
    for (const item of this.#world.items()) {
      if (!(await diffOf(item)).divisible || item.source) continue;
      const applying = this.#chance(0.7);
      this.#note(applying ? 'apply a hunk' : 'discard a hunk', item.name);
      const part = this.#remember((await partOf(item, [0], applying)).toString('latin1'));
      if (!applying) return discardHunks(item, [0]);
      return this.#applyAndMaybeUndo([item], await storeVersion(item.copy, Buffer.from(part), item.state.base));
    }
  }

  #discard(): void {
    const all = this.#world.names();
    const names = all.length > 0 && this.#chance(0.7) ? [this.#pick(all)] : undefined;
    this.#note('discard', names);
    this.#world.discard(names);
    if (!names) assert.deepEqual(this.#world.names(), [], 'Discarding everything left changes.');
  }

  async #resolve(): Promise<void> {
    const item = this.#world.items().find(({ conflict }) => conflict);
    if (!item) return;
    const merged = await mergeOf(item);
    const keep = merged ? 'merge' : this.#pick(['host', 'task'] as const);
    if (merged) this.#remember(merged.toString('latin1'));
    this.#note('resolve', [item.name, keep]);
    await resolveConflict(item, keep);
    const still = this.#world.items().some(({ name, conflict }) => conflict && name === item.name);
    assert(!still, `The conflict at ${item.name} did not end.`);
  }

  #rewind(): void {
    const { db } = this.#world.stores;
    const { number } = this.#pick(checkpointsOf(db, TASK));
    this.#note('rewind', number);
    db.transaction(() => {
      rewindCopy(this.#world.copy, number);
      db.run('DELETE FROM checkpoints WHERE number > ?', number);
    });
  }

  /** Mostly a new text that no other edit ever makes. Its two ends lie far enough apart to be two hunks. */
  #entry(who: string, old: Entry | undefined): Entry {
    const roll = this.#below(20);
    const text = textOf(old);
    if (roll < 3) return null;
    if (roll < 5) return who === 'user' ? { folder: this.#pick([0o700, 0o775, 0o755]) } : DIRECTORY;
    if (roll < 7) return { link: this.#pick(TARGETS) };
    const mode = this.#chance(0.25) ? this.#pick([0o600, 0o755, 0o666, 0o644]) : modeOf(old);
    if (roll < 9 && text !== null) return { text, mode };
    const lines = (text ?? 'top\n1\n2\n3\n4\n5\n6\n7\n8\nend\n').split('\n');
    for (const end of this.#pick([[0], [9], [0, 9]])) lines[end] = `${who} ${this.#serial++}`;
    return { text: this.#remember(lines.join('\n')), mode };
  }

  #entryOf(version: Version): Entry {
    const file = asFile(version);
    if (file) return { text: this.#texts.get(file.hash) as string, mode: file.mode };
    return version === null ? null : version === FOLDER ? DIRECTORY : { link: linkTarget(version) as string };
  }

  #remember(text: string): string {
    this.#texts.set(sha256(text), text);
    return text;
  }

  #note(what: string, detail?: unknown): void {
    this.log.push(`${what} ${JSON.stringify(detail) ?? ''}`);
  }

  /** Xorshift. */
  #below(limit: number): number {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * limit);
  }

  #chance(share: number): boolean {
    return this.#below(1000) < share * 1000;
  }

  #pick<T>(choices: readonly T[]): T {
    return choices[this.#below(choices.length)] as T;
  }
}
