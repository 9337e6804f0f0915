import { LIMITS } from '../limits.ts';

/**
 * Returns a function that takes text as it arrives and splits it into lines. On the engine's socket, each line is one
 * JSON-RPC message.
 */
export function createLineReader(onLine: (line: string) => void, onTooLong: () => void): (text: string) => void {
  let partial = '';
  return (text) => {
    const lines = text.split('\n');
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? '';
    for (const line of lines) if (line) onLine(line);
    if (partial.length > LIMITS.rpcMessage) onTooLong();
  };
}

/** The running engine writes `{pid, socket, proof}` to this file in the data folder. */
export const ADDRESS_FILE = 'engine.json';

/** An engine exits with this status when it finds another one running. */
export const EXIT_ALREADY_RUNNING = 75;
