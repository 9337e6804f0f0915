import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import type { Params } from '../../../protocol/methods.ts';
import { MAX_TERMINAL_SIZE } from '../../../protocol/processes.ts';
import { writeWithBackpressure } from '../../base/streams.ts';
import type { GuestProcess } from '../../sandbox/sandbox.ts';
import type { TaskProcesses } from '../../tasks/processes/processes.ts';
import { OutputFilter } from '../../tasks/processes/terminals/filter.ts';
import type { Client } from './terminal-views.ts';

/** Bytes of output that may be on their way to a client. More would delay a Ctrl-C behind a flood. */
const MAX_UNACKNOWLEDGED_BYTES = 256 * 1024;

interface Relay {
  started: Promise<GuestProcess>;
  unacknowledged: number;
  closed: boolean;
}

/** Relays input and output between one client and the commands that it runs, with flow control both ways. */
export class ProcessRelays {
  readonly #client: Client;
  readonly #relays = new Map<string, Relay>();

  constructor(client: Client) {
    this.#client = client;
  }

  async open(
    task: Pick<TaskProcesses, 'runCommand'>,
    { process: id, argv, onScreen }: Params<'process/open'>,
  ): Promise<void> {
    if (this.#relays.has(id)) throw new Failure('usage', `The process id ${id} is in use.`);
    const relay: Relay = { started: task.runCommand(argv), unacknowledged: 0, closed: false };
    this.#relays.set(id, relay);
    const process = await relay.started.catch((error) => {
      this.#relays.delete(id);
      throw error;
    });
    const outputs = (['stdout', 'stderr'] as const).map((stream) => {
      const filter = onScreen?.includes(stream) && new OutputFilter({ ...MAX_TERMINAL_SIZE, hasRoomForLink: false });
      process[stream].on('data', (raw: Buffer) => {
        if (relay.closed) return;
        const data = filter ? Buffer.from(filter.push(raw).shown) : raw;
        this.#client.notify('process/output', { process: id, stream, data: data.toString('base64') });
        relay.unacknowledged += data.length;
        if (relay.unacknowledged > MAX_UNACKNOWLEDGED_BYTES) process[stream].pause();
      });
      return new Promise((resolve) => process[stream].once('end', resolve).once('close', resolve));
    });
    const exit = process.exit.then(
      async (status) => Promise.all(outputs).then(() => ({ status, error: null })),
      (error) => ({ status: null, error: getErrorMessage(error) }),
    );
    void exit.then((result) => {
      this.#relays.delete(id);
      this.#client.notify('process/exit', { process: id, ...result });
    });
  }

  async write(id: string, data: string | null): Promise<void> {
    const process = await this.#relays.get(id)?.started;
    if (!process?.stdin.writable) return;
    if (data === null) process.stdin.end();
    else await writeWithBackpressure(process.stdin, Buffer.from(data, 'base64'));
  }

  async acknowledge(id: string, bytes: number): Promise<void> {
    const relay = this.#relays.get(id);
    if (!relay) return;
    relay.unacknowledged -= bytes;
    const process = await relay.started;
    if (relay.unacknowledged <= MAX_UNACKNOWLEDGED_BYTES)
      for (const stream of [process.stdout, process.stderr]) stream.resume();
  }

  async #stop(id: string): Promise<void> {
    const relay = this.#relays.get(id);
    if (!relay) return;
    relay.closed = true;
    await (await relay.started.catch(() => null))?.stop();
  }

  stopAll(): void {
    for (const id of this.#relays.keys()) void this.#stop(id);
  }
}
