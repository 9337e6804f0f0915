import type { Database } from '../../store/database.ts';
import { type ContainerImage, readContainerSettings } from '../../store/tables/container-settings.ts';
import type { SandboxSelector } from '../sandbox.ts';
import { findDiskRecord } from './record.ts';

// A sandbox that has a disk stays on its machine and its image. Only a new one follows its project's settings.

/** Returns the user's name for the sandbox's machine, or null for this computer. */
export function findMachineName(db: Database, { project, directory }: SandboxSelector): string | null {
  const target = findDiskRecord(directory)?.target;
  if (!target) return readContainerSettings(db, project).machine;
  return target.isNamed ? target.context : null;
}

/** Returns the project's own image that the sandbox runs on, or null for Guesthouse's. */
export function findProjectImage(db: Database, { project, directory }: SandboxSelector): ContainerImage | null {
  const { image } = findDiskRecord(directory) ?? readContainerSettings(db, project);
  return image?.name ? image : null;
}
