import { posix } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { hasFullAccess } from '../../../protocol/isolation.ts';
import { quoteExactly } from '../../base/quote.ts';
import type { StoredAction } from '../../gate/actions.ts';
import type { Policy, RuleTerms } from '../../gate/subject.ts';
import { findRestrictingPathRules, locateInRoots } from '../../gate/verdict/paths.ts';
import { computeVerdict } from '../../gate/verdict/verdict.ts';
import { findLookAlike, foldAppearance, rankNearNames } from './similar-names.ts';
import type { ToolContext } from './tool.ts';

const MAX_CORRECTED_NAMES = 16;
const MAX_SUGGESTIONS = 5;

/** A path that does not exist, split at its first missing name. */
interface Gap {
  directory: string;
  name: string;
  rest: string[];
  /** The names that the directory does have. */
  names: string[];
}

async function findGap(path: string, { files }: ToolContext): Promise<Gap | null> {
  const { missing, names } = await files.listNearest(path);
  const parts = path.split('/');
  const [name, ...rest] = missing > 0 && missing < parts.length ? parts.slice(-missing) : [];
  return name === undefined ? null : { directory: parts.slice(0, -missing).join('/') || '/', name, rest, names };
}

/** With full access, any other directory is the user's own, and looking into it needs an approval. */
function mayLookInto(directory: string, policy: Policy): boolean {
  const isOwn = policy.own?.some((folder) => `${directory}/`.startsWith(`${folder}/`));
  return !hasFullAccess(policy.isolation) || locateInRoots(directory, policy) !== null || isOwn === true;
}

/**
 * Replaces each missing name of a resolved path by the one that only looks the same. The gate then judges the result. A
 * path that a rule holds back is never exchanged for one that the rule misses.
 */
export async function correctSpelling(resolved: string, toolContext: ToolContext): Promise<string> {
  const policy = toolContext.policy();
  const findRules = (path: string): RuleTerms[] => findRestrictingPathRules(path, policy);
  let path = resolved;
  for (let round = 0; round < MAX_CORRECTED_NAMES; round++) {
    const rules = findRules(path);
    const gap = rules.some(({ effect }) => effect === 'deny') ? null : await findGap(path, toolContext);
    const name = gap && mayLookInto(gap.directory, policy) && findLookAlike(gap.name, gap.names);
    if (!gap || !name) break;
    const { path: corrected } = await toolContext.files.resolve(posix.join(gap.directory, name, ...gap.rest));
    const kept = findRules(corrected);
    if (!rules.every((rule) => kept.includes(rule)) && !kept.some(({ effect }) => effect === 'deny')) break;
    path = corrected;
  }
  return path;
}

/** Tells the model the true spelling, which its commands will need, if the call's path was corrected. */
export function describeCorrection({ arguments: args, target }: StoredAction): string | null {
  const given = args.path ?? args.url;
  if (target === null || typeof given !== 'string') return null;
  const names = target.split('/');
  const folded = names.map(foldAppearance);
  const isCorrected = given.split('/').some((name) => !names.includes(name) && folded.includes(foldAppearance(name)));
  return isCorrected
    ? `[Your path only looks the same as the real one, which was used: ${quoteExactly(target)}]`
    : null;
}

/** Says that a path does not exist, and names the near ones that the agent could list without asking. */
export async function createNotFoundError(path: string, toolContext: ToolContext): Promise<Failure> {
  const policy = toolContext.policy();
  const gap = await findGap(path, toolContext);
  const near = gap ? rankNearNames(gap.name, gap.names).map((name) => posix.join(gap.directory, name)) : [];
  const mayList = (target: string): boolean =>
    computeVerdict({ class: 'read', tool: 'list_files', target }, policy).effect === 'allow';
  const suggestions = [...new Set([...near, ...toolContext.findPathsNamed(posix.basename(path))])]
    .filter((target) => target !== path && mayList(target))
    .slice(0, MAX_SUGGESTIONS)
    .map(quoteExactly);
  const advice = suggestions.length > 0 ? ` Similar paths: ${suggestions.join(', ')}.` : '';
  return new Failure('file_refused', `${path} does not exist in the sandbox.${advice}`);
}
