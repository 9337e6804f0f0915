import type { Duplex, Readable, Writable } from 'node:stream';
import type { SandboxDiagnosis } from '../../protocol/doctor.ts';
import type { BackendDiskUsage } from '../../protocol/settings.ts';

/** Inside a sandbox, this folder holds the copies of the connected folders. */
export const GUEST_WORK = '/work';
/** Inside a sandbox, this folder holds the files of vm-images/guest. */
export const GUEST_SCRIPTS = '/run/guesthouse';
export const GUEST_HOME = '/home/agent';
export const PROXY_PORT = 3128;
/** Where an ACP agent reaches the task's model. */
export const MODEL_PORT = 3126;
/** How many files `StartOptions.drives` can have. */
export const MAX_DRIVES = 5;

/** The sandbox's folders, by the paths that its commands use. */
export interface SandboxPaths {
  /** Holds the copies of the connected folders. */
  work: string;
  /** The agent's home folder, which holds the attachments. */
  home: string;
  scratch: string;
  /** For the agent's own temporary files. */
  temporary: string;
}

export interface SandboxLayout extends SandboxPaths {
  scripts: string;
  /** Whether the sandbox has a file system and a loopback of its own, in place of the host's. */
  hasOwnNamespaces: boolean;
  /** The full path of each program, or null if the host lacks it. */
  programs: Record<'python3' | 'rg' | 'find', string | null>;
  /** Points git, npm and pip at the credential routes. Only a sandbox that can do so without root has this. */
  setRoutes?(settings: RouteSettings): Promise<void>;
}

export interface TerminalSize {
  cols: number;
  rows: number;
}

export interface Stoppable {
  /** Identifies the command, with all its descendants, in the result of `listRunning`. */
  readonly id: string;
  /** Ends the command and its descendants. A sandbox that does not confirm the stop in time is powered off. */
  stop(): Promise<void>;
}

export interface GuestProcess extends Stoppable {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** Resolves to the exit status once the output has ended. Rejects with `sandbox_lost` if no status arrives. */
  exit: Promise<number>;
  resize(size: TerminalSize): void;
}

export interface ScriptOutcome {
  status: number;
  /** The background processes that the script left running, each by name and id. */
  stillRunning: string[];
}

export interface GuestScript extends Stoppable {
  /** Resolves when the script itself ends, even if it left processes running. */
  outcome: Promise<ScriptOutcome>;
}

/** A running sandbox. Everything that comes out of one is untrusted. */
export interface Sandbox {
  /** Describes for the user what isolates this sandbox. */
  readonly mechanism: string;
  readonly pid: number;
  /** Whether the disk was created for this start, in which case nothing that an agent wrote can be on it. */
  readonly newDisk: boolean;
  /** Its programs may come from an image or a machine that the user named, so even a new disk cannot be trusted. */
  readonly hasUnknownPrograms?: boolean;
  /** The addresses that the sandbox's package managers fetch from by default. */
  readonly packageSources: readonly string[];
  /** A VM leaves this out, so use `getLayout` to read it. */
  readonly layout?: SandboxLayout;
  /** The port to use in place of `MODEL_PORT`, which sandboxes that share the host's loopback cannot all have. */
  readonly modelPort?: number;
  /** Turns false as soon as the sandbox cannot be reached, which is a little before `ended` resolves. */
  readonly isAlive: boolean;
  /** Resolves when the sandbox has ended, for whatever reason. */
  readonly ended: Promise<void>;
  /** Explains how the sandbox ended. The text quotes nothing that the guest printed. */
  readonly whyEnded?: () => string;
  /** `label` names the process on approval cards. Without a label, it is shown as the user's own command. */
  spawn(argv: readonly string[], cwd: string, terminal?: TerminalSize, label?: string): Promise<GuestProcess>;
  /**
   * Runs a bash script with no input. Its stdout and stderr go to `onOutput`. What its background processes print after
   * the script has ended goes to `onLater`. Approval cards show `label`, or else the script.
   */
  runScript(
    script: string,
    cwd: string,
    onOutput: (data: Buffer) => void,
    onLater?: (data: Buffer) => void,
    label?: string,
  ): Promise<GuestScript>;
  /**
   * Maps the id of each command that still has processes to a few of their names. Null if the guest does not answer.
   */
  listRunning(): Promise<Map<string, string[]> | null>;
  /** Listens on the guest's loopback. The listener gets each connection with its source port in the guest. */
  listen(port: number, listener: (stream: Duplex, from: number) => void): Promise<Disposable>;
  /** Connects to a port on the guest's loopback. Resolves to null if nothing listens there. */
  dial(port: number): Promise<Duplex | null>;
  /**
   * Returns the label of the command that has a connection from this port. The label's text is the engine's own, but
   * the untrusted guest says which command it is.
   */
  findCommandByPort(port: number): Promise<string | null>;
  /** Connects to the guest's file service, ending any earlier connection. `restart` also replaces a hung service. */
  openFileService(restart?: boolean): Promise<Duplex>;
  /** Streams a line of the guest's listening ports whenever they change. The watch does not count as a command. */
  openPortWatch(): Promise<Duplex>;
  /**
   * Returns the guest's device that has this file as a read-only drive, or null if the machine cannot be given it now.
   * The guest must unmount it before the machine is suspended. Only a virtual machine has this.
   */
  attachDrive?(file: string): Promise<string | null>;
  /** Ends every process that any command started. */
  stopAll(): Promise<void>;
  /** Gives free disk blocks and memory back to the host. Resolves to a warning if that did not work. */
  reclaim(): Promise<string | null>;
  /** Like `shutDown`, it ends all commands. The next start is quick if the back end can save the machine's state. */
  suspend(): Promise<void>;
  /** Powers off cleanly, or by force after a deadline. */
  shutDown(): Promise<void>;
  kill(): Promise<void>;
}

/** The part of the host's network settings that a guest is given. None of it is secret. */
export interface GuestNetwork {
  variables: Readonly<Record<string, string>>;
  /** The settings of the package managers that take a mirror only from a file. A text is empty if there is no mirror. */
  files?: Readonly<Record<'cargo.toml' | 'maven.xml', string>>;
  /** Additional certificate authorities to trust, as PEM. */
  authorities: string;
}

export interface StartOptions {
  network: Promise<GuestNetwork>;
  /** The task's own folder on the host, which holds the sandbox's disk. */
  directory: string;
  /** Files that a virtual machine gets as read-only drives, from its fourth on. They may still be being written. */
  drives?: Promise<readonly string[]>;
  /** Lists the files that `attachDrive` may be asked for. A machine that cannot take a drive later starts with them. */
  listLaterDrives?(): readonly string[];
  signal: AbortSignal;
  onProgress(step: string): void;
  onNotice(text: string): void;
}

/** `check` reads the disk's whole structure and changes nothing. `system` also deletes everything but the copies. */
export type RepairKind = 'check' | 'system';

/** Says whose sandbox is meant, for a back end that does not put them all in one place. Empty, it means the default. */
export interface SandboxSelector {
  project?: string;
  /** The directory of a task's sandbox. If that has a disk, the disk's place counts, and not the project's. */
  directory?: string;
}

/** Creates and manages the sandboxes of one isolation. A machine is a sandbox's files in one directory on the host. */
export interface Backend {
  /** How many sandboxes this computer can run at once. */
  readonly capacity: number;
  /** The user's name for the machine that the sandboxes run on, if that is not this computer. */
  readonly machineName?: string | null;
  start(options: StartOptions): Promise<Sandbox>;
  /** Says why no sandbox could start, or returns null. It is for a back end whose `diagnose` is too slow for each task. */
  findProblem?(): Promise<string | null>;
  /** Whether the machine in `directory` has a disk yet. Only a back end that takes `drives` has this. */
  hasDisk?(directory: string): boolean;
  /** Copies the machine in `from`, which must not be running, to `to`. It uses copy-on-write where possible. */
  clone(from: string, to: string): Promise<void>;
  /**
   * Makes the next start of a stopped machine boot from its disk and do this repair first. That start fails with
   * `vm_disk_damaged` if the disk is damaged.
   */
  repair?(directory: string, kind: RepairKind): Promise<void>;
  /** Says why a clone of the machine in `directory` would not be what a new sandbox is to be, or returns null. */
  findMismatch?(directory: string): string | null;
  /** Does the slow work of a first start ahead of time, such as building the image. */
  prepare(onProgress: OnStep, network?: Promise<GuestNetwork>, signal?: AbortSignal): Promise<unknown>;
  /**
   * Copies into the data folder the images that the machines in or below these directories use, and waits for copies
   * that are under way. It never fails: doctor reports an image that could not be kept.
   */
  keepImages?(directories: readonly string[]): Promise<void>;
  /** With `prune`, this first deletes the images that no machine in these directories or in the data folder uses. */
  measureImages(directories: readonly string[], prune: boolean): Promise<ImageUsage>;
  diagnose(recheck: boolean): Promise<SandboxDiagnosis>;
}

/** What the boot of a virtual machine needs under any hypervisor. */
export interface MachineBoot {
  scripts: string;
  network: GuestNetwork;
  directory: string;
  drives?: StartOptions['drives'];
  listLaterDrives?: StartOptions['listLaterDrives'];
  deadlineMs: number;
  signal: AbortSignal;
}

/** The texts that send git, npm and a command's shell through the credential routes. */
export type RouteSettings = Record<'git' | 'npm' | 'shell', string>;

/** Receives the name of each step of slow work, such as building the image. */
export type OnStep = (step: string) => void;

export type ImageUsage = Omit<BackendDiskUsage, 'tasks'>;
