import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { makePrivateDirectory } from '../../base/files.ts';
import { removeTree, runSystemTool } from '../../base/trees.ts';
import { getSandboxRoot } from '../layout.ts';

// The agent controls everything inside the folders of a sandbox root. So the host handles a root only as a whole, with
// the system's tools, which follow no link and cope with any depth.

/** Commands can change what is in these folders, but cannot replace the folders themselves. */
export const WRITABLE_FOLDERS = ['work', 'home', 'scratch', 'tmp'] as const;

/** Creates whichever folders are missing, and returns whether the root is new. */
export async function createSandboxRoot(root: string): Promise<boolean> {
  const isNew = !existsSync(root);
  for (const name of [...WRITABLE_FOLDERS, 'run']) await makePrivateDirectory(join(root, name));
  return isNew;
}

export async function cloneSandboxRoot(from: string, to: string): Promise<void> {
  if (!existsSync(getSandboxRoot(from))) return;
  await makePrivateDirectory(to);
  await removeTree(getSandboxRoot(to));
  const flags = process.platform === 'darwin' ? ['-cpPR'] : ['-a', '--reflink=auto'];
  try {
    await runSystemTool('cp', ...flags, '--', getSandboxRoot(from), getSandboxRoot(to));
  } catch (error) {
    await removeTree(getSandboxRoot(to));
    throw new Failure(
      'sync_failed',
      `The sandbox's files could not be copied: ${getErrorMessage(error).slice(-300).trim()}`,
    );
  }
}
