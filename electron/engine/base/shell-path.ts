import { extname, join, posix } from 'node:path';
import { settlesWithin } from './abort.ts';
import { spawnTethered } from './child-process.ts';

const PROGRAM = join(import.meta.dirname, `shell-path-main${extname(import.meta.filename)}`);
const DEADLINE_MS = 5000;

/** Homebrew, Docker Desktop and Podman install their programs here. These serve when the shell does not answer. */
function listUsualFolders({ HOME }: NodeJS.ProcessEnv): string[] {
  return ['/opt/homebrew/bin', '/usr/local/bin', '/opt/podman/bin', ...(HOME ? [`${HOME}/.docker/bin`] : [])];
}

/** Returns an empty text if the shell fails, or has not answered by the deadline. */
async function askShellForPath(env: NodeJS.ProcessEnv, deadlineMs: number): Promise<string> {
  const { child, ended, terminate } = spawnTethered(process.execPath, [PROGRAM], 'KILL', { cwd: '/', env });
  let output = '';
  child.stdout?.setEncoding('utf8').on('data', (text: string) => {
    output += text;
  });
  const hasAnswered = await settlesWithin(ended, deadlineMs);
  terminate();
  if (hasAnswered && child.exitCode === 0) return output;
  console.error('The login shell did not tell its PATH, so programs are looked for only in the usual folders.');
  return '';
}

/**
 * An app that is started from the Dock or by launchd gets only the system's folders in PATH. This puts the login shell's
 * folders before them. No other variable is taken, since a shell's start-up files often set keys.
 */
export async function adoptShellPath(
  env: NodeJS.ProcessEnv = process.env,
  platform: NodeJS.Platform = process.platform,
  deadlineMs: number = DEADLINE_MS,
): Promise<void> {
  // A process that comes from a terminal already has the PATH that the user wants.
  if (platform !== 'darwin' || env.TERM) return;
  const lists = [await askShellForPath(env, deadlineMs), env.PATH ?? '', ...listUsualFolders(env)];
  // A relative entry would find programs in a connected folder.
  const folders = lists.flatMap((list) => list.split(':')).filter((folder) => posix.isAbsolute(folder));
  env.PATH = [...new Set(folders)].join(':');
}
