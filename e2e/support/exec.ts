import { randomUUID } from 'node:crypto';

/** Runs a program in a task's sandbox with no input, as the CLI's `exec` does, and gives its status and output. */
export async function exec({ peer, closed }, task, argv) {
  const id = randomUUID();
  const chunks = { stdout: [], stderr: [] };
  peer.on('process/output', ({ stream, data }) => {
    const bytes = Buffer.from(data, 'base64');
    chunks[stream].push(bytes);
    peer.call('process/acknowledge', { process: id, bytes: bytes.length }).catch(() => {});
  });
  const exit = new Promise((resolve) => {
    peer.on('process/exit', resolve);
    closed.then(() => resolve({ status: null, error: 'The connection to the engine was lost.' }));
  });
  await peer.call('process/open', { process: id, task, argv });
  peer.call('process/write', { process: id, data: null }).catch(() => {});
  const { status, error } = await exit;
  if (status === null) throw new Error(error);
  return { status, stdout: Buffer.concat(chunks.stdout).toString(), stderr: Buffer.concat(chunks.stderr).toString() };
}
