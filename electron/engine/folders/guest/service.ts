import type { Duplex } from 'node:stream';
import pLimit from 'p-limit';
import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { NEVER_ABORTED, whileAbortable } from '../../base/abort.ts';
import { Channel, GuestRefusal, garbled } from './channel.ts';

const CHUNK = 256 * 1024;

export const Nothing = z.object({});

export function done<T>(shape: z.ZodType<T>): z.ZodType<{ done: T }> {
  return z.object({ done: shape }) as z.ZodType<{ done: T }>;
}

/** The engine's client for the guest's file service (vm-images/guest/files). It runs one exchange at a time. */
export class FileService {
  readonly #open: (restart: boolean) => Promise<Duplex>;
  readonly #queue = pLimit(1);
  readonly #listeners: (() => void)[] = [];
  #channel: Channel | null = null;

  /** `open` is called with `restart` set if the service has stopped responding. */
  constructor(open: (restart: boolean) => Promise<Duplex>) {
    this.#open = open;
  }

  /** Sends a request and lets `talk` finish the exchange. An exchange that breaks off closes the connection. */
  exchange<T>(
    request: object,
    talk: (channel: Channel) => Promise<T>,
    signal: AbortSignal = NEVER_ABORTED,
  ): Promise<T> {
    return this.#queue(async () => {
      signal.throwIfAborted();
      if (!this.#channel?.isOpen)
        this.#channel = new Channel(await this.#open(this.#channel?.isSilent ?? false), () => {
          for (const listener of this.#listeners.splice(0)) listener();
        });
      const channel = this.#channel;
      try {
        return await whileAbortable(
          signal,
          () => channel.close(),
          channel.send(request).then(() => talk(channel)),
        );
      } catch (error) {
        if (!(error instanceof GuestRefusal)) channel.close();
        signal.throwIfAborted();
        throw error;
      }
    });
  }

  /** Resolves when all exchanges that are queued so far have ended. */
  drained(): Promise<void> {
    return this.#queue(() => {});
  }

  /** Resolves like `waitUntilIdle`, or sooner if the service shows any activity. */
  heard(): Promise<void> {
    return new Promise((resolve) => {
      this.#listeners.push(resolve);
      void this.drained().then(resolve);
    });
  }

  ask<T>(request: object, shape: z.ZodType<T>, signal?: AbortSignal): Promise<T> {
    return this.exchange(request, async (channel) => (await channel.message(done(shape))).done, signal);
  }

  /**
   * Tells the guest that the last fetch or put is in the ledger. Nothing waits for the reply: later requests queue
   * behind it, and if it is lost, the next scan merely reports those paths again.
   */
  commit(folder: string): void {
    this.ask({ operation: 'commit', folder }, Nothing).catch(() => {});
  }

  /** Resolves the links and dots of a path in the sandbox, and returns an absolute path. */
  async resolve(path: string): Promise<string> {
    const shape = z.object({ path: z.string().startsWith('/').max(8192) });
    return (await this.ask({ operation: 'resolve', path }, shape).catch(refusedFor(path))).path;
  }

  /** Returns null if the file does not exist. */
  read(path: string, limit: number = LIMITS.textFile): Promise<Buffer | null> {
    const shape = done(z.object({ exists: z.boolean() }));
    return this.exchange({ operation: 'read', path, limit }, async (channel) => {
      const chunks: Buffer[] = [];
      for (let size = 0; size <= limit; ) {
        const frame = await channel.next(shape);
        if (!Buffer.isBuffer(frame)) return frame.done.exists ? Buffer.concat(chunks) : null;
        chunks.push(frame);
        size += frame.length;
      }
      throw garbled('more of a file than was asked for');
    }).catch(refusedFor(path));
  }

  /** If `expect` is set, the write succeeds only if the file still has that SHA-256. */
  async write(path: string, data: Buffer, expect: string | null): Promise<void> {
    await this.exchange({ operation: 'write', path, expect, limit: LIMITS.textFile }, async (channel) => {
      for (let start = 0; start < data.length; start += CHUNK) await channel.send(data.subarray(start, start + CHUNK));
      await channel.send({});
      await channel.message(done(Nothing));
    }).catch(refusedFor(path));
  }
}

function refusedFor(path: string): (error: unknown) => never {
  return (error) => {
    throw error instanceof GuestRefusal ? new Failure('file_refused', `${path}: ${error.message}.`) : error;
  };
}
