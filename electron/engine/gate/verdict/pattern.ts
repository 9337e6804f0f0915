import { posix } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import type { RuleKind } from '../../../protocol/gate.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import type { Policy, RuleTerms } from '../subject.ts';
import { parseHostPattern } from './hosts.ts';
import { formatShellCommand, parseLiteralCommand } from './shell/literal.ts';

const DRIVE = /^[A-Za-z]:[\\/]/;

function invalidRule(message: string): Failure {
  return new Failure('rule_invalid', message);
}

export function isAbsolutePattern(path: string): boolean {
  return path.startsWith('/') || path.startsWith('\\\\') || DRIVE.test(path);
}

function withSlashes(path: string): string {
  const windows = DRIVE.test(path) || path.startsWith('\\\\');
  return windows ? path.charAt(0).toUpperCase() + path.slice(1).replaceAll('\\', '/') : path;
}

/** Normalises a host or sandbox path to the form that absolute patterns have. */
export function normalizePath(path: string): string {
  return posix.normalize(withSlashes(path)).replace(/(?<=[^:])\/$/, '');
}

function normalizeToolPattern(text: string): string {
  if (/^[\w.:/-]*\*?$/.test(text)) return text;
  throw invalidRule('A tool rule takes the name of one tool, such as "bash". It may end in * to cover several.');
}

function normalizeCommandPattern(text: string): string {
  const words = parseLiteralCommand(text);
  if (words) return formatShellCommand(words);
  throw invalidRule(
    'A command rule takes the first words of one command, such as "npm test", and covers any arguments after them. ' +
      'Leave out wildcards, variables, ~, redirects, pipes and chains.',
  );
}

function normalizePathPattern(text: string): string {
  const path = withSlashes(text).replace(/(^|\/)\*\*\/?$/, '$1');
  const names = path.split('/');
  if (names.includes('..'))
    throw invalidRule('A path rule cannot contain "..". Write the path from the top of the folder.');
  if (names[0] === '~') throw invalidRule('A path rule cannot start with "~". Write the whole path.');
  if (path.includes('\\')) throw invalidRule('Write a path rule with / between its parts, such as "src/private".');
  // A name that is wholly in brackets is no wildcard: web frameworks name a route's folder that way.
  if (
    names.some((name) => /[*?]|\{.*,.*\}|^!/.test(name) || (/\[.*\]/.test(name) && !/^\[.*\](?:\.\w+)*$/.test(name)))
  ) {
    throw invalidRule(
      'A path rule takes no wildcards. Name a file, or a folder such as "src" to cover all that is in it.',
    );
  }
  return normalizePath(path);
}

function normalizeHostPattern(text: string): string {
  const parsed = parseHostPattern(text);
  if (parsed) return `${parsed.wildcard ? '*.' : ''}${parsed.host}${parsed.port === null ? '' : `:${parsed.port}`}`;
  throw invalidRule(
    'A host rule takes a name ("example.com"), the names below one ("*.example.com") or an IP address, ' +
      'with a port from 1 to 65535 if you like ("example.com:443"). Leave out "https://" and any path.',
  );
}

const NORMALIZERS: Record<RuleKind, (text: string) => string> = {
  tool: normalizeToolPattern,
  command: normalizeCommandPattern,
  path: normalizePathPattern,
  host: normalizeHostPattern,
};

/** Returns the canonical spelling of a pattern, so that equal rules compare equal. Throws `rule_invalid`. */
export function normalizePattern(kind: RuleKind, pattern: string): string {
  const text = pattern.trim();
  const tooLong = `A rule's pattern can have at most ${LIMITS.rulePattern} characters.`;
  if (text === '') throw invalidRule('A rule needs a pattern.');
  if (text.length > LIMITS.rulePattern) throw invalidRule(tooLong);
  const normal = /(?!\t)\p{Cc}/u.test(text) ? null : NORMALIZERS[kind](text);
  if (normal === null || /\p{Cc}/u.test(normal)) {
    throw invalidRule("A rule's pattern must be one line, without control characters.");
  }
  if (normal.length > LIMITS.rulePattern) throw invalidRule(tooLong);
  return normal;
}

export function tryNormalizePattern(kind: RuleKind, pattern: string): string | null {
  try {
    return normalizePattern(kind, pattern);
  } catch (error) {
    if (error instanceof Failure) return null;
    throw error;
  }
}

/** Returns a policy's rules of one kind with normalised patterns. A rule with an invalid pattern is left out. */
export function getRulesOfKind(policy: Policy, kind: RuleKind): RuleTerms[] {
  return policy.rules.flatMap((rule) => {
    const pattern = rule.kind === kind ? tryNormalizePattern(kind, rule.pattern) : null;
    return pattern === null ? [] : [{ ...rule, pattern }];
  });
}

export function matchesTool({ effect, pattern }: RuleTerms, tool: string): boolean {
  const [name, wanted] = effect === 'allow' ? [tool, pattern] : [tool.toLowerCase(), pattern.toLowerCase()];
  return wanted.endsWith('*') ? name.startsWith(wanted.slice(0, -1)) : name === wanted;
}

export function findToolRules(tool: string, policy: Policy): RuleTerms[] {
  return getRulesOfKind(policy, 'tool').filter((rule) => matchesTool(rule, tool));
}
