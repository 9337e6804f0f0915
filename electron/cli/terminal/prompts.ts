import { createInterface } from 'node:readline/promises';
import { Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { Failure } from '../../protocol/failure.ts';

/** Reads one line from the terminal. Ctrl-C and Ctrl-D fail with `stopped`. */
export async function askLine(question: string, isHidden: boolean): Promise<string> {
  const output = isHidden ? new Writable({ write: (_chunk, _encoding, next) => next() }) : process.stderr;
  const lines = createInterface({ input: process.stdin, output, terminal: true, historySize: 0 });
  if (isHidden) process.stderr.write(question);
  try {
    return await lines.question(question);
  } catch {
    throw new Failure('stopped', 'Nothing was done.');
  } finally {
    lines.close();
    if (isHidden) process.stderr.write('\n');
  }
}

export async function confirm(question: string): Promise<boolean> {
  return /^y(es)?$/i.test((await askLine(`${question} [y/N] `, false)).trim());
}

/** Reads one line without showing it. Unlike `askLine`, it lets Ctrl-C end the process. */
async function askHidden(question: string): Promise<string> {
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input: process.stdin, output, terminal: true });
  terminal.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  process.stderr.write(question);
  return terminal.question('').finally(() => {
    terminal.close();
    process.stderr.write('\n');
  });
}

/** A key is never taken from an argument, which other programs and the shell's history would see. */
export async function readKey(): Promise<string> {
  const key = (await (process.stdin.isTTY ? askHidden('Key (not shown): ') : text(process.stdin))).trim();
  if (!key) throw new Failure('usage', 'No key came on standard input.');
  return key;
}
