import * as z from 'zod';
import { accepts, Empty, Flag, OfTask, Text } from './define-method.ts';
import { SETUP_ACTIONS } from './doctor.ts';
import { plural } from './format.ts';
import { LIMITS } from './limits.ts';
import { maintenanceMethods } from './maintenance.ts';
import { Id, type Isolation, type Task } from './task.ts';
import { FILE_PART_BYTES } from './task-files.ts';

export const MAX_TITLE_LENGTH = 200;

export const SandboxSize = z.object({ memoryMb: z.int().min(1024), cpus: z.int().min(1) });
export type SandboxSize = z.infer<typeof SandboxSize>;

/**
 * `auto` tries hardware acceleration with a test boot, and any other choice is used untested. `tcg` is software
 * emulation.
 */
export const AcceleratorChoice = z.enum(['auto', 'kvm', 'vz', 'hvf', 'whpx', 'tcg']);
export type AcceleratorChoice = z.infer<typeof AcceleratorChoice>;

interface AcceleratorSettings {
  /** This is the choice in force. */
  accelerator: AcceleratorChoice;
  choices: AcceleratorChoice[];
  /** GUESTHOUSE_ACCELERATOR is set, and overrides the setting. */
  fromVariable: boolean;
}

interface SizeSettings {
  size: SandboxSize;
  most: SandboxSize;
  atOnce: number;
}

/** All sizes are the bytes that are really allocated on the disk. */
export interface BackendDiskUsage {
  /** A task's size counts only what it shares with no other, which is what removing it frees. */
  tasks: { task: string; bytes: number }[];
  images: number;
  /** This is the part of `images` that neither a task of this data folder nor a new task would use. */
  oldImages: number;
}

export interface DiskUsageReport extends BackendDiskUsage {
  /** A template's size includes the disk layers that tasks have inherited from it. */
  points: { project: string; paths: string[]; isolation: Isolation; bytes: number }[];
  /** This counts the vendor agents that are installed, in any version. */
  agents: number;
  /** This counts the sandboxes and files of removed tasks. */
  trash: number;
  /** This counts, once each, the other layers that several tasks use. */
  shared: number;
  /** This many tasks and starting points have their disks in a container runtime, which none of these figures counts. */
  unmeasured: number;
  total: number;
}

const ViewPart = z.object({ name: Text, offset: z.int().min(0).max(LIMITS.draftFile).multipleOf(FILE_PART_BYTES) });

/** These methods organise and search tasks, and read and change the settings of this computer. */
export const settingsMethods = {
  ...maintenanceMethods,

  'task/rename': accepts(OfTask.extend({ title: Text })).returns<Task>(),
  /** An archived task keeps everything, and its next message unarchives it. */
  'task/archive': accepts(OfTask.extend({ archived: z.boolean() })).returns<Task>(),
  /** Returns the tasks that have every word in their title, folders, file names or messages, each with an excerpt. */
  'task/search': accepts(z.object({ text: Text })).returns<{ task: string; excerpt: string }[]>(),
  /**
   * Finds paths, written as the agent would write them, in a task's folders or in folders that are not connected yet.
   */
  'folder/find': accepts(z.object({ task: Id.optional(), folders: z.array(Text).optional(), text: Text })).returns<
    string[]
  >(),

  /**
   * Returns the window state that survives a restart, such as drafts. An entry named `TASK/...` is removed with its
   * task.
   */
  'view/read': accepts(Empty).returns<Record<string, string>>(),
  /** Changes only the given entries, so that two windows do not overwrite each other. Null deletes an entry. */
  'view/save': accepts(z.object({ entries: z.record(z.string(), z.string().nullable()) })).returns<Empty>(),
  /** Stores a part of the file that an entry stands for, in base64. The parts are deleted with the entry. */
  'view/savePart': accepts(ViewPart.extend({ data: z.base64().max(FILE_PART_BYTES * 2) })).returns<Empty>(),
  'view/readPart': accepts(ViewPart).returns<{ data: string }>(),

  /** Returns the size of sandboxes. `size` first changes it for those that start from now on. */
  'sandbox/size': accepts(z.object({ size: SandboxSize.optional() })).returns<SizeSettings>(),
  /** Returns the accelerator. `choose` first changes it for sandboxes that start from now on. */
  'sandbox/accelerator': accepts(z.object({ choose: Text.optional() })).returns<AcceleratorSettings>(),
  /** Does one of doctor's `setupSteps`, on Windows. It is answered when the step has finished. */
  'sandbox/setUp': accepts(z.object({ action: z.enum(SETUP_ACTIONS) })).returns<Empty>(),
  /** Builds the image if it is missing. `sandbox/progress` reports the current step. */
  'sandbox/prepare': accepts(Empty).returns<Empty>(),
  'sandbox/progress': accepts(Empty).returns<{ step: string | null }>(),
  /** Returns the disk usage. `prune` first deletes the old images. */
  'storage/disks': accepts(z.object({ prune: Flag })).returns<DiskUsageReport>(),

  /**
   * Serves the app on loopback for as long as this connection lasts. With `launch`, it also returns `launchUrl`, which
   * works only once and expires soon, so it is safe on a command line.
   */
  'browser/open': accepts(z.object({ port: z.int().min(0).max(65535).optional(), launch: Flag })).returns<{
    url: string;
    launchUrl: string | null;
  }>(),
};

/** Says what the figures of a disk usage report leave out, or returns null if they are whole. */
export function describeUnmeasured({ unmeasured }: Pick<DiskUsageReport, 'unmeasured'>): string | null {
  if (unmeasured === 0) return null;
  return `Not counted: the disks of ${plural(unmeasured, 'container')}, and their images. "docker system df" or "podman system df" shows those.`;
}
