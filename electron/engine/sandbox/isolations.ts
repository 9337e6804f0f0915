import { readFileSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import pLimit, { type LimitFunction } from 'p-limit';
import { ADDRESS_FILE } from '../../protocol/connection/socket.ts';
import type { SandboxDiagnosis } from '../../protocol/doctor.ts';
import { Failure, getErrorMessage } from '../../protocol/failure.ts';
import {
  ISOLATIONS,
  type IsolationReport,
  listOpenProbes,
  PROBE_LABELS,
  type SelfTest,
} from '../../protocol/isolation.ts';
import { Isolation } from '../../protocol/task.ts';
import { NEVER_ABORTED, unlessAborted } from '../base/abort.ts';
import { getOrCreate } from '../base/collections.ts';
import { succeeds } from '../base/errors.ts';
import { makePrivateDirectory } from '../base/files.ts';
import { removeTree } from '../base/trees.ts';
import type { Database } from '../store/database.ts';
import { listConnectedPaths } from '../store/tables/copies.ts';
import type { Containers } from './container/containers.ts';
import { createFenceEnclosure } from './fence/choose.ts';
import { readToolchains } from './fence/toolchains.ts';
import { LocalBackend, type Quota } from './local/backend.ts';
import { createFullAccessEnclosure } from './local/full-access.ts';
import type { Backend, GuestNetwork, Sandbox, SandboxSelector } from './sandbox.ts';
import { fingerprintBoundary, SelfTestResults, type TestSubject } from './selftest/results.ts';
import { performSelfTest } from './selftest/run.ts';

export interface IsolationsOptions {
  db: Database;
  vm: Backend;
  containers: Pick<Containers, 'getBackend' | 'cleanUpSoon'>;
  /** The `vm-images` folder. */
  sources: string;
  cache: string;
  network(): Promise<GuestNetwork>;
}

/** This folder of the data folder holds the sandboxes that belong to no task: readers and self-tests. */
export const SCRATCH_DIRECTORY = 'spare';

/**
 * A reader is a throwaway sandbox in which an untrusted document is opened. This limit is for all tasks together, since
 * a reader that is a VM takes as much memory as a task's VM.
 */
const MAX_READERS = 2;
const READER_QUOTA: Quota = { memoryMb: 2048, processes: 512 };

/**
 * The programs in a fence need as much memory as they would in a VM, so as many fences may be awake as VMs. A fence
 * reserves none, so a computer with room for only one or two VMs still gets this many.
 */
const MIN_FENCE_CAPACITY = 4;

/** An isolation that confines commands, and so is safe for opening a document. */
export type ConfiningIsolation = Exclude<Isolation, 'none'>;

/** Which self-tests to run. `untested` skips the slow tests of a VM and a container while their last pass is still valid. */
export type SelfTestScope = 'none' | 'untested' | 'all';

/** What to suggest when a sandbox fails to start: the first of these that works. Full access is never suggested. */
const ALTERNATIVES: Record<Isolation, readonly ConfiningIsolation[]> = {
  vm: ['container', 'fence'],
  container: ['vm'],
  fence: ['vm'],
  none: ['fence'],
};

/** An isolation that claims no boundary cannot fail its self-test. */
function hasFailedSelfTest(name: Isolation, test: SelfTest | undefined): boolean {
  return ISOLATIONS[name].confinesCommands && (test?.probes ?? []).some(({ result }) => result === 'open');
}

/**
 * Holds the back end of each isolation, and reports whether each works and has passed its self-test on this computer.
 * It never substitutes one isolation for another.
 */
export class Isolations {
  readonly #options: IsolationsOptions;
  readonly #backends: Record<Isolation, (selector: SandboxSelector) => Backend>;
  readonly #readerBackends: Record<ConfiningIsolation, (selector: SandboxSelector) => Backend>;
  readonly #readerLimit: LimitFunction = pLimit(MAX_READERS);
  readonly #results: SelfTestResults;
  readonly #runningTests = new Map<string, Promise<void>>();
  readonly #scratchFolder: string;
  readonly #scratchCleared: Promise<void>;

  constructor(options: IsolationsOptions) {
    const { db, vm, containers, sources } = options;
    this.#options = options;
    const hidden = (): string[] => [homedir(), tmpdir(), ...Object.values(this.appFolders), ...listConnectedPaths(db)];
    const fenceWith = (toolchains: () => string[], quota?: Quota): Backend =>
      new LocalBackend(createFenceEnclosure(process.platform, { sources, toolchains, hidden, quota }), sources);
    const fence = fenceWith(() => readToolchains(db));
    const fullAccess = new LocalBackend(createFullAccessEnclosure(sources, process.platform), sources);
    this.#backends = {
      vm: () => vm,
      container: (selector) => containers.getBackend(selector),
      fence: () => fence,
      none: () => fullAccess,
    };
    // A reader gets no toolchains, because a toolchain can lie in a connected folder and so hold what an agent wrote.
    const readerFence = fenceWith(() => [], READER_QUOTA);
    this.#readerBackends = {
      vm: () => vm,
      container: (selector) => containers.getBackend(selector, 'reader'),
      fence: () => readerFence,
    };
    this.#results = new SelfTestResults(db.directory, options.cache);
    this.#scratchFolder = join(db.directory, SCRATCH_DIRECTORY);
    this.#scratchCleared = removeTree(this.#scratchFolder).catch(() => {});
  }

  /**
   * Returns the isolation's back end with a guarded `start`, which refuses after a failed self-test, and which adds to
   * any failure an isolation that the user could choose instead.
   */
  getBackend(name: Isolation, selector: SandboxSelector): Backend {
    const [backend, { vm }] = [this.#backends[name](selector), this.#options];
    // The `satisfies` makes the compiler insist on the optional members too.
    return {
      get capacity() {
        return name === 'fence' ? Math.max(MIN_FENCE_CAPACITY, vm.capacity) : backend.capacity;
      },
      get machineName() {
        return backend.machineName;
      },
      start: (options) => this.#start(name, selector, options),
      clone: backend.clone.bind(backend),
      repair: backend.repair?.bind(backend),
      findMismatch: backend.findMismatch?.bind(backend),
      findProblem: backend.findProblem?.bind(backend),
      hasDisk: backend.hasDisk?.bind(backend),
      prepare: backend.prepare.bind(backend),
      keepImages: backend.keepImages?.bind(backend),
      measureImages: backend.measureImages.bind(backend),
      diagnose: backend.diagnose.bind(backend),
    } satisfies Backend & Record<keyof Backend, unknown>;
  }

  /**
   * Throws a failure with the remedy unless the isolation could start. A VM passes, since its start says more exactly
   * what it lacks.
   */
  async assertAvailable(name: Isolation, selector: SandboxSelector): Promise<void> {
    if (!ISOLATIONS[name].hasOwnKernel) await this.#assertCanStart(name, selector);
  }

  async #assertCanStart(name: Isolation, selector: SandboxSelector): Promise<void> {
    const backend = this.#backends[name](selector);
    const problem = await (backend.findProblem?.() ??
      this.#getStatus(name, selector, false).then(({ report }) => report.problem));
    if (problem) throw new Failure('isolation_unavailable', `${ISOLATIONS[name].label} is not available. ${problem}`);
    this.#assertNoFailedSelfTest(name, selector);
  }

  /**
   * Chooses the isolation in which a task's documents are opened. The choice is never weaker than the task's own
   * isolation, and never unconfined. If there is none, this throws a failure with the remedy.
   */
  async chooseReaderIsolation(name: Isolation): Promise<ConfiningIsolation> {
    if (ISOLATIONS[name].hasOwnSystem) return name as ConfiningIsolation;
    try {
      await this.#readerBackends.fence({}).prepare(() => {});
      this.#assertNoFailedSelfTest('fence', {});
      return 'fence';
    } catch (error) {
      if ((await this.#getStatus('vm', {}, false)).report.available) return 'vm';
      throw error;
    }
  }

  /** Runs `work` in a fresh sandbox that has no network, and deletes the sandbox afterwards. */
  withReader<T>(
    name: ConfiningIsolation,
    selector: SandboxSelector,
    signal: AbortSignal,
    work: (sandbox: Sandbox) => Promise<T>,
  ): Promise<T> {
    const backend = this.#readerBackends[name](selector);
    this.#readerLimit.concurrency = Math.min(MAX_READERS, backend.capacity);
    const result = this.#readerLimit(() => {
      signal.throwIfAborted();
      this.#assertNoFailedSelfTest(name, selector);
      // The certificate authorities are kept, since they are part of the key of the base snapshot that a VM wakes from.
      const network = async (): Promise<GuestNetwork> => ({
        authorities: (await this.#options.network()).authorities,
        variables: {},
      });
      return this.#withScratchSandbox(backend, work, network, signal);
    });
    return unlessAborted(result, signal);
  }

  async runSelfTest(name: Isolation, selector: SandboxSelector): Promise<IsolationReport> {
    return (await this.#test(name, selector, await this.#getStatus(name, selector, false))).report;
  }

  /**
   * Returns the VM's diagnosis, extended with a report on every isolation. A failed self-test counts as a problem. An
   * isolation other than the VM that is unavailable does not, since tasks can do without it.
   */
  async diagnose(recheck: boolean, scope: SelfTestScope, selector: SandboxSelector = {}): Promise<SandboxDiagnosis> {
    const all = await Promise.all(Isolation.options.map((name) => this.#testIfDue(name, selector, recheck, scope)));
    const isolation = all.map(({ report }) => report);
    const failures = isolation.flatMap((report) => {
      const open = ISOLATIONS[report.name].confinesCommands
        ? listOpenProbes(report).map((probe) => PROBE_LABELS[probe])
        : [];
      const detail =
        open.length > 0 ? `The self-test got through: ${open.join('; ')}.` : report.available && report.problem;
      return detail ? { name: `self-test of ${report.name}`, ok: false, detail } : [];
    });
    const vm = all[Isolation.options.indexOf('vm')]?.diagnosis as SandboxDiagnosis;
    return { ...vm, isolation, checks: [...vm.checks, ...failures] };
  }

  get #engineSocket(): string {
    return JSON.parse(readFileSync(join(this.#options.db.directory, ADDRESS_FILE), 'utf8')).socket;
  }

  /** The app's own folders, which no fence may see. Each key describes its folder for error messages. */
  get appFolders(): Record<string, string> {
    const { db, cache } = this.#options;
    const own = { "Guesthouse's data folder": db.directory, "Guesthouse's cache": cache };
    try {
      return { ...own, "Guesthouse's socket": dirname(this.#engineSocket) };
    } catch {
      // The engine is not listening yet.
      return own;
    }
  }

  #getTestSubject(name: Isolation, selector: SandboxSelector): TestSubject {
    return { name, machine: this.#backends[name](selector).machineName ?? null };
  }

  #assertNoFailedSelfTest(name: Isolation, selector: SandboxSelector): void {
    const subject = this.#getTestSubject(name, selector);
    if (!hasFailedSelfTest(name, this.#results.readLast(subject)?.test)) return;
    const [place, command] =
      subject.machine === null ? ['this computer', 'doctor'] : [`"${subject.machine}"`, 'containers test'];
    throw new Failure(
      'isolation_unavailable',
      `The ${ISOLATIONS[name].label.toLowerCase()} failed its last self-test on ${place}, so it is not used. ` +
        `"guesthouse ${command}" runs the test again, and shows what got through.`,
    );
  }

  async #start(name: Isolation, selector: SandboxSelector, options: Parameters<Backend['start']>[0]): Promise<Sandbox> {
    try {
      this.#assertNoFailedSelfTest(name, selector);
      return await this.#backends[name](selector).start(options);
    } catch (error) {
      if (!(error instanceof Failure) || options.signal.aborted) throw error;
      // This throws if the drives have failed already. The cause then lies with the folders, and another isolation is no remedy.
      await Promise.race([options.drives, null]);
      for (const other of ALTERNATIVES[name]) {
        if (!(await succeeds(this.#assertCanStart(other, selector)))) continue;
        const caveat = ISOLATIONS[name].hasOwnKernel ? ', which is a weaker boundary' : '';
        const offer = `You can move this task to the ${ISOLATIONS[other].label.toLowerCase()}${caveat}: click its isolation in the window, or run "guesthouse isolation TASK ${other}".`;
        throw new Failure(error.code, `${error.message}\n${offer}`);
      }
      throw error;
    }
  }

  async #withScratchSandbox<T>(
    backend: Backend,
    work: (sandbox: Sandbox) => Promise<T>,
    network = this.#options.network,
    signal = NEVER_ABORTED,
  ): Promise<T> {
    await this.#scratchCleared;
    await makePrivateDirectory(this.#scratchFolder);
    const directory = await mkdtemp(join(this.#scratchFolder, 'sandbox-'));
    try {
      const quiet = { signal, onProgress: () => {}, onNotice: () => {} };
      const sandbox = await backend.start({ directory, network: network(), ...quiet });
      return await unlessAborted(work(sandbox), signal).finally(() => sandbox.kill());
    } finally {
      await removeTree(directory);
      this.#options.containers.cleanUpSoon();
    }
  }

  async #getStatus(name: Isolation, selector: SandboxSelector, recheck: boolean): Promise<IsolationStatus> {
    const { db, sources } = this.#options;
    const diagnosis = await this.#backends[name](selector).diagnose(recheck);
    const { confinesCommands, hasOwnSystem } = ISOLATIONS[name];
    // Toolchains open a boundary around the host's own programs, so changing them calls for a new test.
    const toolchains = confinesCommands && !hasOwnSystem && readToolchains(db);
    const fingerprint = await fingerprintBoundary(diagnosis, sources, toolchains);
    return {
      diagnosis,
      fingerprint,
      report: this.#buildReport(this.#getTestSubject(name, selector), diagnosis, fingerprint),
    };
  }

  #buildReport(subject: TestSubject, { isolation, checks }: SandboxDiagnosis, fingerprint: string): IsolationReport {
    const reported = isolation[0] as IsolationReport;
    const { name } = subject;
    const last = this.#results.readLast(subject);
    const failed = hasFailedSelfTest(name, last?.test);
    // A pass expires when the fingerprint changes. A failure stands until a later test passes.
    const selfTest = reported.available && last && (failed || last.circumstances === fingerprint) ? last.test : null;
    const verified = ISOLATIONS[name].confinesCommands && selfTest !== null && !failed;
    const problem = reported.available ? null : (reported.problem ?? checks.find(({ ok }) => !ok)?.detail ?? null);
    return {
      limits: [],
      ...reported,
      ...(subject.machine !== null && { machine: subject.machine }),
      enforced: verified || (reported.enforced && !failed),
      verified,
      problem,
      selfTest,
    };
  }

  async #testIfDue(
    name: Isolation,
    selector: SandboxSelector,
    recheck: boolean,
    scope: SelfTestScope,
  ): Promise<IsolationStatus> {
    const found = await this.#getStatus(name, selector, recheck);
    const { verified, needsImage } = found.report;
    // Only the test of an image is slow enough to be worth skipping.
    const isDue = scope === 'all' || (scope === 'untested' && !(ISOLATIONS[name].hasOwnSystem && verified));
    return isDue && !needsImage ? this.#test(name, selector, found) : found;
  }

  async #test(name: Isolation, selector: SandboxSelector, found: IsolationStatus): Promise<IsolationStatus> {
    if (!found.report.available) return found;
    const subject = this.#getTestSubject(name, selector);
    const key = JSON.stringify([subject, found.fingerprint]);
    try {
      if (found.report.needsImage) {
        await this.#backends[name](selector).prepare(() => {});
        const prepared = await this.#getStatus(name, selector, false);
        return prepared.report.needsImage ? prepared : await this.#test(name, selector, prepared);
      }
      await getOrCreate(this.#runningTests, key, () =>
        this.#testAndSave(subject, selector, found.fingerprint).finally(() => this.#runningTests.delete(key)),
      );
      return { ...found, report: this.#buildReport(subject, found.diagnosis, found.fingerprint) };
    } catch (error) {
      const problem = `The self-test could not run. ${getErrorMessage(error)}`;
      return { ...found, report: { ...this.#buildReport(subject, found.diagnosis, ''), problem } };
    }
  }

  async #testAndSave(subject: TestSubject, selector: SandboxSelector, fingerprint: string): Promise<void> {
    const { db, sources } = this.#options;
    const test = await performSelfTest({
      sources,
      folders: [db.directory, tmpdir()],
      socket: this.#engineSocket,
      withSandbox: (work) => this.#withScratchSandbox(this.#backends[subject.name](selector), work),
    });
    await this.#results.save(subject, fingerprint, test);
  }
}

interface IsolationStatus {
  diagnosis: SandboxDiagnosis;
  fingerprint: string;
  report: IsolationReport;
}
