import type { Terminal } from '@xterm/xterm';
import { messageOf } from '../../electron/protocol/failure.ts';
import type { Peer } from '../../electron/protocol/peer.ts';

export type ShellStatus =
  { state: 'starting' | 'running' } | { state: 'ended'; status: number | null } | { state: 'failed'; message: string };

/** Bytes in one write, so that a large paste waits for the guest instead of piling up in the engine. */
const WRITE_SIZE = 32 * 1024;

function bytesOf(binary: string): Uint8Array {
  return Uint8Array.from(binary, (character) => character.charCodeAt(0));
}

/** Runs a shell in a task's sandbox and wires it to a terminal. Returns the function that ends it. */
export function attachShell(
  peer: Peer,
  task: string,
  terminal: Terminal,
  onStatus: (status: ShellStatus) => void,
): () => void {
  const process = crypto.randomUUID();
  let over = false;

  function report(status: ShellStatus): void {
    if (over) return;
    over = status.state === 'ended' || status.state === 'failed';
    onStatus(status);
  }

  // A call fails only when the process or the connection is gone, and both are reported by other means.
  const ignore = (): void => {};

  report({ state: 'starting' });
  const opened = peer.call('process/open', { process, task, terminal: { cols: terminal.cols, rows: terminal.rows } });
  opened.then(
    () => report({ state: 'running' }),
    (error: unknown) => report({ state: 'failed', message: messageOf(error) }),
  );

  // What is typed during the boot waits here, in order.
  let input: Promise<unknown> = opened.catch(ignore);
  function write(bytes: Uint8Array): void {
    for (let start = 0; start < bytes.length; start += WRITE_SIZE) {
      const data = btoa(String.fromCharCode(...bytes.subarray(start, start + WRITE_SIZE)));
      input = input.then(() => (over ? undefined : peer.call('process/write', { process, data }))).catch(ignore);
    }
  }

  const listeners = [
    terminal.onData((text) => write(new TextEncoder().encode(text))),
    terminal.onBinary((binary) => write(bytesOf(binary))),
    terminal.onResize((size) => opened.then(() => peer.call('process/resize', { process, ...size })).catch(ignore)),
  ];
  const subscriptions = [
    peer.on('process/output', (output) => {
      if (output.process !== process) return;
      const bytes = bytesOf(atob(output.data));
      // Acknowledging only what is drawn pauses a flood at its source.
      terminal.write(bytes, () => peer.call('process/acknowledge', { process, bytes: bytes.length }).catch(ignore));
    }),
    peer.on('process/exit', ({ process: which, status, error }) => {
      if (which === process) report(error ? { state: 'failed', message: error } : { state: 'ended', status });
    }),
  ];

  return () => {
    over = true;
    for (const listener of listeners) listener.dispose();
    for (const unsubscribe of subscriptions) unsubscribe();
    opened.then(() => peer.call('process/close', { process })).catch(ignore);
  };
}
