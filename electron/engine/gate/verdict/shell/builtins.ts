import { posix } from 'node:path';
import { addEmbeddedWords, markUnreadable, type ShellCall } from './call.ts';
import { DECLARATION_BUILTINS, VARIABLE_NAME_BUILTINS } from './programs.ts';
import { checkAssignment, holdsCommand } from './variables.ts';
import { couldBe, type ShellWord } from './word.ts';

/**
 * Bash runs the substitution in `a[$(…)]` or `a=($(…))` wherever it reads the text as a variable, however it was
 * quoted.
 */
const CODE_IN_SUBSCRIPT = /(?:\[|^\w+\+?=\()[^[\]]*(?:\$\(|`)/;

/** Beyond these limits the working directory counts as unknown, which bounds the work. */
const MAX_DIRECTORIES = 32;
const MAX_CD_COUNT = 100;

/** The shell's possible working directories. There can be several, because a `cd` can fail or be skipped. */
export interface WorkingDirectories {
  /** Null once the shell may have left the connected folders. */
  candidates: ReadonlySet<string> | null;
  cdCount: number;
  isInside: (path: string) => boolean;
}

export function mergeCandidates(
  a: WorkingDirectories['candidates'],
  b: WorkingDirectories['candidates'],
): WorkingDirectories['candidates'] {
  const places = a && b && new Set([...a, ...b]);
  return places && places.size <= MAX_DIRECTORIES ? places : null;
}

export function recordAssignments(call: ShellCall, assignments: readonly ShellWord[]): void {
  for (const assignment of assignments) {
    call.whyNotAllowable ??= checkAssignment(assignment);
    if (CODE_IN_SUBSCRIPT.test(assignment.knownStart)) markUnreadable(call, 'has a substitution in a subscript');
    if (holdsCommand(assignment)) addEmbeddedWords(call, [assignment]);
  }
}

function changeDirectory(
  call: ShellCall,
  args: readonly ShellWord[],
  directories: WorkingDirectories,
  certain: boolean,
): void {
  const [operand, ...others] = args[0]?.value === '--' ? args.slice(1) : args;
  const target = others.length === 0 && ++directories.cdCount <= MAX_CD_COUNT ? operand?.value : null;
  const starts = target?.startsWith('/') ? ['/'] : directories.candidates;
  const resolved =
    target && !target.startsWith('-') && starts ? [...starts].map((at) => posix.resolve(at, target)) : null;
  const next = resolved?.every(directories.isInside) ? new Set(resolved) : null;
  if (next) call.role = 'free';
  directories.candidates = certain ? next : mergeCandidates(directories.candidates, next);
}

function takesVariableName(name: string, args: readonly ShellWord[]): boolean {
  if (name === 'printf')
    return args[0] !== undefined && (args[0].knownStart.startsWith('-v') || couldBe(args[0], '-v'));
  if (name === 'test' || name === '[') {
    const subscripted = (word: ShellWord | undefined): boolean =>
      word !== undefined && (word.value?.includes('[') ?? true);
    return args.some((word, index) => word.maySplit || (couldBe(word, '-v') && subscripted(args[index + 1])));
  }
  return name !== 'wait' || args.length > 0;
}

/** Records how a builtin affects the commands after it. `certain` means that they run only if the builtin succeeded. */
export function recordBuiltinEffects(call: ShellCall, directories: WorkingDirectories, certain: boolean): void {
  const [first, ...args] = call.words;
  const name = first?.value ?? '';
  if (name === 'cd') changeDirectory(call, args, directories, certain);
  else if (name === 'pushd' || name === 'popd') directories.candidates = null;
  else if (DECLARATION_BUILTINS.has(name)) {
    recordAssignments(call, args);
    if (name === 'export' && args.length > 0) call.role = 'free';
  } else if (VARIABLE_NAME_BUILTINS.has(name) && takesVariableName(name, args)) {
    call.whyNotAllowable ??= 'uses variables in a way that is not checked';
    if (args.some((word) => CODE_IN_SUBSCRIPT.test(word.knownStart)))
      call.whyOpaque ??= 'has a substitution in a subscript';
    if (name === 'mapfile' || name === 'readarray') addEmbeddedWords(call, args);
  }
}
