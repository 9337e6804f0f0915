import type { Terminal } from '@xterm/xterm';
import type { Peer } from '../../electron/protocol/connection/peer.ts';
import { RESET_TERMINAL_MODES } from '../../electron/protocol/jobs-and-terminals.ts';

/**
 * Input is sent in chunks, one at a time, so that a large paste waits for the guest and does not pile up in the engine.
 */
const INPUT_CHUNK_BYTES = 32 * 1024;
/** Output goes to xterm in chunks of this many characters, since the page cannot respond while xterm parses one. */
const OUTPUT_CHUNK_CHARS = 2048;
/** Once the output has paused for this long, the missing scrollback is fetched. */
const QUIET_MS = 500;
const RESET_SEQUENCE = `\x1bc${RESET_TERMINAL_MODES}`;

/** A call fails only when the terminal or the connection is gone, and the page shows both of those elsewhere. */
function ignore(): void {}

/** Connects an xterm to one of the engine's terminals. Returns a function that detaches it; the shell keeps running. */
export function attachTerminal(peer: Peer, which: { task: string; terminal: number }, xterm: Terminal): () => void {
  const view = crypto.randomUUID();
  let lacksHistory = false;
  let quietTimer: number | undefined;
  let isDetached = false;

  const stopDrawing = peer.on('terminal/output', (output) => {
    if (output.view !== view) return;
    const text = output.kind === 'more' ? output.text : RESET_SEQUENCE + output.text;
    if (output.kind !== 'more') lacksHistory = output.kind === 'screen';
    for (let start = 0; start < text.length; start += OUTPUT_CHUNK_CHARS)
      xterm.write(text.slice(start, start + OUTPUT_CHUNK_CHARS));
    xterm.write('', () => {
      if (isDetached) return;
      peer.call('terminal/acknowledge', { view }).catch(ignore);
      clearTimeout(quietTimer);
      if (lacksHistory)
        quietTimer = window.setTimeout(() => peer.call('terminal/replay', { view }).catch(ignore), QUIET_MS);
    });
  });
  const attached = peer.call('terminal/attach', { ...which, view, cols: xterm.cols, rows: xterm.rows }).catch(ignore);

  let input: Promise<unknown> = attached;
  function write(bytes: Uint8Array): void {
    for (let start = 0; start < bytes.length; start += INPUT_CHUNK_BYTES) {
      const data = btoa(String.fromCharCode(...bytes.subarray(start, start + INPUT_CHUNK_BYTES)));
      input = input.then(() => peer.call('terminal/write', { view, data })).catch(ignore);
    }
  }
  const listeners = [
    xterm.onData((text) => write(new TextEncoder().encode(text))),
    xterm.onBinary((binary) => write(Uint8Array.from(binary, (character) => character.charCodeAt(0)))),
    xterm.onResize((size) => attached.then(() => peer.call('terminal/resize', { view, ...size })).catch(ignore)),
  ];

  return () => {
    isDetached = true;
    clearTimeout(quietTimer);
    stopDrawing();
    for (const listener of listeners) listener.dispose();
    // Detaching waits until all typed or pasted input has been sent.
    input.then(() => peer.call('terminal/detach', { view })).catch(ignore);
  };
}
