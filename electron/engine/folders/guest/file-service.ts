import type { Duplex } from 'node:stream';
import pLimit from 'p-limit';
import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { NEVER_ABORTED, whileAbortable } from '../../base/abort.ts';
import { FrameChannel, GuestRefusalError, protocolViolation } from './channel.ts';

const CHUNK_BYTES = 256 * 1024;
const MAX_LISTING_BYTES = 2 * 1024 * 1024;

export const EmptyReply = z.object({});

export function doneMessage<T>(shape: z.ZodType<T>): z.ZodType<{ done: T }> {
  return z.object({ done: shape }) as z.ZodType<{ done: T }>;
}

/** The engine's client for the guest's file service (vm-images/guest/files). It runs one exchange at a time. */
export class FileService {
  readonly #open: (restart: boolean) => Promise<Duplex>;
  readonly #queue = pLimit(1);
  readonly #activityListeners: (() => void)[] = [];
  #channel: FrameChannel | null = null;

  /** `open` is called with `restart` set if the service has stopped responding. */
  constructor(open: (restart: boolean) => Promise<Duplex>) {
    this.#open = open;
  }

  /** Sends a request and lets `talk` finish the exchange. An exchange that breaks off closes the connection. */
  exchange<T>(
    request: object,
    talk: (channel: FrameChannel) => Promise<T>,
    signal: AbortSignal = NEVER_ABORTED,
  ): Promise<T> {
    return this.#queue(async () => {
      signal.throwIfAborted();
      if (!this.#channel?.isOpen)
        this.#channel = new FrameChannel(await this.#open(this.#channel?.hasTimedOut ?? false), () => {
          for (const listener of this.#activityListeners.splice(0)) listener();
        });
      const channel = this.#channel;
      try {
        return await whileAbortable(
          signal,
          () => channel.close(),
          channel.send(request).then(() => talk(channel)),
        );
      } catch (error) {
        if (!(error instanceof GuestRefusalError)) channel.close();
        signal.throwIfAborted();
        throw error;
      }
    });
  }

  /** Resolves when all exchanges that are queued so far have ended. */
  waitUntilIdle(): Promise<void> {
    return this.#queue(() => {});
  }

  /** Resolves like `waitUntilIdle`, or sooner if the service shows any activity. */
  waitForActivity(): Promise<void> {
    return new Promise((resolve) => {
      this.#activityListeners.push(resolve);
      void this.waitUntilIdle().then(resolve);
    });
  }

  request<T>(request: object, shape: z.ZodType<T>, signal?: AbortSignal): Promise<T> {
    return this.exchange(request, async (channel) => (await channel.readMessage(doneMessage(shape))).done, signal);
  }

  /**
   * Tells the guest that the last fetch or put is in the ledger. Nothing waits for the reply: later requests queue
   * behind it, and if it is lost, the next scan merely reports those paths again.
   */
  commit(folder: string): void {
    this.request({ operation: 'commit', folder }, EmptyReply).catch(() => {});
  }

  /** Resolves the links and dots of a path in the sandbox, and returns an absolute path. */
  resolve(path: string): Promise<{ path: string; exists: boolean }> {
    const shape = z.object({ path: z.string().startsWith('/').max(8192), exists: z.boolean() });
    return this.request({ operation: 'resolve', path }, shape).catch(rethrowAsFileRefused(path));
  }

  /** Counts the names at the end of a resolved path that do not exist, and lists the directory before them. */
  listNearest(path: string): Promise<{ missing: number; names: string[] }> {
    const shape = z.object({ missing: z.int().min(0), names: z.array(z.string().max(1024)) });
    const request = { operation: 'listNearest', path, limit: MAX_LISTING_BYTES };
    return this.request(request, shape).catch(rethrowAsFileRefused(path));
  }

  /** Returns null if the file does not exist. */
  read(path: string, limit: number = LIMITS.textFile): Promise<Buffer | null> {
    const shape = doneMessage(z.object({ exists: z.boolean() }));
    return this.exchange({ operation: 'read', path, limit }, async (channel) => {
      const chunks: Buffer[] = [];
      for (let size = 0; size <= limit; ) {
        const frame = await channel.readFrame(shape);
        if (!Buffer.isBuffer(frame)) return frame.done.exists ? Buffer.concat(chunks) : null;
        chunks.push(frame);
        size += frame.length;
      }
      throw protocolViolation('more of a file than was asked for');
    }).catch(rethrowAsFileRefused(path));
  }

  /** If `expect` is set, the write succeeds only if the file still has that SHA-256. */
  async write(path: string, data: Buffer, expect: string | null): Promise<void> {
    await this.exchange({ operation: 'write', path, expect, limit: LIMITS.textFile }, async (channel) => {
      for (let start = 0; start < data.length; start += CHUNK_BYTES)
        await channel.send(data.subarray(start, start + CHUNK_BYTES));
      await channel.send({});
      await channel.readMessage(doneMessage(EmptyReply));
    }).catch(rethrowAsFileRefused(path));
  }
}

function rethrowAsFileRefused(path: string): (error: unknown) => never {
  return (error) => {
    throw error instanceof GuestRefusalError ? new Failure('file_refused', `${path}: ${error.message}.`) : error;
  };
}
