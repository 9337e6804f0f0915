import { constants } from 'node:os';
import type { ClientChannel } from 'ssh2';
import { Failure } from '../../../protocol/failure.ts';
import type { ScriptOutcome } from '../sandbox.ts';
import type { TrailerReader } from './trailer.ts';

export interface ExecChannel {
  channel: ClientChannel;
  exit: Promise<number>;
}

export function sandboxLostFailure(): Failure {
  return new Failure('sandbox_lost', 'The sandbox stopped unexpectedly. It starts again when it is next needed.');
}

export function waitForScriptOutcome(
  { channel, exit }: ExecChannel,
  reader: TrailerReader,
  onLater: (data: Buffer) => void,
): Promise<ScriptOutcome> {
  return new Promise((resolve, reject) => {
    const onData = (data: Buffer): void => {
      const found = reader.push(data);
      if (!found) return;
      // Closing the channel would break the pipes of background processes.
      channel.off('data', onData).on('data', onLater);
      onLater(reader.rest);
      resolve(found);
    };
    channel.on('data', onData);
    exit.then((status) => resolve({ status, stillRunning: [] }), reject);
  });
}

export function waitForExitStatus(channel: ClientChannel): Promise<number> {
  const exit = new Promise<number>((resolve, reject) => {
    let status: number | null = null;
    channel.on('error', () => {});
    channel.once('exit', (code: number | null, signal?: NodeJS.Signals) => {
      status = code ?? 128 + ((signal && constants.signals[signal]) || 0);
    });
    channel.once('close', () => (status === null ? reject(sandboxLostFailure()) : resolve(status)));
  });
  exit.catch(() => {});
  return exit;
}
