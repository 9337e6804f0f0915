import { type AndOr, type Command, forEachChild, parse, type SyntaxNode } from 'unbash';
import { LIMITS } from '../../../../protocol/limits.ts';
import { type Call, markUnreadable, mention, newCall } from './call.ts';
import { either, noteEffects, noteVariables, type Whereabouts } from './effects.ts';
import { type Launch, launchesOf } from './launch.ts';
import { inputOf, redirectObstacle } from './redirect.ts';
import { quotedText, type Word, wordOf } from './word.ts';

/** The parser rescans a nested script once for each level around it, so limiting the levels bounds the time. */
const MAX_LEVELS = 8;
const MAX_NODE_DEPTH = 200;

const TOO_DEEP = 'is nested too deeply to read';
const BROKEN = 'has broken quoting or syntax';
const NOT_POSIX = 'uses syntax that shells read in different ways';

interface Scope {
  source: string;
  /** False inside `sh -c`, where the same text can mean something else. */
  bash: boolean;
  /** The number of scripts and wrappers around this point. */
  level: number;
  depth: number;
  /** Bash may expand this text a second time, after its quotes are removed. */
  twice: boolean;
  where: Whereabouts;
  calls: Call[];
}

type Kind = SyntaxNode['type'];

/** This syntax only decides whether and when the commands inside it run. */
const GROUPING = new Set<Kind>(['Statement', 'CompoundList', 'Pipeline', 'Subshell', 'BraceGroup', 'Time', 'Negation']);

const CONSTRUCTS = new Map<Kind, string>([
  ['For', 'has a loop'],
  ['ArithmeticFor', 'has a loop'],
  ['While', 'has a loop'],
  ['Select', 'has a loop'],
  ['If', 'has a condition'],
  ['Case', 'has a condition'],
  ['TestCommand', 'has a condition'],
  ['ArithmeticCommand', 'has arithmetic'],
  ['Function', 'defines a function'],
  ['Coproc', 'starts a coprocess'],
]);

/** These parts of a command run nothing and set nothing. */
const INERT = new Set<Kind>([
  'Word',
  'Literal',
  'SingleQuoted',
  'DoubleQuoted',
  'Glob',
  'SimpleExpansion',
  'Assignment',
  'FileDescriptor',
  'HereDocBody',
]);

function isCommandLevel(kind: Kind): boolean {
  return GROUPING.has(kind) || CONSTRUCTS.has(kind) || ['Script', 'AndOr', 'Command', 'Redirected'].includes(kind);
}

function expandsTwice(node: SyntaxNode): boolean {
  if (node.type === 'Redirect') return node.operator === '>&';
  return node.type === 'ArithmeticExpansion' || node.type === 'ParameterExpansion';
}

function hidesSubstitution(node: SyntaxNode): boolean {
  const leaf = 'value' in node && !('parts' in node && node.parts);
  return leaf && typeof node.value === 'string' && /\$\(|`/.test(node.value);
}

function add(node: SyntaxNode, scope: Scope, words: readonly Word[] = []): Call {
  const call = newCall(scope.source.slice(node.pos, node.end), words);
  scope.calls.push(call);
  return call;
}

/** Records on `call` how one of its parts affects the verdict, and visits the commands inside that part. */
function inspect(node: SyntaxNode, call: Call, outer: Scope, parent: Kind): void {
  const scope: Scope = { ...outer, depth: outer.depth + 1 };
  if (scope.depth > MAX_NODE_DEPTH) {
    markUnreadable(call, TOO_DEEP);
    return;
  }
  if (isCommandLevel(node.type)) {
    visit(node, scope);
    return;
  }
  scope.twice ||= expandsTwice(node);
  if (scope.twice && hidesSubstitution(node)) markUnreadable(call, 'has a quoted substitution that may still run');
  switch (node.type) {
    case 'HereDocDelimiter':
      if (/[$`]/.test(node.text)) markUnreadable(call, NOT_POSIX);
      break;
    case 'Redirect':
    case 'HereDoc':
    case 'HereString':
      call.obstacle ??= redirectObstacle(node);
      break;
    case 'AnsiCQuoted':
      if (!scope.bash) markUnreadable(call, NOT_POSIX);
      break;
    case 'BraceExpansion':
      // Braces expand first, so they can assemble another expansion: `{$,}{x@P}`, or the backtick in `{Z..a}`.
      if (/\$[,}]|[A-Z]\.\.[a-z]|[a-z]\.\.[A-Z]/.test(node.text)) markUnreadable(call, 'builds syntax with braces');
      break;
    case 'ParameterExpansion':
      if (node.operation?.type === 'Transform') markUnreadable(call, 'expands a variable as code');
      if (!/^\$\{\w+\}$/.test(node.text)) call.obstacle ??= 'has an expansion that is not checked';
      break;
    case 'CommandExpansion':
    case 'ProcessSubstitution':
    case 'ArithmeticCommandExpansion': {
      const quoted = node.type === 'CommandExpansion' && parent === 'DoubleQuoted' ? quotedText(node) : null;
      if (quoted) {
        add(quoted.cat, scope, quoted.cat.name && [wordOf(quoted.cat.name)]).role = 'free';
        return;
      }
      call.obstacle ??= 'has a substitution';
      if (++scope.level > MAX_LEVELS || !node.script) {
        markUnreadable(call, TOO_DEEP);
        return;
      }
      break;
    }
    default:
      if (!INERT.has(node.type)) call.obstacle ??= 'has an expansion that is not checked';
  }
  forEachChild(node, (child) => inspect(child, call, scope, node.type));
}

function follow(launch: Launch, call: Call, input: readonly Word[], outer: Scope): void {
  const scope: Scope = { ...outer, level: outer.level + 1, calls: call.inner };
  if (scope.level > MAX_LEVELS) {
    markUnreadable(call, TOO_DEEP);
    return;
  }
  switch (launch.kind) {
    case 'command': {
      if (launch.words.length === 0) return;
      const inner = newCall(call.text, launch.words);
      call.inner.push(inner);
      noteVariables(inner, launch.variables);
      resolve(inner, input, scope, false);
      break;
    }
    case 'script':
      readSource({ ...scope, source: launch.source, bash: launch.bash });
      break;
    case 'somewhere':
      if (
        launch.words.some(
          (word) => word.value === null || /[$`*?[{]|(?:^|[\s/])(?:(?:ba|da|z)?sh|xargs)\b/.test(word.value),
        )
      ) {
        call.doubt ??= 'passes on a command that cannot be read';
      }
      mention(call, launch.words);
      return;
    case 'code':
      mention(call, launch.words);
      return;
    case 'unknown':
      call.doubt ??= launch.doubt;
      return;
  }
  if (launch.plain) call.role = 'wrapper';
}

function resolve(call: Call, input: readonly Word[], scope: Scope, certain: boolean): void {
  noteEffects(call, scope.where, certain);
  for (const launch of launchesOf(call.words, input)) follow(launch, call, input, scope);
}

function visitCommand(node: Command, scope: Scope, certain: boolean): void {
  const call = add(node, scope, node.name ? [node.name, ...node.args].map(wordOf) : []);
  if (!node.name) call.role = 'free';
  noteVariables(call, node.prefix.filter((part) => part.type === 'Assignment').map(wordOf));
  forEachChild(node, (child) => inspect(child, call, scope, node.type));
  // Dash reads `a &>/dev/null b` as `a &` followed by the command `b`.
  const ambiguous = node.redirects.some(
    (redirect) => redirect.operator.startsWith('&') && redirect.pos < (node.args.at(-1) ?? node.name ?? node).pos,
  );
  if (ambiguous && !scope.bash) markUnreadable(call, NOT_POSIX);
  resolve(call, inputOf(node.redirects), scope, certain);
}

function visitChain(node: AndOr, scope: Scope): void {
  const certain = node.operators.every((operator) => operator === '&&');
  let seen = scope.where.places;
  for (const link of node.commands) {
    if (link.type === 'Command') visitCommand(link, scope, certain);
    else visit(link, scope);
    seen = either(seen, scope.where.places);
  }
  scope.where.places = seen;
}

function visit(node: SyntaxNode, outer: Scope): void {
  const scope: Scope = { ...outer, depth: outer.depth + 1, twice: false };
  if (scope.depth > MAX_NODE_DEPTH) markUnreadable(add(node, scope), TOO_DEEP);
  else if (node.type === 'Command') visitCommand(node, scope, false);
  else if (node.type === 'AndOr') visitChain(node, scope);
  else if (node.type === 'Script') {
    scope.source = node.source ?? scope.source;
    if (node.errors?.length) {
      markUnreadable(add(node, scope), BROKEN);
      // The structure inside broken text is only a guess and is the slowest kind to parse, so nested scripts are
      // skipped.
      scope.level = MAX_LEVELS;
    }
    for (const statement of node.commands) visit(statement, scope);
  } else if (GROUPING.has(node.type)) forEachChild(node, (child) => visit(child, scope));
  else {
    const call = add(node, scope);
    if (node.type === 'Redirected') call.role = 'free';
    else call.obstacle = CONSTRUCTS.get(node.type) ?? 'has syntax that is not checked';
    if (!scope.bash && (node.type === 'TestCommand' || node.type === 'ArithmeticCommand')) call.doubt = NOT_POSIX;
    scope.twice = node.type !== 'Redirected' && node.type !== 'Case';
    forEachChild(node, (child) => inspect(child, call, scope, node.type));
  }
}

function giveUp(scope: Scope, why: string): void {
  const call = newCall(scope.source);
  markUnreadable(call, why);
  scope.calls.push(call);
}

function readSource(scope: Scope): void {
  // Bash drops NUL, and uses the other two characters as internal markers while it expands a word.
  if (['\0', '\x01', '\x7f'].some((character) => scope.source.includes(character))) {
    giveUp(scope, 'has control characters');
  }
  try {
    visit(parse(scope.source), scope);
  } catch (error) {
    // On some input the parser recurses until the stack overflows.
    if (!(error instanceof RangeError)) throw error;
    giveUp(scope, TOO_DEEP);
  }
}

/** Parses a shell line into every command that it can be seen to run, in the order written. */
export function readLine(line: string, cwd: string, isInside: (path: string) => boolean): Call[] {
  const where: Whereabouts = { places: new Set([cwd]), moves: 0, isInside };
  const scope: Scope = { source: line, bash: true, level: 0, depth: 0, twice: false, where, calls: [] };
  if (line.length > LIMITS.command) giveUp(scope, 'is too long to read');
  else readSource(scope);
  return scope.calls;
}
