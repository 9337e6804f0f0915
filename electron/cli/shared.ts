import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { InvalidArgumentError } from 'commander';
import { reachSession, type Session } from '../client/session.ts';
import type { MethodName, Params, Result } from '../protocol/methods.ts';
import { visible, visibleLine } from '../protocol/visible.ts';

export const EXIT = { done: 0, failed: 1, usage: 2, held: 3, execFailed: 125 } as const;

const ownArguments = process.argv.slice(2, process.argv.includes('--') ? process.argv.indexOf('--') : undefined);
export const asJson = ownArguments.includes('--json');

let session: Promise<Session> | null = null;

/** Connects to the engine once per command, and starts the engine if none runs. */
export function engine(): Promise<Session> {
  session ??= reachSession(dirname(dirname(fileURLToPath(import.meta.url))), 'cli');
  return session;
}

export async function call<M extends MethodName>(method: M, params: Params<M>): Promise<Result<M>> {
  return (await engine()).peer.call(method, params);
}

export async function disconnect(): Promise<void> {
  (await session?.catch(() => null))?.close();
}

/**
 * Prints a command's one result, as JSON or as text. Control characters are escaped, so they cannot act on the
 * terminal.
 */
export function print(value: unknown, forPeople: string | readonly string[]): void {
  const text = asJson ? JSON.stringify(value) : visible([forPeople].flat().join('\n').replaceAll('\r\n', '\n'));
  if (text) process.stdout.write(`${text}\n`);
}

/** Prints progress or a remark on standard error. */
export function tell(text: string): void {
  process.stderr.write(`${visible(text)}\n`);
}

export function table(rows: readonly (readonly string[])[], whenEmpty: string): string[] {
  const cells = rows.map((row) => row.map(visibleLine));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  const lines = cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(Math.min(widths[column] ?? 0, 60)))
      .join('  ')
      .trimEnd(),
  );
  return lines.length > 0 ? lines : [whenEmpty];
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

export function size(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${(bytes / 1024 ** power).toFixed(power > 0 ? 1 : 0)} ${['B', 'KB', 'MB', 'GB'][power]}`;
}

/**
 * Resolves a path from the user's directory. `npm run cli` changes to the checkout, and leaves that directory in
 * INIT_CWD.
 */
export function absolute(path: string): string {
  if (path === '') throw new InvalidArgumentError('The path is empty.');
  return resolve((process.env.npm_lifecycle_event === 'cli' && process.env.INIT_CWD) || '.', path);
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}
