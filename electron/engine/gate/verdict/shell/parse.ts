import { type AndOr, type Command, forEachChild, parse, type SyntaxNode } from 'unbash';
import { LIMITS } from '../../../../protocol/limits.ts';
import { mergeCandidates, recordAssignments, recordBuiltinEffects, type WorkingDirectories } from './builtins.ts';
import { addEmbeddedWords, markUnreadable, newCall, type ShellCall } from './call.ts';
import { findLaunches, type Launch } from './launch.ts';
import { checkRedirect, getInlineInput } from './redirect.ts';
import { parseCatHereDocument, type ShellWord, toShellWord } from './word.ts';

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
  mayExpandTwice: boolean;
  directories: WorkingDirectories;
  calls: ShellCall[];
}

type NodeType = SyntaxNode['type'];

/** This syntax only decides whether and when the commands inside it run. */
const GROUPING = new Set<NodeType>([
  'Statement',
  'CompoundList',
  'Pipeline',
  'Subshell',
  'BraceGroup',
  'Time',
  'Negation',
]);

const CONSTRUCTS = new Map<NodeType, string>([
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
const INERT = new Set<NodeType>([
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

function isCommandLevel(kind: NodeType): boolean {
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

function addCall(node: SyntaxNode, scope: Scope, words: readonly ShellWord[] = []): ShellCall {
  const call = newCall(scope.source.slice(node.pos, node.end), words);
  scope.calls.push(call);
  return call;
}

/** Records on `call` how one of its parts affects the verdict, and visits the commands inside that part. */
function inspectPart(node: SyntaxNode, call: ShellCall, outer: Scope, parent: NodeType): void {
  const scope: Scope = { ...outer, depth: outer.depth + 1 };
  if (scope.depth > MAX_NODE_DEPTH) {
    markUnreadable(call, TOO_DEEP);
    return;
  }
  if (isCommandLevel(node.type)) {
    visit(node, scope);
    return;
  }
  scope.mayExpandTwice ||= expandsTwice(node);
  if (scope.mayExpandTwice && hidesSubstitution(node))
    markUnreadable(call, 'has a quoted substitution that may still run');
  switch (node.type) {
    case 'HereDocDelimiter':
      if (/[$`]/.test(node.text)) markUnreadable(call, NOT_POSIX);
      break;
    case 'Redirect':
    case 'HereDoc':
    case 'HereString':
      call.whyNotAllowable ??= checkRedirect(node);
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
      if (!/^\$\{\w+\}$/.test(node.text)) call.whyNotAllowable ??= 'has an expansion that is not checked';
      break;
    case 'CommandExpansion':
    case 'ProcessSubstitution':
    case 'ArithmeticCommandExpansion': {
      const quoted = node.type === 'CommandExpansion' && parent === 'DoubleQuoted' ? parseCatHereDocument(node) : null;
      if (quoted) {
        addCall(quoted.cat, scope, quoted.cat.name && [toShellWord(quoted.cat.name)]).role = 'free';
        return;
      }
      call.whyNotAllowable ??= 'has a substitution';
      if (++scope.level > MAX_LEVELS || !node.script) {
        markUnreadable(call, TOO_DEEP);
        return;
      }
      break;
    }
    default:
      if (!INERT.has(node.type)) call.whyNotAllowable ??= 'has an expansion that is not checked';
  }
  forEachChild(node, (child) => inspectPart(child, call, scope, node.type));
}

function followLaunch(launch: Launch, call: ShellCall, input: readonly ShellWord[], outer: Scope): void {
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
      recordAssignments(inner, launch.variables);
      analyzeCall(inner, input, scope, false);
      break;
    }
    case 'script':
      parseSource({ ...scope, source: launch.source, bash: launch.bash });
      break;
    case 'somewhere':
      if (
        launch.words.some(
          (word) => word.value === null || /[$`*?[{]|(?:^|[\s/])(?:(?:ba|da|z)?sh|xargs)\b/.test(word.value),
        )
      ) {
        call.whyOpaque ??= 'passes on a command that cannot be read';
      }
      addEmbeddedWords(call, launch.words);
      return;
    case 'code':
      addEmbeddedWords(call, launch.words);
      return;
    case 'unknown':
      call.whyOpaque ??= launch.whyOpaque;
      return;
  }
  if (launch.transparent) call.role = 'wrapper';
}

function analyzeCall(call: ShellCall, input: readonly ShellWord[], scope: Scope, certain: boolean): void {
  recordBuiltinEffects(call, scope.directories, certain);
  for (const launch of findLaunches(call.words, input)) followLaunch(launch, call, input, scope);
}

function visitCommand(node: Command, scope: Scope, certain: boolean): void {
  const call = addCall(node, scope, node.name ? [node.name, ...node.args].map(toShellWord) : []);
  if (!node.name) call.role = 'free';
  recordAssignments(call, node.prefix.filter((part) => part.type === 'Assignment').map(toShellWord));
  forEachChild(node, (child) => inspectPart(child, call, scope, node.type));
  // Dash reads `a &>/dev/null b` as `a &` followed by the command `b`.
  const ambiguous = node.redirects.some(
    (redirect) => redirect.operator.startsWith('&') && redirect.pos < (node.args.at(-1) ?? node.name ?? node).pos,
  );
  if (ambiguous && !scope.bash) markUnreadable(call, NOT_POSIX);
  analyzeCall(call, getInlineInput(node.redirects), scope, certain);
}

function visitChain(node: AndOr, scope: Scope): void {
  const certain = node.operators.every((operator) => operator === '&&');
  let seen = scope.directories.candidates;
  for (const link of node.commands) {
    if (link.type === 'Command') visitCommand(link, scope, certain);
    else visit(link, scope);
    seen = mergeCandidates(seen, scope.directories.candidates);
  }
  scope.directories.candidates = seen;
}

function visit(node: SyntaxNode, outer: Scope): void {
  const scope: Scope = { ...outer, depth: outer.depth + 1, mayExpandTwice: false };
  if (scope.depth > MAX_NODE_DEPTH) markUnreadable(addCall(node, scope), TOO_DEEP);
  else if (node.type === 'Command') visitCommand(node, scope, false);
  else if (node.type === 'AndOr') visitChain(node, scope);
  else if (node.type === 'Script') {
    scope.source = node.source ?? scope.source;
    if (node.errors?.length) {
      markUnreadable(addCall(node, scope), BROKEN);
      // The structure inside broken text is only a guess and is the slowest kind to parse, so nested scripts are
      // skipped.
      scope.level = MAX_LEVELS;
    }
    for (const statement of node.commands) visit(statement, scope);
  } else if (GROUPING.has(node.type)) forEachChild(node, (child) => visit(child, scope));
  else {
    const call = addCall(node, scope);
    if (node.type === 'Redirected') call.role = 'free';
    else call.whyNotAllowable = CONSTRUCTS.get(node.type) ?? 'has syntax that is not checked';
    if (!scope.bash && (node.type === 'TestCommand' || node.type === 'ArithmeticCommand')) call.whyOpaque = NOT_POSIX;
    scope.mayExpandTwice = node.type !== 'Redirected' && node.type !== 'Case';
    forEachChild(node, (child) => inspectPart(child, call, scope, node.type));
  }
}

function addUnreadableCall(scope: Scope, why: string): void {
  const call = newCall(scope.source);
  markUnreadable(call, why);
  scope.calls.push(call);
}

function parseSource(scope: Scope): void {
  // Bash drops NUL, and uses the other two characters as internal markers while it expands a word.
  if (['\0', '\x01', '\x7f'].some((character) => scope.source.includes(character))) {
    addUnreadableCall(scope, 'has control characters');
  }
  try {
    visit(parse(scope.source), scope);
  } catch (error) {
    // On some input the parser recurses until the stack overflows.
    if (!(error instanceof RangeError)) throw error;
    addUnreadableCall(scope, TOO_DEEP);
  }
}

/** Parses a shell line into every command that it can be seen to run, in the order written. */
export function parseShellLine(line: string, cwd: string, isInside: (path: string) => boolean): ShellCall[] {
  const directories: WorkingDirectories = { candidates: new Set([cwd]), cdCount: 0, isInside };
  const scope: Scope = { source: line, bash: true, level: 0, depth: 0, mayExpandTwice: false, directories, calls: [] };
  if (line.length > LIMITS.command) addUnreadableCall(scope, 'is too long to read');
  else parseSource(scope);
  return scope.calls;
}
