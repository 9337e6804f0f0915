import { open } from 'node:fs/promises';
import { formatBytes } from '../../../../protocol/format.ts';
import { runGuestProgram } from '../../../folders/guest/program.ts';
import { GUEST_SCRIPTS, type Sandbox } from '../../../sandbox/sandbox.ts';

/** Each agent is mounted in a folder of this one. vm-images/guest/reclaim names it too. */
export const GUEST_AGENTS = '/opt/agents';

const COPY_CHUNK_BYTES = 4 * 1024 * 1024;
const MAX_OUTPUT_BYTES = 4096;

export interface MountRequest {
  label: string;
  sandbox: Sandbox;
  /** The agent's folder in the sandbox. */
  folder: string;
  signal: AbortSignal;
  onProgress(step: string): void;
}

async function runInGuest(request: MountRequest, argv: string[], input?: AsyncIterable<Buffer>): Promise<string> {
  const { label, sandbox, signal } = request;
  const output = await runGuestProgram(sandbox, argv, {
    ...{ cwd: '/', limit: MAX_OUTPUT_BYTES, input, signal },
    failure: ['agent_failed', `The sandbox could not open ${label}'s program`],
  });
  return output.toString();
}

export async function isMounted(request: MountRequest): Promise<boolean> {
  const script = '! mountpoint -q "$1" || echo mounted';
  return (await runInGuest(request, ['/bin/sh', '-c', script, 'sh', request.folder])) === 'mounted\n';
}

/**
 * Mounts the image from a read-only drive. A machine that started without that drive and cannot be given one while it
 * runs is sent a copy instead, which it keeps until it sleeps or stops.
 */
export async function mountImage(request: MountRequest, image: string): Promise<void> {
  const { label, sandbox, folder, onProgress } = request;
  const command = ['/usr/bin/sudo', 'sh', `${GUEST_SCRIPTS}/mount-agent`, folder];
  const device = await sandbox.attachDrive?.(image);
  if (device) {
    await runInGuest(request, [...command, device]);
    return;
  }
  await using file = await open(image);
  const total = formatBytes((await file.stat()).size);
  async function* readWithProgress(): AsyncGenerator<Buffer> {
    let sent = 0;
    for await (const chunk of file.createReadStream({ highWaterMark: COPY_CHUNK_BYTES, autoClose: false })) {
      onProgress(`Copying ${label} to the sandbox: ${formatBytes(sent)} of ${total}`);
      sent += chunk.length;
      yield chunk;
    }
  }
  await runInGuest(request, [...command, '-'], readWithProgress());
}
