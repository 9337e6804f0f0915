import { LIMITS } from './limits.ts';

/** On the engine's socket each JSON-RPC message is one line. Returns a function that takes the text as it arrives. */
export function lineReader(onLine: (line: string) => void, onTooLong: () => void): (text: string) => void {
  let partial = '';
  return (text) => {
    const lines = text.split('\n');
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? '';
    for (const line of lines) if (line) onLine(line);
    if (partial.length > LIMITS.rpcMessage) onTooLong();
  };
}

/** The running engine names its socket in this file of the data folder, as `{pid, socket, proof}`. */
export const ADDRESS_FILE = 'engine.json';

/** The exit status of an engine that found another one running. */
export const EXIT_ALREADY_RUNNING = 75;
