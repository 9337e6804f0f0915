import { rename, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { findVfkit } from '../../electron/engine/sandbox/vfkit/probe.ts';
import { Failure, getErrorMessage } from '../../electron/protocol/failure.ts';
import { fetchVfkit, VFKIT } from '../package/vfkit.ts';
import { log } from './run.ts';

/**
 * Downloads the pinned vfkit to where a package has it, which is beside the engine's Node. Homebrew cannot supply it to
 * an Intel Mac. A failure is only logged, since QEMU may take vfkit's place.
 */
export async function ensureVfkit(node = process.execPath, fetchProgram = fetchVfkit): Promise<void> {
  if (process.env.GUESTHOUSE_VFKIT || !(findVfkit('', node) instanceof Failure)) return;
  log(`Downloading vfkit ${VFKIT.version}, which runs the sandbox...`);
  const target = join(dirname(node), 'vfkit');
  try {
    await writeFile(`${target}.part`, (await fetchProgram()).program, { mode: 0o755 });
    await rename(`${target}.part`, target);
  } catch (error) {
    log(`Going on without vfkit. ${getErrorMessage(error)}`);
  }
}
