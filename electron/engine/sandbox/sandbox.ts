import type { Duplex, Readable, Writable } from 'node:stream';
import type { DiskUse } from '../../protocol/desk.ts';
import type { Diagnosis } from '../../protocol/machine.ts';

/** Where the copies of folders are, inside a sandbox. */
export const WORK = '/work';
/** Where the files of vm-images/guest are. */
export const SCRIPTS = '/run/guesthouse';
export const HOME = '/home/agent';
export const PROXY_PORT = 3128;

/** Folders, as commands name them. */
export interface Places {
  /** Holds the copies. */
  work: string;
  /** Holds the attachments. */
  home: string;
  scratch: string;
}

export interface Layout extends Places {
  scripts: string;
  /** It has a file system and a loopback of its own, and does not see the host's. */
  hasOwnView: boolean;
  /** Null for one that the host lacks. */
  programs: Record<'python3' | 'rg' | 'find', string | null>;
  /** Points git, npm and pip at the credential routes, where that takes no root. */
  setRoutes?(settings: { git: string; npm: string; shell: string }): Promise<void>;
}

export interface TerminalSize {
  cols: number;
  rows: number;
}

export interface Stoppable {
  /** Names it, with all its descendants, in `running`. */
  readonly id: string;
  /** Ends it with all its descendants. If the sandbox does not confirm that soon, it is powered off. */
  stop(): Promise<void>;
}

export interface GuestProcess extends Stoppable {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** Settles once the output has ended. Fails with `sandbox_lost` when there is no status. */
  exit: Promise<number>;
  resize(size: TerminalSize): void;
}

export interface ScriptOutcome {
  status: number;
  /** Its background processes, by name and id. */
  stillRunning: string[];
}

export interface GuestScript extends Stoppable {
  /** Settles when the script itself ends, whatever it left running. */
  outcome: Promise<ScriptOutcome>;
}

/** A running sandbox. Everything that comes out of one is untrusted. */
export interface Sandbox {
  /** What isolates it, for people. */
  readonly mechanism: string;
  readonly pid: number;
  /** Its disk was made for this start, so nothing that an agent wrote can be on it. */
  readonly newDisk: boolean;
  /** The addresses that its package managers were built to fetch from. */
  readonly packageSources: readonly string[];
  /** Absent in a VM. See layout.ts. */
  readonly layout?: Layout;
  /** False from the moment that it cannot be reached, which is a little before it has ended. */
  readonly isAlive: boolean;
  /** Settles when it has ended, for whatever reason. */
  readonly ended: Promise<void>;
  /** Once it has ended: how, in words that hold nothing of the guest's. */
  readonly whyEnded?: () => string;
  /** `label` is what a card calls it, unless it is the user's own command. */
  spawn(argv: readonly string[], cwd: string, terminal?: TerminalSize, label?: string): Promise<GuestProcess>;
  /** Runs a bash script with no input. Both its output streams go to `onOutput`, and after its own end to `onLater`. */
  runScript(
    script: string,
    cwd: string,
    onOutput: (data: Buffer) => void,
    onLater?: (data: Buffer) => void,
  ): Promise<GuestScript>;
  /** The commands that still have processes, each with the names of a few. Null when the guest does not tell. */
  running(): Promise<Map<string, string[]> | null>;
  /** Listens on the guest's loopback. Each connection comes with the guest's port that it is from. */
  listen(port: number, listener: (stream: Duplex, from: number) => void): Promise<Disposable>;
  /** Connects to a port of the guest's loopback. Null when nothing listens there. */
  dial(port: number): Promise<Duplex | null>;
  /** The command that has a connection from this port. The text is ours, but which one it is the guest tells. */
  commandOn(port: number): Promise<string | null>;
  /** A byte stream to the guest's file service. It ends any earlier one, and with `restart` a service that hangs. */
  openFileService(restart?: boolean): Promise<Duplex>;
  /** Lines that name the guest's listening ports, one for each change. It counts as no command. */
  openPortWatch(): Promise<Duplex>;
  /** Ends whatever any command started. */
  stopAll(): Promise<void>;
  /** Gives free disk blocks and memory back to the host. Returns a warning where that did not work. */
  reclaim(): Promise<string | null>;
  /** As `shutDown`, but the next start is quick where the back end can save a state. What commands started ends. */
  suspend(): Promise<void>;
  /** Powers off in order, or by force after a deadline. */
  shutDown(): Promise<void>;
  kill(): Promise<void>;
}

/** What a guest is given of the host's network settings. None of it is secret. */
export interface GuestNetwork {
  variables: Readonly<Record<string, string>>;
  /** More certificate authorities to trust, as PEM. */
  authorities: string;
}

export interface StartOptions {
  network: Promise<GuestNetwork>;
  /** The task's own folder on the host, for its disk. */
  directory: string;
  signal: AbortSignal;
  onProgress(step: string): void;
  onNotice(text: string): void;
}

/** `check` reads the whole disk's structure, and changes nothing. `system` also drops all but the copies. */
export type Mending = 'check' | 'system';

export interface Backend {
  /** How many sandboxes this machine can run at once. */
  readonly capacity: number;
  start(options: StartOptions): Promise<Sandbox>;
  /** Makes `to` a machine that starts as `from` is now, copy-on-write where that can be. `from` must not be running. */
  clone(from: string, to: string): Promise<void>;
  /** Makes the next start of a machine that is off a boot that does this first. It fails with `vm_disk_damaged`. */
  mend?(directory: string, mending: Mending): Promise<void>;
  /** Does ahead of time what a first start would have to. */
  prepare(onProgress: (step: string) => void, network?: Promise<GuestNetwork>, signal?: AbortSignal): Promise<unknown>;
  /**
   * Keeps in the data folder the images of the machines in or below these directories, and waits for any copy that is
   * under way. It never fails: doctor tells of an image that could not be kept.
   */
  keepImages?(directories: readonly string[]): Promise<void>;
  /** With `prune`, the images that no machine in these directories or in the data folder uses are deleted first. */
  imageUse(directories: readonly string[], prune: boolean): Promise<Omit<DiskUse, 'tasks'>>;
  diagnose(recheck: boolean): Promise<Diagnosis>;
}
