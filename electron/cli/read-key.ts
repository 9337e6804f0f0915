import { createInterface } from 'node:readline/promises';
import { Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { Failure } from '../protocol/failure.ts';

async function askUnseen(question: string): Promise<string> {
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
  const key = (await (process.stdin.isTTY ? askUnseen('Key (not shown): ') : text(process.stdin))).trim();
  if (!key) throw new Failure('usage', 'No key came on standard input.');
  return key;
}
