import type { GuestProcess, Sandbox } from './sandbox.ts';

const LAUNCHER = ['sh', '-c', 'read -r line && eval "$(printf %s "$line" | base64 -d)"'];

/**
 * Starts a shell script whose input stays open. The script travels as the first line of that input, so that its
 * variables show in no process list and on no card.
 */
export async function launchScript(
  sandbox: Sandbox,
  script: string,
  cwd: string,
  label: string,
): Promise<GuestProcess> {
  const process = await sandbox.spawn(LAUNCHER, cwd, undefined, label);
  process.stdin.write(`${Buffer.from(script).toString('base64')}\n`);
  return process;
}
