import type { ApplyResult, Held } from '../protocol/changes.ts';
import { plural } from '../protocol/format.ts';
import { visibleLine } from '../protocol/visible.ts';
import { EXIT, print } from './output.ts';

export function heldLines(held: readonly Held[]): string[] {
  return held.map(({ path, reason }) => `Held ${visibleLine(path)}: ${reason}`);
}

/** With `listsNames`, it also names the changes that were written. */
export function describeApply({ applied, held }: ApplyResult, verb: string, listed = false): string[] {
  const hint = held.some(({ reason }) => reason.includes('explicit yes')) ? ['Give that yes with --yes.'] : [];
  const names = listed ? applied.map((name) => `  ${visibleLine(name)}`) : [];
  return [`${verb} ${plural(applied.length, 'change')}.`, ...names, ...heldLines(held), ...hint];
}

/** Prints a result, and sets the exit status if any path was held. */
export function report(value: { held: Held[] }, lines: string[]): void {
  print(value, lines);
  if (value.held.length > 0) process.exitCode = EXIT.held;
}
