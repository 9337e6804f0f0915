import assert from 'node:assert/strict';
import type { ApplyResult, HeldPath } from '../../../protocol/changes.ts';
import type { TrashEntry } from '../../../protocol/trash.ts';
import { applyItems } from '../changes/apply.ts';
import { buildDiff, buildPartialText, mergeConflict } from '../changes/diff.ts';
import { discardHunks, storeVersion } from '../changes/resolve.ts';
import { itemStates, type JudgedItem, listChangedParents, needsExplicitYes, toChange } from '../changes/review.ts';
import { listCheckpoints } from '../history/checkpoints.ts';
import { ancestorsOf } from '../state/paths.ts';
import { asFile, FOLDER, linkTarget, sameContent, type Version } from '../state/version.ts';
import { NAME_TAKEN } from '../writer/errors.ts';
import { invertSteps } from '../writer/inverse.ts';
import type { Journal } from '../writer/journal.ts';
import { assertRestored, MetadataOracle, takeSnapshot } from './metadata-oracle.ts';
import { Oracle, UNTOUCHABLE } from './oracle.ts';
import { PATHS, Story } from './story.ts';
import { DIRECTORY, type Entry, isFolder, versionOf } from './tree.ts';
import { User } from './user.ts';
import { TASK, type World } from './world.ts';

const OPERATIONS = 18;

/** Says which write of a sequence to crash, and at which point. The sequence ends there. */
export interface CrashPoint {
  write: number;
  point: number;
}

/**
 * The events that sequences should include. Each is counted when it really happens, so that none can drop out
 * unnoticed.
 */
export const EVENTS = [
  'automatic applies',
  'moves applied',
  'rewinds back',
  'rewinds forward',
  'restores from the trash',
  'held undos',
  'undos of an older apply',
  'files held for an open writer',
  'files rewritten in place',
  'files staged together',
  'edits during a write',
] as const;
export type Events = Record<(typeof EVENTS)[number], number>;

/** One random run of a user, an agent and the engine on one folder. The same seed gives the same run. */
export class Sequence {
  readonly story: Story;
  readonly events = Object.fromEntries(EVENTS.map((event) => [event, 0])) as Events;
  operations = 0;
  writes = 0;
  crashes = 0;
  hasCrashedAtPoint = false;
  readonly #world: World;
  readonly #crashPoint: CrashPoint | null;
  readonly #user: User;
  readonly #metadataOracle = new MetadataOracle();
  /** The paths that a rewind turned into changes, for as long as they stay changes. */
  readonly #rewound = new Set<string>();
  #oracle!: Oracle;

  constructor(world: World, seed: number, aim: CrashPoint | null) {
    this.#world = world;
    this.#crashPoint = aim;
    this.story = new Story(seed);
    this.#user = new User(world, this.story);
  }

  async run(outside: string): Promise<void> {
    const [world, story] = [this.#world, this.story];
    using user = this.#user;
    world.user(UNTOUCHABLE);
    for (let count = 0; count < 5; count++) user.put(story.pick(PATHS), story.entry('user', null));
    this.#oracle = new Oracle(world, outside);
    story.note('start', this.#oracle.tree);
    if (story.chance(0.4)) user.link(this.#oracle);
    await this.#scan();
    world.send();
    const operations: [number, () => unknown][] = [
      [5, () => user.edit(this.#oracle)],
      [2, () => user.useProgram(this.#oracle)],
      [1, () => user.link(this.#oracle)],
      [11, () => this.#agentEdit()],
      [4, () => this.#agentMove()],
      [5, () => this.#apply()],
      [2, () => this.#endTurn()],
      [1, () => this.#hunks()],
      [2, () => this.#undo(world.latest(), true)],
      [2, () => this.#undoOlder()],
      [1, () => this.#discard()],
      [1, () => this.#restore()],
      [2, () => this.#resolve()],
      [1, () => story.note('checkpoint', world.checkpoint())],
      [2, () => this.#rewind()],
      [1, () => story.note('clean', world.clean())],
    ];
    const choices = operations.flatMap(([weight, operation]) => Array<() => unknown>(weight).fill(operation));
    for (
      ;
      this.operations < OPERATIONS && this.writes <= (this.#crashPoint?.write ?? OPERATIONS * 4);
      this.operations++
    ) {
      await story.pick(choices)();
      this.#checkRewound();
      if (story.chance(0.4)) await this.#scan();
      await this.#collectCompanions();
      if (story.chance(0.7)) story.note('send', world.send());
      this.#oracle.checkHostUnchanged();
      this.#oracle.checkChangesStored();
    }
    user[Symbol.dispose]();
    await this.#undoEverything();
  }

  /** Undoes all applies, newest first, and repeats for as long as that changes the folder. */
  async #undoEverything(): Promise<void> {
    this.#world.clean();
    let held: HeldPath[] = [];
    for (let before = ''; before !== JSON.stringify(this.#oracle.tree); ) {
      before = JSON.stringify(this.#oracle.tree);
      held = [];
      for (const apply of this.#world.applies()) held.push(...(await this.#undo(apply, false)).held);
    }
    // An undo can be held up by the user's work at a different path, the other end of a move.
    this.#oracle.allowHeldUndo(
      held.flatMap(({ path, reason }) => (/Undo that one first|holds up/.test(reason) ? path : [])),
    );
    // Undoing out of order can bring back one of two files that the user had under one name. The other stays stored.
    this.#oracle.allowHeldUndo(
      held.flatMap(({ path, reason }) => (reason === NAME_TAKEN && this.#oracle.isUsersFile(path) ? path : [])),
    );
    this.#world.clean();
    await this.#collectCompanions();
    this.#oracle.checkChangesStored();
    this.#oracle.checkNothingLost();
  }

  async #scan(): Promise<void> {
    this.story.note('scan');
    await this.#world.scan();
    this.#oracle.checkLedgerMatchesHost();
    this.#checkRewound();
  }

  /** A companion that the user replaced before it could be saved is fetched from the sandbox, as any missing blob is. */
  async #collectCompanions(): Promise<void> {
    const world = this.#world;
    for (const { copy, cause } of world.copy.ledger.changed()) {
      const text = cause === 'companion' && world.textOf(copy);
      if (text) await world.stores.blobs.add([Buffer.from(text, 'latin1')]);
    }
  }

  #inSandbox(): string[] {
    return this.#world.states().flatMap(({ path, guest }) => (guest === null ? [] : path));
  }

  async #agentEdit(): Promise<void> {
    const [world, story] = [this.#world, this.story];
    const known = story.chance(0.5) ? story.pick(this.#inSandbox()) : undefined;
    const path = known ?? story.pick([...PATHS, '.git/config', '.git/hook', '.env']);
    const edit = { [path]: story.entry('agent', this.#entryOf(world.copy.ledger.get(path).guest)) };
    story.note('agent', edit);
    await world.agent(edit);
  }

  /** Moves a file or a folder, perhaps onto another, or swaps the two. */
  async #agentMove(): Promise<void> {
    const story = this.story;
    const known = this.#inSandbox();
    const [from, to] = [story.pick(known) as string | undefined, story.pick([...PATHS, 'n', 'new/n'])];
    if (from === undefined || `${to}/`.startsWith(`${from}/`) || from.startsWith(`${to}/`)) return;
    const moves = { [from]: to, ...(known.includes(to) && story.chance(0.3) && { [to]: from }) };
    story.note('agent moves', moves);
    await this.#world.move(moves);
  }

  async #apply(): Promise<void> {
    const [world, story] = [this.#world, this.story];
    const all = world.names();
    const names = all.length > 0 && story.chance(0.3) ? [story.pick(all)] : undefined;
    // Even what the gate denies is passed on, since the writer must refuse it by itself.
    const items = world.items(names).filter((item) => !item.conflict);
    if (items.length === 0) return;
    story.note('apply', names);
    await this.#applyAndMaybeUndo(items, null);
  }

  /** Ends a turn as in Full autonomy, with a checkpoint and an automatic apply. */
  async #endTurn(): Promise<void> {
    await this.#scan();
    this.story.note('checkpoint, and an automatic apply', this.#world.checkpoint());
    const items = this.#world.automatic();
    for (const { path } of items.flatMap(itemStates))
      assert(!this.#rewound.has(path), `What a rewind did to ${path} is applied unasked.`);
    if (items.length === 0) return;
    this.events['automatic applies']++;
    await this.#applyAndMaybeUndo(items, null);
  }

  async #applyAndMaybeUndo(items: JudgedItem[], part: Version): Promise<void> {
    const [world, story] = [this.#world, this.story];
    const states = [...items.flatMap(itemStates), ...listChangedParents(items).map(({ state }) => state)];
    const meant = new Map(states.map((state) => [state.path, part ?? state.copy]));
    const [before, last] = [takeSnapshot(world), world.applies()[0]?.id ?? 0];
    const { result, disturbed } = await this.#write(meant, () => applyItems(TASK, items, part), 'apply', true);
    if (disturbed) return;
    const parents = new Set([...meant].flatMap(([path, version]) => (version ? ancestorsOf(path) : [])));
    for (const name of result?.applied ?? []) {
      const version = meant.get(name) ?? (parents.has(name) && isFolder(this.#oracle.tree[name]) ? FOLDER : null);
      assert(sameContent(versionOf(this.#oracle.tree[name]), version), `${name} was not applied.`);
    }
    this.events['moves applied'] += items.filter(({ source, name }) => source && result?.applied.includes(name)).length;
    const own = world.latest();
    if (!own || own.id <= last || !story.chance(0.3)) return;
    if (story.chance(0.5)) world.clean();
    if ((await this.#undo(own, true)).disturbed) return;
    await this.#undo(own, false);
    assertRestored(takeSnapshot(world), before);
  }

  /** Few sequences would have two applies by chance, so one more is made first. */
  async #undoOlder(): Promise<void> {
    const older = this.story.pick(this.#world.applies());
    if (!older) return;
    await (this.story.chance(0.3) ? this.#agentMove() : this.#agentEdit());
    await this.#apply();
    await this.#undo(older, true);
  }

  async #undo(apply: Journal | null | undefined, faults: boolean): Promise<{ disturbed: boolean; held: HeldPath[] }> {
    const world = this.#world;
    // A crash has closed the database that an earlier `Journal` reads from.
    const steps =
      world
        .applies()
        .find(({ id }) => id === apply?.id)
        ?.steps([world.copy], 'written') ?? [];
    if (!apply || steps.length === 0) return { disturbed: false, held: [] };
    this.story.note('undo', apply.number);
    if (faults && apply.id !== world.latest()?.id) this.events['undos of an older apply']++;
    const meant = new Map<string, Version>();
    for (const { path, after } of invertSteps(steps)) meant.set(path, meant.get(path) ?? after);
    for (const path of meant.keys()) this.#rewound.delete(path);
    const { result, disturbed } = await this.#write(meant, () => world.undo(apply.number), 'undo', faults);
    if (faults && result?.held.length) this.events['held undos']++;
    return { disturbed, held: result?.held ?? [] };
  }

  /** Runs the writer, perhaps with a crash, or with the user at work in the middle. */
  async #write(
    meant: Map<string, Version>,
    work: () => Promise<ApplyResult>,
    kind: 'apply' | 'undo',
    faults: boolean,
  ): Promise<{ result: ApplyResult | undefined; disturbed: boolean }> {
    const [world, story] = [this.#world, this.story];
    const before = takeSnapshot(world);
    const replaced = new Set(
      world.copy.ledger
        .changed()
        .flatMap(({ path, base, copy }) => (base && copy && (base === FOLDER) !== (copy === FOLDER) ? path : [])),
    );
    const edited = new Map<string, Version>();
    const meddler =
      faults && story.chance(0.3) ? this.#user.createInterference(this.#oracle, [...meant.keys()], edited) : null;
    const random = faults && story.chance(0.4) ? story.below(4 + meant.size * 14) : -2;
    const aimed = faults && this.writes++ === this.#crashPoint?.write;
    const point = aimed ? (this.#crashPoint as CrashPoint).point : random;
    let result: ApplyResult | undefined;
    const noted = async (): Promise<void> => {
      result = await work();
    };
    let previous = '';
    let crashed = await world.crash(point, noted, (call, proceed) => {
      if (call.name === 'create' && previous === 'chmod') this.events['files staged together']++;
      if (call.writes || call.name === 'sync') previous = call.name;
      if (call.name === 'truncate') this.events['files rewritten in place']++;
      return meddler ? meddler(call, proceed) : proceed();
    });
    this.hasCrashedAtPoint ||= aimed && crashed;
    // Recovery can be cut off too.
    for (; crashed; crashed = await world.crash(story.chance(0.2) ? story.below(12) : -2, () => world.recover())) {
      this.crashes++;
      story.note('crash', point);
      if (story.chance(0.5)) world.clean();
    }
    story.note('  gave', result);
    this.events['edits during a write'] += edited.size;
    this.events['files held for an open writer'] +=
      result?.held.filter(({ reason }) => /is open/.test(reason)).length ?? 0;

    this.#oracle.checkWrite(before.tree, meant, edited);
    this.#user.checkWriters();
    const now = takeSnapshot(world);
    const sandboxTime = (path: string): number | undefined => {
      const state = world.copy.ledger.get(path);
      return state.guest === state.copy ? world.timeInSandbox(path) : undefined;
    };
    if (edited.size === 0) this.#metadataOracle.check({ before, now, meant, replaced, sandboxTime }, kind === 'undo');
    this.#metadataOracle.noteTaken(before, now);
    this.#checkRewound();
    return { result, disturbed: edited.size > 0 };
  }

  async #hunks(): Promise<void> {
    for (const item of this.#world.items()) {
      if (!(await buildDiff(item)).divisible || item.source) continue;
      const applying = this.story.chance(0.7);
      this.story.note(applying ? 'apply a hunk' : 'discard a hunk', item.name);
      const part = this.#world.remember((await buildPartialText(item, [0], applying)).toString('latin1'));
      if (!applying) return discardHunks(item, [0]);
      return this.#applyAndMaybeUndo([item], await storeVersion(item.copy, Buffer.from(part), item.state.base));
    }
  }

  /** Lists the changes. A base is given by its contents alone, since an apply may have narrowed its permissions. */
  #changes(): Record<string, Version[]> {
    return Object.fromEntries(
      this.#world.copy.ledger.changed().map(({ path, base, copy }) => [path, [asFile(base)?.hash ?? base, copy]]),
    );
  }

  #discard(): void {
    const [world, story] = [this.#world, this.story];
    const [all, changes] = [world.names(), this.#changes()];
    if (all.length === 0) return;
    const names = story.chance(0.7) ? [story.pick(all)] : undefined;
    story.note('discard', names);
    world.discard(names);
    if (!names) assert.deepEqual(world.names(), [], 'Discarding everything left changes.');
    this.#checkRewound();
    if (!story.chance(0.4)) return;
    story.note('clean, and restore that', world.clean());
    world.restore(world.trash()[0] as TrashEntry);
    this.events['restores from the trash']++;
    assert.deepEqual(this.#changes(), changes, 'What was discarded did not come back from the trash.');
  }

  #restore(): void {
    const entry = this.story.pick(this.#world.trash().filter(({ kind }) => kind !== 'rewind'));
    if (!entry) return;
    this.story.note('restore', entry.title);
    assert.deepEqual(this.#world.restore(entry).held, [], 'The trash has lost something.');
    this.events['restores from the trash']++;
    this.#rewound.clear();
  }

  async #resolve(): Promise<void> {
    const [world, story] = [this.#world, this.story];
    const item = world.items().find(({ conflict }) => conflict);
    if (!item) return;
    const merged = !item.group && (await mergeConflict(item));
    const keep = merged ? 'merge' : story.pick(['host', 'task'] as const);
    if (merged) world.remember(merged.toString('latin1'));
    story.note('resolve', [item.name, keep]);
    await world.resolve(item.name, keep);
    const still = world.items().some(({ name, conflict }) => conflict && name === item.name);
    assert(!still, `The conflict at ${item.name} did not end.`);
  }

  #rewind(): void {
    const [world, story] = [this.#world, this.story];
    const { number, rewound } = story.pick(listCheckpoints(world.stores.db, TASK));
    const versions = (): unknown => world.states().flatMap(({ path, copy }) => (copy ? [[path, copy]] : []));
    const [changes, copy] = [this.#changes(), versions()];
    const { from, held } = world.rewind(number);
    story.note('rewind', [from, number]);
    this.events[rewound ? 'rewinds forward' : 'rewinds back'] += Number(from !== number);
    this.#rewound.clear();
    if (rewound) return;
    for (const path of Object.keys(this.#changes())) if (!(path in changes)) this.#rewound.add(path);
    if (from === number || held.length > 0 || !story.chance(0.4)) return;
    story.note('clean, and forward again', world.clean());
    world.rewind(from);
    this.events['rewinds forward']++;
    assert.deepEqual([versions(), this.#changes()], [copy, changes], 'Going forward did not take a rewind back.');
  }

  #checkRewound(): void {
    const changes = this.#changes();
    for (const path of this.#rewound) if (!(path in changes)) this.#rewound.delete(path);
    if (this.#rewound.size === 0) return;
    for (const item of this.#world
      .items()
      .filter((each) => itemStates(each).some(({ path }) => this.#rewound.has(path))))
      assert(
        item.conflict || (toChange(item).rewound && (needsExplicitYes(item) || item.verdict.effect === 'deny')),
        `The change to ${item.name} does not say that a rewind caused it.`,
      );
  }

  #entryOf(version: Version): Entry {
    const file = asFile(version);
    if (file) return { text: this.#world.textOf(version) as string, mode: file.mode };
    return version === null ? null : version === FOLDER ? DIRECTORY : { link: linkTarget(version) as string };
  }
}
