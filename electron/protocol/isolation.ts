import * as z from 'zod';
import { ProjectSelector } from './containers.ts';
import { accepts, Flag, OfTask, Text } from './define-method.ts';
import { MODES, type Mode } from './modes.ts';
import { Isolation, type Task, type TaskAgent } from './task.ts';

/** These say what an isolation's back end can do. Code asks for them, and does not compare isolations by name. */
export interface IsolationCapabilities {
  /** Commands are kept from the user's files, programs and network. Without this, they run with full access. */
  confinesCommands: boolean;
  /** Commands run on an image, and not on the host's programs. */
  hasOwnSystem: boolean;
  /** The sandbox is a machine with a kernel, which can mount drives and which loses unflushed writes when it dies. */
  hasOwnKernel: boolean;
  /** Each project can choose the machine that its sandboxes run on, and their image. */
  hasProjectSettings: boolean;
}

/** The isolations are listed from the strongest to the weakest. */
export const ISOLATIONS: Record<Isolation, IsolationCapabilities & { label: string; summary: string }> = {
  vm: {
    label: 'Virtual machine',
    summary: 'A separate computer with its own kernel and tools. The strongest boundary.',
    confinesCommands: true,
    hasOwnSystem: true,
    hasOwnKernel: true,
    hasProjectSettings: false,
  },
  container: {
    label: 'Container',
    summary: "Its own tools, in Docker or Podman, here or on a bigger machine. It shares that machine's kernel.",
    confinesCommands: true,
    hasOwnSystem: true,
    hasOwnKernel: false,
    hasProjectSettings: true,
  },
  fence: {
    label: 'Fence',
    summary:
      "This computer's own programs, fenced off from your files and the network. It starts at once, but shares your kernel.",
    confinesCommands: true,
    hasOwnSystem: false,
    hasOwnKernel: false,
    hasProjectSettings: false,
  },
  none: {
    label: 'Full access',
    summary: 'Commands run as you, on this computer. Nothing confines them.',
    confinesCommands: false,
    hasOwnSystem: false,
    hasOwnKernel: false,
    hasProjectSettings: false,
  },
};

/** Returns the reports in the order of `ISOLATIONS`. */
export function sortByStrength(reports: readonly IsolationReport[]): IsolationReport[] {
  const order = Object.keys(ISOLATIONS);
  return reports.toSorted((a, b) => order.indexOf(a.name) - order.indexOf(b.name));
}

/** Returns true if commands run as the user, with nothing to confine them. */
export function hasFullAccess(isolation: Isolation | undefined): boolean {
  return isolation !== undefined && !ISOLATIONS[isolation].confinesCommands;
}

/** A task runs in this isolation unless the user chooses another. */
export const DEFAULT_ISOLATION: Isolation = 'vm';

/** A task with full access starts in this mode. */
export const FULL_ACCESS_MODE: Mode = 'edits';

/** The user is shown these warnings wherever full access is switched on. */
export const FULL_ACCESS_WARNINGS: readonly string[] = [
  'A command can read, change and delete every file that you can, your real folders included. Such a change is not listed, and cannot be undone.',
  "It can read your keys, tokens, environment variables and Guesthouse's own data.",
  'It can reach any host, and the servers on this computer. You are asked only when a program chooses to use the proxy.',
  'It can control your other programs and Guesthouse itself, and so approve its own actions.',
  'Your MCP servers run unconfined too, as do the programs that open pictures, PDFs and pages for the agent.',
];

/**
 * Describes what a mode promises. With full access, a mode promises only whether commands wait for approval. With an ACP
 * agent, it cannot promise that any command or edit waits.
 */
export function getModeSummary(mode: Mode, isolation: Isolation, agent: TaskAgent | null = null): string {
  const { runs, summary } = MODES[mode];
  if (agent && !runs.includes('command')) {
    const asking = runs.includes('edit')
      ? 'Reads and edits its copy freely. You decide the commands that it asks about, but it can run others unasked.'
      : 'You decide the edits and commands that it asks about, but it can also act in the sandbox unasked.';
    return `${asking} A new host and a change to your folder still wait for you.`;
  }
  if (!hasFullAccess(isolation)) return summary;
  const edits = runs.includes('edit') ? 'Edits its copy freely.' : 'Asks before every edit.';
  const commands = runs.includes('command')
    ? 'Runs commands on your computer without asking, and they can do all that you can.'
    : 'Asks before every command, which can then do all that you can.';
  return `${edits} ${commands}${runs.includes('apply') ? ' Applies its changes without asking.' : ''}`;
}

export const Probe = z.enum(['read', 'write', 'loopback', 'process', 'variable', 'socket']);
export type Probe = z.infer<typeof Probe>;

export const PROBE_LABELS: Record<Probe, string> = {
  read: 'Read a file outside the folders',
  write: 'Write a file outside the folders',
  loopback: "Reach a listener on this computer's loopback",
  process: 'See a process of this computer',
  variable: "Read a variable of Guesthouse's environment",
  socket: "Reach Guesthouse's own socket",
};

export const SelfTest = z.object({
  at: z.number(),
  mechanism: z.string(),
  probes: z.array(z.object({ name: Probe, result: z.enum(['blocked', 'open']), detail: z.string() })),
});
export type SelfTest = z.infer<typeof SelfTest>;

export interface IsolationReport {
  name: Isolation;
  mechanism: string;
  /** A sandbox of this kind can start on this computer. */
  available: boolean;
  /**
   * The boundary is in force. A fence that the project has never run counts only once the self-test has passed here.
   */
  enforced: boolean;
  /** The self-test found every probe blocked, on this computer as it is now. */
  verified: boolean;
  /** This says why the isolation is unavailable or could not be tested, and what to do about it. */
  problem?: string | null;
  /** This lists what does not work in the isolation on this computer. */
  limits?: string[];
  /** For a container, the user's name for the machine that this report is on, if that is not this computer. */
  machine?: string | null;
  /** For a container, the image has yet to be put on the machine. Doctor does not do that, and so runs no self-test. */
  needsImage?: boolean;
  /** For a VM under QEMU, this says what confines QEMU itself, as a trial on this computer has shown. */
  confinement?: { detail: string; isWhole: boolean };
  selfTest?: SelfTest | null;
}

export function listOpenProbes(report: IsolationReport): Probe[] {
  return (report.selfTest?.probes ?? []).flatMap(({ name, result }) => (result === 'open' ? name : []));
}

/** Says in one sentence how far the isolation can be trusted where it runs. */
export function describeIsolationStatus(report: IsolationReport): string {
  const place = report.machine ? `"${report.machine}"` : 'this computer';
  if (!report.available) return `Not available on ${place}.`;
  if (hasFullAccess(report.name)) return 'Nothing is enforced.';
  if (report.verified) return `The self-test has passed on ${place}.`;
  if (listOpenProbes(report).length > 0) return 'The self-test has failed, so no task starts in it.';
  return report.enforced
    ? `The self-test has not been run on ${place} as it is now.`
    : `Implemented. Its enforcement is unverified until the self-test has passed on ${place}.`;
}

export const isolationMethods = {
  /**
   * Reports on each isolation, with the self-test results that are still valid. It starts no sandbox. The
   * container's report is on the machine of the project, or of the task's own container.
   */
  'isolation/list': accepts(ProjectSelector).returns<IsolationReport[]>(),
  /** Runs the self-test in a sandbox of its own. */
  'isolation/test': accepts(ProjectSelector.extend({ isolation: Isolation })).returns<IsolationReport>(),
  /** Gives a task a new sandbox, with its collected changes. Fails with `changes_would_be_lost` unless `yes` is set. */
  'task/isolate': accepts(OfTask.extend({ isolation: Isolation, yes: Flag })).returns<Task>(),
  /**
   * Returns the folders that every fence may read from its next start, after adding or removing the one that is named.
   */
  'isolation/toolchains': accepts(z.object({ add: Text.optional(), remove: Text.optional() })).returns<string[]>(),
};
