import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, ClientChannel } from 'ssh2';
import { Failure } from '../../../protocol/failure.ts';
import { SCRIPTS } from '../sandbox.ts';
import { lost } from './ending.ts';

const RETRY_MS = 100;
/** The limit is on attempts and not on time, since a guest that is starved of CPU would run out of time unfairly. */
const MOST_TRIES = 600;

const NAMES = { files: 'file service', ports: 'port watch' };

/** Connects to a daemon that the guest's `services` script runs, and waits if the daemon is still starting. */
export async function connectToDaemon(
  client: Client,
  name: keyof typeof NAMES,
  isAlive: () => boolean,
): Promise<ClientChannel> {
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    if (!isAlive()) throw lost();
    const channel = await new Promise<ClientChannel | null>((resolve) =>
      client.openssh_forwardOutStreamLocal(`${SCRIPTS}/${name}.sock`, (error, opened) =>
        resolve(error ? null : opened),
      ),
    ).catch(() => null);
    // If it were left half open, the channel of a daemon that died would make the next request fail.
    if (channel) return channel.once('end', () => channel.close());
    await sleep(RETRY_MS);
  }
  throw new Failure('sync_failed', `The sandbox's ${NAMES[name]} does not start. Your folder was not touched.`);
}
