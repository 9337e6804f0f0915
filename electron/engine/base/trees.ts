import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { removeWithRetry } from './held-files.ts';

// A directory tree may have been filled by the agent. So these functions handle it only as a whole, with the system's
// own tools, which follow no link and cope with any depth.

/** Runs a program from the system's own directories, with none of the user's environment. */
export function runSystemTool(name: string, ...args: string[]): Promise<{ stdout: string }> {
  return promisify(execFile)(name, args, { env: { PATH: '/usr/bin:/bin' }, cwd: '/', maxBuffer: 64 * 1024 * 1024 });
}

/**
 * Some directories, such as those in Go's module cache, cannot be written even by their owner. Files keep their modes,
 * because they may be hard links to files elsewhere.
 */
async function makeDirectoriesWritable(root: string): Promise<void> {
  const readOnly = ['-type', 'd', '!', '-perm', '-700'];
  await runSystemTool('find', '-P', root, ...readOnly, '-exec', 'chmod', 'u+rwx', '{}', ';').catch(() => {});
}

/** Deletes a directory and all that is in it. No sandbox may be running on it. */
export async function removeTree(root: string): Promise<void> {
  if (process.platform === 'win32') return removeWithRetry(root, { recursive: true, force: true });
  const remove = (): Promise<unknown> => runSystemTool('rm', '-rf', '--', root);
  await remove().catch(() => makeDirectoriesWritable(root).then(remove));
}

/** Returns the bytes that a directory takes up on disk, leaving out what cannot be read. */
export async function measureTree(root: string): Promise<number> {
  const { stdout } = await runSystemTool('du', '-skP', '--', root).catch((error: { stdout?: string }) => error);
  return 1024 * (Number.parseInt(stdout ?? '', 10) || 0);
}
