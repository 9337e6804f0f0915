import { join } from 'node:path';
import { shellQuote } from '../../../electron/engine/base/shell-quote.ts';

/** A script that stands in for QEMU or vfkit runs this with its own arguments, to pass for a machine that has booted. */
export const FAKE_GUEST_COMMAND = [process.execPath, join(import.meta.dirname, 'main.ts')].map(shellQuote).join(' ');
