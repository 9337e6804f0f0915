import { posix } from 'node:path';
import { type Call, markUnreadable, mention } from './call.ts';
import { DECLARERS, NAME_TAKERS } from './programs.ts';
import { holdsCommand, variableObstacle } from './variables.ts';
import { couldBe, type Word } from './word.ts';

/**
 * Bash runs the substitution in `a[$(…)]` or `a=($(…))` wherever it reads the text as a variable, however it was
 * quoted.
 */
const CODE_IN_SUBSCRIPT = /(?:\[|^\w+\+?=\()[^[\]]*(?:\$\(|`)/;

/** Beyond these limits the working directory counts as unknown, which bounds the work. */
const MAX_PLACES = 32;
const MAX_MOVES = 100;

/** The shell's possible working directories. There can be several, because a `cd` can fail or be skipped. */
export interface Whereabouts {
  /** Null once the shell may have left the connected folders. */
  places: ReadonlySet<string> | null;
  moves: number;
  isInside: (path: string) => boolean;
}

export function either(a: Whereabouts['places'], b: Whereabouts['places']): Whereabouts['places'] {
  const places = a && b && new Set([...a, ...b]);
  return places && places.size <= MAX_PLACES ? places : null;
}

export function noteVariables(call: Call, assignments: readonly Word[]): void {
  for (const assignment of assignments) {
    call.obstacle ??= variableObstacle(assignment);
    if (CODE_IN_SUBSCRIPT.test(assignment.lead)) markUnreadable(call, 'has a substitution in a subscript');
    if (holdsCommand(assignment)) mention(call, [assignment]);
  }
}

function changeDirectory(call: Call, args: readonly Word[], where: Whereabouts, certain: boolean): void {
  const [operand, ...others] = args[0]?.value === '--' ? args.slice(1) : args;
  const target = others.length === 0 && ++where.moves <= MAX_MOVES ? operand?.value : null;
  const starts = target?.startsWith('/') ? ['/'] : where.places;
  const places =
    target && !target.startsWith('-') && starts ? [...starts].map((at) => posix.resolve(at, target)) : null;
  const next = places?.every(where.isInside) ? new Set(places) : null;
  if (next) call.role = 'free';
  where.places = certain ? next : either(where.places, next);
}

function takesName(name: string, args: readonly Word[]): boolean {
  if (name === 'printf') return args[0] !== undefined && (args[0].lead.startsWith('-v') || couldBe(args[0], '-v'));
  if (name === 'test' || name === '[') {
    const subscripted = (word: Word | undefined): boolean => word !== undefined && (word.value?.includes('[') ?? true);
    return args.some((word, index) => word.many || (couldBe(word, '-v') && subscripted(args[index + 1])));
  }
  return name !== 'wait' || args.length > 0;
}

/** Records how a builtin affects the commands after it. `certain` means that they run only if the builtin succeeded. */
export function noteEffects(call: Call, where: Whereabouts, certain: boolean): void {
  const [first, ...args] = call.words;
  const name = first?.value ?? '';
  if (name === 'cd') changeDirectory(call, args, where, certain);
  else if (name === 'pushd' || name === 'popd') where.places = null;
  else if (DECLARERS.has(name)) {
    noteVariables(call, args);
    if (name === 'export' && args.length > 0) call.role = 'free';
  } else if (NAME_TAKERS.has(name) && takesName(name, args)) {
    call.obstacle ??= 'uses variables in a way that is not checked';
    if (args.some((word) => CODE_IN_SUBSCRIPT.test(word.lead))) call.doubt ??= 'has a substitution in a subscript';
    if (name === 'mapfile' || name === 'readarray') mention(call, args);
  }
}
