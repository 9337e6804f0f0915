import { posix } from 'node:path';
import type { Policy, Root, RuleTerms } from '../subject.ts';
import { foldPath } from './names.ts';
import { absolutePath, isAbsolute, rulesOf } from './pattern.ts';

/** A path, split into the connected folder that holds it and the path relative to that folder. */
export interface Place {
  root: Root;
  /** The empty string means the folder itself. */
  path: string;
}

/** Returns `path` relative to `directory`, comparing whole names, or null if the path is outside the directory. */
function below(directory: string, path: string): string | null {
  if (directory === '') return path;
  if (!path.startsWith(directory)) return null;
  if (path.length === directory.length || directory.endsWith('/')) return path.slice(directory.length);
  return path[directory.length] === '/' ? path.slice(directory.length + 1) : null;
}

/** Finds a sandbox path in the connected folders, or in the scratch folder of a task that has none. */
export function locate(target: string, policy: Policy): Place | null {
  const scratch: Root = { name: '', path: policy.cwd, guestPath: policy.cwd, readOnly: false };
  const absolute = absolutePath(target);
  for (const root of policy.roots.length > 0 ? policy.roots : [scratch]) {
    const path = below(absolutePath(root.guestPath), absolute);
    if (path !== null) return { root, path };
  }
  return null;
}

/** Allow rules must match exactly, while deny and ask rules match every spelling that a file system might accept. */
function spelling(rule: RuleTerms, path: string): string {
  return rule.effect === 'allow' ? path.normalize() : foldPath(path);
}

/** Returns the paths in a root that a rule names, normalised for that rule. `''` is the whole root. */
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

/** Finds the rules that match a path in a root. A link also matches the rules for paths below it. */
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

/** Finds the rules for a path outside the copies, which only an absolute pattern can name. */
export function pathRulesOutside(target: string, policy: Policy): RuleTerms[] {
  const path = posix.normalize(target);
  return rulesOf(policy, 'path').filter(
    (rule) => isAbsolute(rule.pattern) && below(spelling(rule, rule.pattern), spelling(rule, path)) !== null,
  );
}
