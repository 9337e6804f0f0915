import { posix } from 'node:path';
import type { Policy, PolicyRoot, RuleTerms } from '../subject.ts';
import { foldPath } from './path-folding.ts';
import { getRulesOfKind, isAbsolutePattern, normalizePath } from './pattern.ts';

/** A path, split into the connected folder that holds it and the path relative to that folder. */
export interface RootedPath {
  root: PolicyRoot;
  /** The empty string means the folder itself. */
  path: string;
}

/** Returns `path` relative to `directory`, comparing whole names, or null if the path is outside the directory. */
function relativeTo(directory: string, path: string): string | null {
  if (directory === '') return path;
  if (!path.startsWith(directory)) return null;
  if (path.length === directory.length || directory.endsWith('/')) return path.slice(directory.length);
  return path[directory.length] === '/' ? path.slice(directory.length + 1) : null;
}

/** Finds a sandbox path in the connected folders, or in the scratch folder of a task that has none. */
export function locateInRoots(target: string, policy: Policy): RootedPath | null {
  const scratch: PolicyRoot = { name: '', path: policy.cwd, guestPath: policy.cwd, readOnly: false };
  const absolute = normalizePath(target);
  for (const root of policy.roots.length > 0 ? policy.roots : [scratch]) {
    const path = relativeTo(normalizePath(root.guestPath), absolute);
    if (path !== null) return { root, path };
  }
  return null;
}

/** Allow rules must match exactly, while deny and ask rules match every spelling that a file system might accept. */
function normalizeForRule(rule: RuleTerms, path: string): string {
  return rule.effect === 'allow' ? path.normalize() : foldPath(path);
}

/** Returns the paths in a root that a rule names, normalised for that rule. `''` is the whole root. */
function listPathsNamedBy(root: PolicyRoot, rule: RuleTerms, policy: Policy): string[] {
  const pattern = rule.pattern === '.' ? '' : normalizeForRule(rule, rule.pattern);
  if (!isAbsolutePattern(rule.pattern)) {
    const qualified = policy.roots.length > 1 ? relativeTo(normalizeForRule(rule, root.name), pattern) : null;
    return qualified === null ? [pattern] : [pattern, qualified];
  }
  return [root.path, root.guestPath].flatMap((path) => {
    const base = normalizeForRule(rule, normalizePath(path));
    return relativeTo(pattern, base) === null ? (relativeTo(base, pattern) ?? []) : '';
  });
}

/** Finds the rules that match a path in a root. A link also matches the rules for paths below it. */
export type PathRuleMatcher = (path: string, isLink: boolean) => RuleTerms[];

export function createPathRuleMatcher(root: PolicyRoot, policy: Policy): PathRuleMatcher {
  const rules = getRulesOfKind(policy, 'path').map((rule) => ({ rule, named: listPathsNamedBy(root, rule, policy) }));
  return (path, isLink) => {
    if (rules.length === 0) return [];
    const folded = foldPath(path);
    return rules
      .filter(({ rule, named }) => {
        const own = rule.effect === 'allow' ? path.normalize() : folded;
        return named.some((name) => relativeTo(name, own) !== null || (isLink && relativeTo(own, name) !== null));
      })
      .map(({ rule }) => rule);
  };
}

/** Finds the rules for a path outside the copies, which only an absolute pattern can name. */
export function findPathRulesOutsideRoots(target: string, policy: Policy): RuleTerms[] {
  const path = posix.normalize(target);
  return getRulesOfKind(policy, 'path').filter(
    (rule) =>
      isAbsolutePattern(rule.pattern) &&
      relativeTo(normalizeForRule(rule, rule.pattern), normalizeForRule(rule, path)) !== null,
  );
}

/** Finds the deny and ask rules that name a path of the sandbox. */
export function findRestrictingPathRules(target: string, policy: Policy): RuleTerms[] {
  const place = locateInRoots(target, policy);
  const rules = place
    ? createPathRuleMatcher(place.root, policy)(place.path, false)
    : findPathRulesOutsideRoots(target, policy);
  return rules.filter(({ effect }) => effect !== 'allow');
}
