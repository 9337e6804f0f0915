import type { Failure } from '../../../protocol/failure.ts';
import type { AcceleratorChoice, SandboxSize } from '../../../protocol/settings.ts';
import type { Image } from '../image/recipe.ts';
import { getMissingImageAdvice } from '../install-advice.ts';
import type { Backend } from '../sandbox.ts';
import { readAcceleratorVariable } from './accelerator-setting.ts';

/** The back end of one hypervisor, with what VmBackend needs in order to choose between them. */
export interface HypervisorBackend
  extends Required<Pick<Backend, 'start' | 'clone' | 'repair' | 'prepare' | 'diagnose'>> {
  readonly label: string;
  /** The name of the disk in a machine's directory, which shows which hypervisor created the machine. */
  readonly diskFile: string;
  readonly isInstalled: boolean;
  /** A sentence that suggests installing this hypervisor when the preferred one does not work. */
  readonly fallbackAdvice?: string;
  /** Returns why the hypervisor cannot start a machine, or null. One without this method is used untested. */
  findObstacle?(onProgress: (step: string) => void, signal: AbortSignal): Promise<Failure | null>;
}

export interface VmSettings {
  /** The `vm-images` folder. */
  sources: string;
  cache: string;
  /** The folder for the images that tasks need. It must lie directly in the data folder. */
  keptImages?: string;
  bootSeconds: number;
  size?(): SandboxSize;
  /** Returns the user's saved setting. */
  accelerator?(): AcceleratorChoice;
}

export function getRequestedAccelerator(settings: VmSettings): AcceleratorChoice {
  return readAcceleratorVariable() ?? settings.accelerator?.() ?? 'auto';
}

export function describeImage(image: Image | 'missing' | 'damaged'): string {
  if (typeof image !== 'string') return `Checked against its digest, ${image.digest}.`;
  return `The sandbox image is ${image}. ${getMissingImageAdvice()}`;
}
