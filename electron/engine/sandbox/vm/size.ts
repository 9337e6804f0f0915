import { availableParallelism, totalmem } from 'node:os';
import { Failure } from '../../../protocol/failure.ts';
import { SandboxSize } from '../../../protocol/settings.ts';
import type { Database } from '../../store/database.ts';
import { MB } from '../../store/disk-space.ts';

export const DEFAULT_SANDBOX_SIZE: SandboxSize = { memoryMb: 2048, cpus: Math.min(4, availableParallelism()) };

/** Together, the sandboxes may take 60% of the host's memory. */
export const MAX_SANDBOX_SIZE: SandboxSize = {
  memoryMb: Math.max(DEFAULT_SANDBOX_SIZE.memoryMb, Math.floor((totalmem() * 0.6) / MB)),
  cpus: availableParallelism(),
};

/** Caps the saved size at what this computer has, since a data folder can move to a smaller computer. */
export function readSandboxSize(db: Database): SandboxSize {
  const { memoryMb, cpus } =
    SandboxSize.safeParse(JSON.parse(db.getSetting('size') ?? 'null')).data ?? DEFAULT_SANDBOX_SIZE;
  return { memoryMb: Math.min(memoryMb, MAX_SANDBOX_SIZE.memoryMb), cpus: Math.min(cpus, MAX_SANDBOX_SIZE.cpus) };
}

export function saveSandboxSize(db: Database, size: SandboxSize): void {
  const { memoryMb, cpus } = MAX_SANDBOX_SIZE;
  if (size.memoryMb > memoryMb || size.cpus > cpus)
    throw new Failure('usage', `On this computer a sandbox can have ${memoryMb} MB of memory and ${cpus} processors.`);
  db.saveSetting('size', JSON.stringify(size));
}
