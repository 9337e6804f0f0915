import type { ApplyResult, HeldPath } from '../../protocol/changes.ts';
import { plural } from '../../protocol/format.ts';
import { escapeLine } from '../../protocol/text/hidden-characters.ts';
import { EXIT, print } from '../output.ts';

export function formatHeldPaths(held: readonly HeldPath[]): string[] {
  return held.map(({ path, reason }) => `Held ${escapeLine(path)}: ${reason}`);
}

/** With `listsNames`, it also names the changes that were written. */
export function describeApply({ applied, held }: ApplyResult, verb: string, listsNames = false): string[] {
  const hint = held.some(({ reason }) => reason.includes('explicit yes')) ? ['Give that yes with --yes.'] : [];
  const names = listsNames ? applied.map((name) => `  ${escapeLine(name)}`) : [];
  return [`${verb} ${plural(applied.length, 'change')}.`, ...names, ...formatHeldPaths(held), ...hint];
}

/** Prints a result, and sets the exit status if any path was held. */
export function printWithHeldStatus(value: { held: HeldPath[] }, lines: string[]): void {
  print(value, lines);
  if (value.held.length > 0) process.exitCode = EXIT.held;
}
