import * as z from 'zod';
import { accepts, Text } from './define-method.ts';
import { Id } from './task.ts';

export const ContainerRuntime = z.enum(['podman', 'docker']);
export type ContainerRuntime = z.infer<typeof ContainerRuntime>;

export const RUNTIME_LABELS: Record<ContainerRuntime, string> = { podman: 'Podman', docker: 'Docker' };

export const MIN_CONTAINER_MEMORY_MB = 256;
export const MAX_CONTAINER_MEMORY_MB = 16 * 1024 * 1024;

// Neither name may start with a hyphen, which a runtime would take for an option.
const MachineName = z
  .string()
  .regex(/^\w[\w.+@-]{0,127}$/, 'A machine is named by its Docker context or Podman connection, such as "big".');
const ImageName = z
  .string()
  .regex(/^[a-zA-Z0-9][\w./:@-]{0,399}$/, 'An image is named as its runtime lists it, such as "node:24".');

/** Where and from what a project's new containers are made. Null stands for the default. */
export const ContainerSettings = z.object({
  /** The default is whichever of the two works. */
  runtime: ContainerRuntime.nullable(),
  /** A Docker context or a Podman connection. The default is this computer. */
  machine: MachineName.nullable(),
  /** The default is the image of Guesthouse's own recipe. */
  image: ImageName.nullable(),
  /** The default is the memory of a virtual machine. */
  memoryMb: z.int().min(MIN_CONTAINER_MEMORY_MB).max(MAX_CONTAINER_MEMORY_MB).nullable(),
});
export type ContainerSettings = z.infer<typeof ContainerSettings>;

export interface ProjectContainers extends ContainerSettings {
  /** The digest that `image` is pinned to. */
  digest: string | null;
}

/** Names a project by its id or a task's, or by its folders. With neither, it means the defaults. */
export const ProjectSelector = z.object({ project: Id.optional(), folders: z.array(Text).max(100).optional() });
export type ProjectSelector = z.infer<typeof ProjectSelector>;

export const containerMethods = {
  'container/read': accepts(ProjectSelector).returns<ProjectContainers>(),
  /**
   * Changes the settings that are given, once the machine has answered and the image has proved fit. Naming an image pins
   * it anew. A sandbox that exists already stays where it is.
   */
  'container/configure': accepts(
    ProjectSelector.extend({ settings: ContainerSettings.partial() }),
  ).returns<ProjectContainers>(),
  /** Puts the project's image on its machine ahead of the first task, and returns the image's digest. */
  'container/prepare': accepts(ProjectSelector).returns<{ digest: string }>(),
};
