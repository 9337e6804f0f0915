import type { SystemCalls } from './calls.ts';
import { createLinuxCalls } from './linux.ts';
import { createMacosCalls } from './macos.ts';
import { createWindowsCalls } from './windows.ts';

function createSystemCalls(): SystemCalls {
  if (process.platform === 'win32') return createWindowsCalls();
  return process.platform === 'darwin' ? createMacosCalls() : createLinuxCalls();
}

export const SYSTEM_CALLS: SystemCalls = createSystemCalls();
