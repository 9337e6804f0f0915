import { Readable, Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import * as z from 'zod';
import { parseJson } from '../../base/json.ts';
import { sandboxLostFailure } from '../link/exit.ts';
import type { ScriptOutcome, TerminalSize } from '../sandbox.ts';
import type { WardenConnection } from './connection.ts';

const KILLED_STATUS = 137;
/** This is far more than a command's pipes can hold when it is stopped. */
const MAX_UNREAD_BYTES = 16 * 1024 * 1024;

const Outcome = z.object({ status: z.int(), stillRunning: z.array(z.string().max(100)).max(100) });

/**
 * The engine's end of one command. Its keeper (vm-images/warden/keeper.py) is the other end, and sends frames of these
 * kinds: O for stdout, E for stderr, C when the output has closed, X with the outcome, and D when no process is left.
 * The engine sends I for input, N for the end of input, and W for a window size.
 */
export class WardenCommand {
  readonly stdin: Writable;
  readonly stdout: Readable = new Readable({ read: () => this.#resumeReading(this.stdout) });
  readonly stderr: Readable = new Readable({ read: () => this.#resumeReading(this.stderr) });
  /** Resolves when none of the command's processes is left. */
  readonly finished: Promise<void>;
  readonly #connection: WardenConnection;
  readonly #outcome = Promise.withResolvers<ScriptOutcome>();
  readonly #exit = Promise.withResolvers<number>();
  readonly #stopped = Promise.withResolvers<void>();
  /** The stream whose buffer is full. No more frames are read until its reader catches up. */
  #blockedOn: { stream: Readable; wake(): void } | null = null;
  #stopping = false;

  /** With `onOutput`, output goes there and not to the streams. `isAlive` asks whether the sandbox still runs. */
  constructor(
    connection: WardenConnection,
    isAlive: () => Promise<boolean>,
    onOutput?: (data: Buffer, isLate: boolean) => void,
  ) {
    this.#connection = connection;
    this.stdin = new Writable({
      write: (chunk: Buffer, _encoding, next) => connection.send('I', chunk, next),
      final: (next) => connection.send('N', undefined, next),
    }).on('error', () => {});
    for (const stream of [this.stdout, this.stderr]) stream.once('close', () => this.#resumeReading(stream));
    for (const promise of [this.outcome, this.exit]) promise.catch(() => {});
    this.finished = this.#readFrames(isAlive, onOutput);
  }

  /** Resolves when the command itself ends. */
  get outcome(): Promise<ScriptOutcome> {
    return this.#outcome.promise;
  }

  /** Resolves once the command's output has ended too. */
  get exit(): Promise<number> {
    return this.#exit.promise;
  }

  resize(size: TerminalSize): void {
    this.#connection.send('W', Buffer.from(JSON.stringify(size)));
  }

  /** Call this before a stop, because the keeper cannot exit while its output is blocked. */
  stopWaitingForReaders(): void {
    this.#stopping = true;
    this.#stopped.resolve();
    this.#blockedOn?.wake();
  }

  async #readFrames(
    isAlive: () => Promise<boolean>,
    onOutput?: (data: Buffer, isLate: boolean) => void,
  ): Promise<void> {
    let outcome: ScriptOutcome | null = null;
    let hasOutputEnded = false;
    const endOutput = (): void => {
      if (!hasOutputEnded) for (const stream of [this.stdout, this.stderr]) stream.push(null);
      hasOutputEnded = true;
    };
    for (
      let frame = await this.#connection.readFrame();
      frame && frame.kind !== 'D';
      frame = await this.#connection.readFrame()
    ) {
      if (frame.kind === 'X') {
        outcome ??= parseJson(frame.payload, Outcome);
        if (outcome) this.#outcome.resolve(outcome);
        this.stdin.destroy();
      } else if (frame.kind === 'C') endOutput();
      else if (onOutput) onOutput(frame.payload, outcome !== null);
      else if (!hasOutputEnded) await this.#deliver(frame.kind === 'E' ? this.stderr : this.stdout, frame.payload);
      if (outcome && hasOutputEnded) void this.#exitWith(outcome.status);
    }
    this.#connection.close();
    this.stdin.destroy();
    endOutput();
    // A command can kill its own keeper. The warden then kills the whole command, and no outcome arrives.
    if (!outcome && (await isAlive())) outcome = { status: KILLED_STATUS, stillRunning: [] };
    if (!outcome) for (const { reject } of [this.#outcome, this.#exit]) reject(sandboxLostFailure());
    else {
      this.#outcome.resolve(outcome);
      void this.#exitWith(outcome.status);
    }
  }

  /** Delays the status until stdout has been read, so that whoever awaits `exit` has seen all the output. */
  async #exitWith(status: number): Promise<void> {
    if (this.stdout.readableLength > 0)
      await Promise.race([finished(this.stdout).catch(() => {}), this.#stopped.promise]);
    setImmediate(this.#exit.resolve, status);
  }

  async #deliver(stream: Readable, data: Buffer): Promise<void> {
    if (stream.destroyed || stream.readableLength > MAX_UNREAD_BYTES || stream.push(data) || this.#stopping) return;
    await new Promise<void>((wake) => {
      this.#blockedOn = { stream, wake };
    });
  }

  #resumeReading(stream: Readable): void {
    if (this.#blockedOn?.stream === stream) this.#blockedOn.wake();
  }
}
