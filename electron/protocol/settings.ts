import * as z from 'zod';
import { defineMethod, Empty, OfTask, Text } from './define-method.ts';
import { maintenanceMethods } from './maintenance.ts';
import { Id, Isolation, Task } from './task.ts';

export const MAX_TITLE_LENGTH = 200;

export const SandboxSize = z.object({ memoryMb: z.int().min(1024), cpus: z.int().min(1) });
export type SandboxSize = z.infer<typeof SandboxSize>;

/**
 * `auto` tries hardware acceleration with a test boot, and any other choice is used untested. `tcg` is software
 * emulation.
 */
export const AcceleratorChoice = z.enum(['auto', 'kvm', 'vz', 'hvf', 'whpx', 'tcg']);
export type AcceleratorChoice = z.infer<typeof AcceleratorChoice>;

const AcceleratorSettings = z.object({
  /** This is the choice in force. */
  accelerator: AcceleratorChoice,
  choices: z.array(AcceleratorChoice),
  /** GUESTHOUSE_ACCELERATOR is set, and overrides the setting. */
  fromVariable: z.boolean(),
});

const SizeSettings = z.object({ size: SandboxSize, most: SandboxSize, atOnce: z.number() });

/** All sizes are the bytes that are really allocated on the disk. */
const BackendDiskUsage = z.object({
  /** A task's size counts only what it shares with no other, which is what removing it frees. */
  tasks: z.array(z.object({ task: Id, bytes: z.number() })),
  images: z.number(),
  /** This is the part of `images` that neither a task of this data folder nor a new task would use. */
  oldImages: z.number(),
});
export type BackendDiskUsage = z.infer<typeof BackendDiskUsage>;

const DiskUsageReport = BackendDiskUsage.extend({
  /** A template's size includes the disk layers that tasks have inherited from it. */
  points: z.array(z.object({ project: Id, paths: z.array(z.string()), isolation: Isolation, bytes: z.number() })),
  /** This counts the sandboxes and files of removed tasks. */
  trash: z.number(),
  /** This counts, once each, the other layers that several tasks use. */
  shared: z.number(),
  total: z.number(),
});
export type DiskUsageReport = z.infer<typeof DiskUsageReport>;

/** These methods organise and search tasks, and read and change the settings of this computer. */
export const settingsMethods = {
  ...maintenanceMethods,

  'task/rename': defineMethod(OfTask.extend({ title: Text }), Task),
  /** An archived task keeps everything, and its next message unarchives it. */
  'task/archive': defineMethod(OfTask.extend({ archived: z.boolean() }), Task),
  /** Returns the tasks whose title, folders or messages contain the text, newest first, each with an excerpt. */
  'task/search': defineMethod(z.object({ text: Text }), z.array(z.object({ task: Id, excerpt: z.string() }))),
  /**
   * Finds paths, written as the agent would write them, in a task's folders or in folders that are not connected yet.
   */
  'folder/find': defineMethod(
    z.object({ task: Id.optional(), folders: z.array(Text).optional(), text: Text }),
    z.array(z.string()),
  ),

  /**
   * Returns the window state that survives a restart, such as drafts. An entry named `TASK/...` is removed with its
   * task.
   */
  'view/read': defineMethod(Empty, z.record(z.string(), z.string())),
  /** Changes only the given entries, so that two windows do not overwrite each other. Null deletes an entry. */
  'view/save': defineMethod(z.object({ entries: z.record(z.string(), z.string().nullable()) }), Empty),

  /** Returns the size of sandboxes. `size` first changes it for those that start from now on. */
  'sandbox/size': defineMethod(z.object({ size: SandboxSize.optional() }), SizeSettings),
  /** Returns the accelerator. `choose` first changes it for sandboxes that start from now on. */
  'sandbox/accelerator': defineMethod(z.object({ choose: Text.optional() }), AcceleratorSettings),
  /** Builds the image if it is missing. `sandbox/progress` reports the current step. */
  'sandbox/prepare': defineMethod(Empty, Empty),
  'sandbox/progress': defineMethod(Empty, z.object({ step: z.string().nullable() })),
  /** Returns the disk usage. `prune` first deletes the old images. */
  'storage/disks': defineMethod(z.object({ prune: z.boolean().optional() }), DiskUsageReport),

  /**
   * Serves the app on loopback for as long as this connection lasts. With `launch`, it also returns `launchUrl`, which
   * works only once and expires soon, so it is safe on a command line.
   */
  'browser/open': defineMethod(
    z.object({ port: z.int().min(0).max(65535).optional(), launch: z.boolean().optional() }),
    z.object({ url: z.string(), launchUrl: z.string().nullable() }),
  ),
};
