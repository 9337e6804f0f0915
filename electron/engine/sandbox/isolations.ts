import { readFileSync } from 'node:fs';
import { mkdir, mkdtemp } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import pLimit, { type LimitFunction } from 'p-limit';
import { Failure, messageOf } from '../../protocol/failure.ts';
import { ISOLATIONS, type IsolationReport, openProbes, PROBES, type SelfTest } from '../../protocol/isolation.ts';
import { ADDRESS_FILE } from '../../protocol/lines.ts';
import type { Diagnosis } from '../../protocol/machine.ts';
import { Isolation } from '../../protocol/task.ts';
import { NEVER_ABORTED, unlessAborted } from '../base/abort.ts';
import { removeTree } from '../base/trees.ts';
import type { Database } from '../store/database.ts';
import { listConnectedPaths } from '../store/tables/copies.ts';
import { fenceFor } from './fence/choose.ts';
import { toolchainsIn } from './fence/toolchains.ts';
import { LocalBackend, type Quota } from './local/backend.ts';
import { openEnclosure } from './local/open.ts';
import type { Backend, GuestNetwork, Sandbox } from './sandbox.ts';
import { circumstancesOf, TestMemory } from './selftest/memory.ts';
import { selfTest } from './selftest/run.ts';

export interface IsolationsOptions {
  db: Database;
  vm: Backend;
  /** The `vm-images` folder. */
  sources: string;
  cache: string;
  network(): Promise<GuestNetwork>;
}

/**
 * A reader is a throwaway sandbox in which an untrusted document is opened. This limit is for all tasks together, since
 * a reader that is a VM takes as much memory as a task's VM.
 */
const MOST_READERS = 2;
const READER_QUOTA: Quota = { memoryMb: 2048, processes: 512 };

/** An isolation that confines commands, and so is safe for opening a document. */
export type Confining = Exclude<Isolation, 'none'>;

/** Which self-tests to run. `untested` skips the VM's slow test while its last pass is still valid. */
export type Testing = 'none' | 'untested' | 'all';

/** What to suggest when a sandbox fails to start. Full access is never suggested. */
const ALTERNATIVES: Record<Isolation, { other: Confining; caveat: string }> = {
  vm: { other: 'fence', caveat: ', which is a weaker boundary' },
  fence: { other: 'vm', caveat: '' },
  none: { other: 'fence', caveat: '' },
};

/** An isolation that claims no boundary cannot fail its self-test. */
function hasFailed(name: Isolation, test: SelfTest | undefined): boolean {
  return ISOLATIONS[name].confinesCommands && (test?.probes ?? []).some(({ result }) => result === 'open');
}

/**
 * Holds the back end of each isolation, and reports whether each works and has passed its self-test on this computer.
 * It never substitutes one isolation for another.
 */
export class Isolations {
  readonly #options: IsolationsOptions;
  readonly #backends: Record<Isolation, Backend>;
  readonly #readers: Record<Confining, Backend>;
  readonly #reading: LimitFunction = pLimit(MOST_READERS);
  readonly #memory: TestMemory;
  readonly #testing = new Map<Isolation, Promise<void>>();
  /** This folder holds the sandboxes that belong to no task: readers and self-tests. */
  readonly #spare: string;
  readonly #swept: Promise<void>;

  constructor(options: IsolationsOptions) {
    const { db, vm, sources } = options;
    this.#options = options;
    const hidden = (): string[] => [homedir(), tmpdir(), ...Object.values(this.ownFolders), ...listConnectedPaths(db)];
    const fenceWith = (toolchains: () => string[], quota?: Quota): Backend =>
      new LocalBackend(fenceFor(process.platform, { sources, toolchains, hidden, quota }), sources);
    this.#backends = {
      vm,
      fence: fenceWith(() => toolchainsIn(db)),
      none: new LocalBackend(openEnclosure(sources, process.platform), sources),
    };
    // A reader gets no toolchains, because a toolchain can lie in a connected folder and so hold what an agent wrote.
    this.#readers = { vm, fence: fenceWith(() => [], READER_QUOTA) };
    this.#memory = new TestMemory(db.directory, options.cache);
    this.#spare = join(db.directory, 'spare');
    this.#swept = removeTree(this.#spare).catch(() => {});
  }

  /**
   * Returns the isolation's back end with a guarded `start`, which refuses after a failed self-test, and which adds to
   * any failure an isolation that the user could choose instead.
   */
  backendOf(name: Isolation): Backend {
    const backend = this.#backends[name];
    // The `satisfies` makes the compiler insist on the optional members too.
    return {
      get capacity() {
        return backend.capacity;
      },
      start: (options) => this.#start(name, options),
      clone: backend.clone.bind(backend),
      mend: backend.mend?.bind(backend),
      prepare: backend.prepare.bind(backend),
      keepImages: backend.keepImages?.bind(backend),
      imageUse: backend.imageUse.bind(backend),
      diagnose: backend.diagnose.bind(backend),
    } satisfies Backend & Record<keyof Backend, unknown>;
  }

  /** Throws a failure with the remedy unless the isolation could start. A VM passes, since it can build its image. */
  async check(name: Isolation): Promise<void> {
    if (ISOLATIONS[name].hasOwnSystem) return;
    const { problem } = (await this.#examine(name, false)).report;
    if (problem) throw new Failure('isolation_unavailable', `${ISOLATIONS[name].label} is not available. ${problem}`);
    this.#checkNotFailed(name);
  }

  /**
   * Chooses the isolation in which a task's documents are opened. The choice is never weaker than the task's own
   * isolation, and never unconfined. If there is none, this throws a failure with the remedy.
   */
  async readerFor(name: Isolation): Promise<Confining> {
    if (ISOLATIONS[name].hasOwnSystem) return 'vm';
    try {
      await this.#readers.fence.prepare(() => {});
      this.#checkNotFailed('fence');
      return 'fence';
    } catch (error) {
      if ((await this.#examine('vm', false)).report.available) return 'vm';
      throw error;
    }
  }

  /** Runs `work` in a fresh sandbox that has no network, and deletes the sandbox afterwards. */
  lendReader<T>(name: Confining, signal: AbortSignal, work: (sandbox: Sandbox) => Promise<T>): Promise<T> {
    this.#reading.concurrency = Math.min(MOST_READERS, this.#readers[name].capacity);
    const lending = this.#reading(() => {
      signal.throwIfAborted();
      this.#checkNotFailed(name);
      // The certificate authorities are kept, since they are part of the key of the base snapshot that a VM wakes from.
      const network = async (): Promise<GuestNetwork> => ({ ...(await this.#options.network()), variables: {} });
      return this.#lend(this.#readers[name], work, network, signal);
    });
    return unlessAborted(lending, signal);
  }

  async test(name: Isolation): Promise<IsolationReport> {
    return (await this.#examineAndTest(name, false, 'all')).report;
  }

  /**
   * Returns the VM's diagnosis, extended with a report on every isolation. A failed self-test counts as a problem. An
   * unavailable fence or full access does not, since tasks can do without them.
   */
  async diagnose(recheck: boolean, testing: Testing): Promise<Diagnosis> {
    const all = await Promise.all(Isolation.options.map((name) => this.#examineAndTest(name, recheck, testing)));
    const isolation = all.map(({ report }) => report);
    const failures = isolation.flatMap((report) => {
      const open = ISOLATIONS[report.name].confinesCommands ? openProbes(report).map((probe) => PROBES[probe]) : [];
      const detail =
        open.length > 0 ? `The self-test got through: ${open.join('; ')}.` : report.available && report.problem;
      return detail ? { name: `self-test of ${report.name}`, ok: false, detail } : [];
    });
    const vm = all[Isolation.options.indexOf('vm')]?.diagnosis as Diagnosis;
    return { ...vm, isolation, checks: [...vm.checks, ...failures] };
  }

  get #socket(): string {
    return JSON.parse(readFileSync(join(this.#options.db.directory, ADDRESS_FILE), 'utf8')).socket;
  }

  /** The app's own folders, which no fence may see. Each key describes its folder for error messages. */
  get ownFolders(): Record<string, string> {
    const { db, cache } = this.#options;
    const own = { "Guesthouse's data folder": db.directory, "Guesthouse's cache": cache };
    try {
      return { ...own, "Guesthouse's socket": dirname(this.#socket) };
    } catch {
      // The engine is not listening yet.
      return own;
    }
  }

  #checkNotFailed(name: Isolation): void {
    if (!hasFailed(name, this.#memory.last(name)?.test)) return;
    throw new Failure(
      'isolation_unavailable',
      `The ${ISOLATIONS[name].label.toLowerCase()} failed its last self-test on this computer, so it is not used. ` +
        '"guesthouse doctor" runs the test again, and shows what got through.',
    );
  }

  async #start(name: Isolation, options: Parameters<Backend['start']>[0]): Promise<Sandbox> {
    try {
      this.#checkNotFailed(name);
      return await this.#backends[name].start(options);
    } catch (error) {
      if (!(error instanceof Failure) || options.signal.aborted) throw error;
      const { other, caveat } = ALTERNATIVES[name];
      const isThere = await this.check(other).then(
        () => true,
        () => false,
      );
      if (!isThere) throw error;
      const { label } = ISOLATIONS[other];
      const offer = `You can move this task to the ${label.toLowerCase()}${caveat}: click its isolation in the window, or run "guesthouse isolation TASK ${other}".`;
      throw new Failure(error.code, `${error.message}\n${offer}`);
    }
  }

  async #lend<T>(
    backend: Backend,
    work: (sandbox: Sandbox) => Promise<T>,
    network = this.#options.network,
    signal = NEVER_ABORTED,
  ): Promise<T> {
    await this.#swept;
    await mkdir(this.#spare, { recursive: true, mode: 0o700 });
    const directory = await mkdtemp(join(this.#spare, 'sandbox-'));
    try {
      const quiet = { signal, onProgress: () => {}, onNotice: () => {} };
      const sandbox = await backend.start({ directory, network: network(), ...quiet });
      return await unlessAborted(work(sandbox), signal).finally(() => sandbox.kill());
    } finally {
      await removeTree(directory);
    }
  }

  async #examine(name: Isolation, recheck: boolean): Promise<Examined> {
    const { db, sources } = this.#options;
    const diagnosis = await this.#backends[name].diagnose(recheck);
    const { confinesCommands, hasOwnSystem } = ISOLATIONS[name];
    // Toolchains open a boundary around the host's own programs, so changing them calls for a new test.
    const toolchains = confinesCommands && !hasOwnSystem && toolchainsIn(db);
    const circumstances = await circumstancesOf(diagnosis, sources, toolchains);
    return { diagnosis, circumstances, report: this.#reportOf(name, diagnosis, circumstances) };
  }

  #reportOf(name: Isolation, { isolation, checks }: Diagnosis, circumstances: string): IsolationReport {
    const own = isolation[0] as IsolationReport;
    const last = this.#memory.last(name);
    const failed = hasFailed(name, last?.test);
    // A pass expires when the fingerprint changes. A failure stands until a later test passes.
    const selfTest = own.available && last && (failed || last.circumstances === circumstances) ? last.test : null;
    const verified = ISOLATIONS[name].confinesCommands && selfTest !== null && !failed;
    const problem = own.available ? null : (own.problem ?? checks.find(({ ok }) => !ok)?.detail ?? null);
    return { limits: [], ...own, enforced: verified || (own.enforced && !failed), verified, problem, selfTest };
  }

  async #examineAndTest(name: Isolation, recheck: boolean, testing: Testing): Promise<Examined> {
    const found = await this.#examine(name, recheck);
    const { diagnosis, circumstances, report } = found;
    // Only a VM's test is slow enough to be worth skipping.
    const isDue = testing === 'all' || (testing === 'untested' && !(ISOLATIONS[name].hasOwnSystem && report.verified));
    if (!isDue || !report.available) return found;
    const running =
      this.#testing.get(name) ?? this.#test(name, circumstances).finally(() => this.#testing.delete(name));
    this.#testing.set(name, running);
    try {
      await running;
      return { ...found, report: this.#reportOf(name, diagnosis, circumstances) };
    } catch (error) {
      const problem = `The self-test could not run. ${messageOf(error)}`;
      return { ...found, report: { ...this.#reportOf(name, diagnosis, ''), problem } };
    }
  }

  async #test(name: Isolation, circumstances: string): Promise<void> {
    const { db, sources } = this.#options;
    const test = await selfTest({
      sources,
      folders: [db.directory, tmpdir()],
      socket: this.#socket,
      inSandbox: (work) => this.#lend(this.#backends[name], work),
    });
    await this.#memory.remember(name, circumstances, test);
  }
}

interface Examined {
  diagnosis: Diagnosis;
  circumstances: string;
  report: IsolationReport;
}
