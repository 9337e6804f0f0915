import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, ClientChannel } from 'ssh2';
import { Failure } from '../../../protocol/failure.ts';
import { GUEST_SCRIPTS } from '../sandbox.ts';
import { sandboxLostFailure } from './exit.ts';

const RETRY_MS = 100;
/** The limit is on attempts and not on time, since a guest that is starved of CPU would run out of time unfairly. */
const MAX_ATTEMPTS = 600;

const DAEMON_LABELS = { files: 'file service', ports: 'port watch' };

/** Connects to a daemon that the guest's `services` script runs, and waits if the daemon is still starting. */
export async function connectToDaemon(
  client: Client,
  name: keyof typeof DAEMON_LABELS,
  isAlive: () => boolean,
): Promise<ClientChannel> {
  for (let tries = 0; tries < MAX_ATTEMPTS; tries++) {
    if (!isAlive()) throw sandboxLostFailure();
    const channel = await new Promise<ClientChannel | null>((resolve) =>
      client.openssh_forwardOutStreamLocal(`${GUEST_SCRIPTS}/${name}.sock`, (error, opened) =>
        resolve(error ? null : opened),
      ),
    ).catch(() => null);
    // If it were left half open, the channel of a daemon that died would make the next request fail.
    if (channel) return channel.once('end', () => channel.close());
    await sleep(RETRY_MS);
  }
  throw new Failure('sync_failed', `The sandbox's ${DAEMON_LABELS[name]} does not start. Your folder was not touched.`);
}
