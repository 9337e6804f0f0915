import { posix } from 'node:path';
import type { Policy, Root, RuleTerms } from '../subject.ts';
import { foldPath } from './names.ts';
import { absolutePath, isAbsolute, rulesOf } from './pattern.ts';

/** A path, as the folder that holds it and the way from there. */
export interface Place {
  root: Root;
  /** `''` for the folder itself. */
  path: string;
}

/** The way from `directory` to `path`, by whole names. Null when it is not at or below it. */
function below(directory: string, path: string): string | null {
  if (directory === '') return path;
  if (!path.startsWith(directory)) return null;
  if (path.length === directory.length || directory.endsWith('/')) return path.slice(directory.length);
  return path[directory.length] === '/' ? path.slice(directory.length + 1) : null;
}

/** Where a sandbox path lies among the connected folders, or in the scratch folder of a task that has none. */
export function locate(target: string, policy: Policy): Place | null {
  const scratch: Root = { name: '', path: policy.cwd, guestPath: policy.cwd, readOnly: false };
  const absolute = absolutePath(target);
  for (const root of policy.roots.length > 0 ? policy.roots : [scratch]) {
    const path = below(absolutePath(root.guestPath), absolute);
    if (path !== null) return { root, path };
  }
  return null;
}

function spelling(rule: RuleTerms, path: string): string {
  return rule.effect === 'allow' ? path.normalize() : foldPath(path);
}

/** The paths in a root that a rule names, in the rule's spelling. `''` is the whole root. */
function namedIn(root: Root, rule: RuleTerms, policy: Policy): string[] {
  const pattern = rule.pattern === '.' ? '' : spelling(rule, rule.pattern);
  if (!isAbsolute(rule.pattern)) {
    const qualified = policy.roots.length > 1 ? below(spelling(rule, root.name), pattern) : null;
    return qualified === null ? [pattern] : [pattern, qualified];
  }
  return [root.path, root.guestPath].flatMap((path) => {
    const base = spelling(rule, absolutePath(path));
    return below(pattern, base) === null ? (below(base, pattern) ?? []) : '';
  });
}

/** Finds the rules for a path in a root. A link also stands for all that can be reached through it. */
export type PathRules = (path: string, isLink: boolean) => RuleTerms[];

export function pathRulesIn(root: Root, policy: Policy): PathRules {
  const rules = rulesOf(policy, 'path').map((rule) => ({ rule, named: namedIn(root, rule, policy) }));
  return (path, isLink) => {
    if (rules.length === 0) return [];
    const folded = foldPath(path);
    return rules
      .filter(({ rule, named }) => {
        const own = rule.effect === 'allow' ? path.normalize() : folded;
        return named.some((name) => below(name, own) !== null || (isLink && below(own, name) !== null));
      })
      .map(({ rule }) => rule);
  };
}

/** The rules for a path on the sandbox's own disk, which only an absolute pattern can name. */
export function pathRulesOutside(target: string, policy: Policy): RuleTerms[] {
  const path = posix.normalize(target);
  return rulesOf(policy, 'path').filter(
    (rule) => isAbsolute(rule.pattern) && below(spelling(rule, rule.pattern), spelling(rule, path)) !== null,
  );
}
