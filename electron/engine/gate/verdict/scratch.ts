import { hasFullAccess } from '../../../protocol/isolation.ts';
import type { Policy, RuleTerms } from '../subject.ts';
import { findToolRules, normalizePath } from './pattern.ts';
import type { VerdictFindings } from './precedence.ts';

const OUTSIDE_REASON = 'A file there can change what later commands do, so writing it counts as one.';

/** Says where the file tools may write besides the copies. */
export function describeScratchFolder({ temporary }: Policy): string {
  return `Scratch files can go in ${JSON.stringify(temporary ?? '/tmp')}.`;
}

/**
 * Judges an edit outside the copies, given the rules that match it. Returns null unless the path is in one of the
 * sandbox's own folders.
 */
export function collectScratchFindings(
  target: string,
  rules: readonly RuleTerms[],
  policy: Policy,
): VerdictFindings | null {
  const isIn = (folder?: string): boolean => folder !== undefined && normalizePath(target).startsWith(`${folder}/`);
  if (isIn(policy.temporary)) return { class: 'edit', rules };
  if (hasFullAccess(policy.isolation) || !policy.own?.some(isIn)) return null;
  // A rule that allows edits must not open ~/.gitconfig or ~/.local/bin, and one that holds commands back holds here too.
  const restricting = [...rules, ...findToolRules('bash', policy)].filter(({ effect }) => effect !== 'allow');
  return { class: 'command', rules: restricting, miss: OUTSIDE_REASON };
}
