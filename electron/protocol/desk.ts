import * as z from 'zod';
import { method, None, OfTask, Text } from './method.ts';
import { Id, Isolation, Task } from './task.ts';
import { upkeepMethods } from './upkeep.ts';

export const LONGEST_TITLE = 200;

export const SandboxSize = z.object({ memoryMb: z.int().min(1024), cpus: z.int().min(1) });
export type SandboxSize = z.infer<typeof SandboxSize>;

/** `auto` tries hardware acceleration with a test boot. Any other is used as it is. `tcg` is software emulation. */
export const AcceleratorChoice = z.enum(['auto', 'kvm', 'vz', 'hvf', 'whpx', 'tcg']);
export type AcceleratorChoice = z.infer<typeof AcceleratorChoice>;

const Acceleration = z.object({
  /** The choice in force. */
  accelerator: AcceleratorChoice,
  choices: z.array(AcceleratorChoice),
  /** GUESTHOUSE_ACCELERATOR is set, and overrides the setting. */
  fromVariable: z.boolean(),
});

const Sizing = z.object({ size: SandboxSize, most: SandboxSize, atOnce: z.number() });

/** In bytes that are really taken up. */
const DiskUse = z.object({
  /** What each alone holds, and so what removing it frees. */
  tasks: z.array(z.object({ task: Id, bytes: z.number() })),
  images: z.number(),
  /** The part of that which neither a task of this data folder nor a new one would use. */
  oldImages: z.number(),
});
export type DiskUse = z.infer<typeof DiskUse>;

const Disks = DiskUse.extend({
  /** All that they hold, with the layers that tasks have from them. */
  points: z.array(z.object({ project: Id, paths: z.array(z.string()), isolation: Isolation, bytes: z.number() })),
  /** The sandboxes and files of removed tasks. */
  trash: z.number(),
  /** The other layers that several tasks use, each counted once. */
  shared: z.number(),
  total: z.number(),
});
export type Disks = z.infer<typeof Disks>;

/** Keeping tasks in order, and the settings of this machine. */
export const deskMethods = {
  ...upkeepMethods,

  'task/rename': method(OfTask.extend({ title: Text }), Task),
  /** An archived task keeps everything, and comes back with its next message. */
  'task/archive': method(OfTask.extend({ archived: z.boolean() }), Task),
  /** Tasks whose title, folders or messages hold the text, newest first, each with the words around it. */
  'task/search': method(z.object({ text: Text }), z.array(z.object({ task: Id, excerpt: z.string() }))),
  /** Paths as the agent would write them, of a task's folders or of folders that are not connected yet. */
  'folder/find': method(
    z.object({ task: Id.optional(), folders: z.array(Text).optional(), text: Text }),
    z.array(z.string()),
  ),

  /** What windows want back after a restart, such as drafts. One named `TASK/...` goes with that task. */
  'view/read': method(None, z.record(z.string(), z.string())),
  /** Changes only the named ones, so that two windows do not undo each other. Null deletes. */
  'view/save': method(z.object({ entries: z.record(z.string(), z.string().nullable()) }), None),

  /** With `size`, first sets that for sandboxes that start from now on. */
  'sandbox/size': method(z.object({ size: SandboxSize.optional() }), Sizing),
  /** With `choose`, first sets that for sandboxes that start from now on. */
  'sandbox/accelerator': method(z.object({ choose: Text.optional() }), Acceleration),
  /** Builds the image if it is missing. `sandbox/progress` tells how far that is. */
  'sandbox/prepare': method(None, None),
  'sandbox/progress': method(None, z.object({ step: z.string().nullable() })),
  /** With `prune`, first deletes the old images. */
  'storage/disks': method(z.object({ prune: z.boolean().optional() }), Disks),

  /**
   * Serves the app on loopback for as long as this connection lasts. With `launch`, it also gives `launchUrl`, which works
   * once and not for long, and so can go on a command line.
   */
  'browser/open': method(
    z.object({ port: z.int().min(0).max(65535).optional(), launch: z.boolean().optional() }),
    z.object({ url: z.string(), launchUrl: z.string().nullable() }),
  ),
};
