import { runInSandbox } from '../../electron/client/process.ts';

/** Runs a program in a task's sandbox with no input, and gives its status and output. */
export async function exec(session, task, argv) {
  const chunks = { stdout: [], stderr: [] };
  const status = await runInSandbox(session, { task, argv, onOutput: (stream, bytes) => chunks[stream].push(bytes) });
  return { status, stdout: Buffer.concat(chunks.stdout).toString(), stderr: Buffer.concat(chunks.stderr).toString() };
}
