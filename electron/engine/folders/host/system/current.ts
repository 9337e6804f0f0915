import type { SystemCalls } from './calls.ts';
import { linuxCalls } from './linux.ts';
import { macosCalls } from './macos.ts';
import { windowsCalls } from './windows.ts';

function forThisSystem(): SystemCalls {
  if (process.platform === 'win32') return windowsCalls();
  return process.platform === 'darwin' ? macosCalls() : linuxCalls();
}

export const SYSTEM_CALLS: SystemCalls = forThisSystem();
