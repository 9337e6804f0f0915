import { Failure } from '../../../protocol/failure.ts';
import { computeVerdict } from '../../gate/verdict/verdict.ts';
import { correctSpelling, createNotFoundError } from './missing-path.ts';
import { type CallFacts, Line, type ToolContext, type ToolRun } from './tool.ts';

export const Path = Line.max(4096).describe('Relative to the first folder, or absolute in the sandbox.');

/**
 * The sandbox resolves the path, since what ".." means depends on the links before it. A path that does not exist is
 * taken to mean one that only looks the same.
 */
export async function resolveTarget(path: string, toolContext: ToolContext): Promise<string> {
  const resolved = await toolContext.files.resolve(path.startsWith('/') ? path : `${toolContext.cwd}/${path}`);
  return resolved.exists ? resolved.path : correctSpelling(resolved.path, toolContext);
}

export async function inspectRead(
  tool: string,
  path: string,
  openToolContext: () => Promise<ToolContext>,
): Promise<CallFacts> {
  return { subject: { class: 'read', tool, target: await resolveTarget(path, await openToolContext()) } };
}

/** Returns the path that the gate judged. A tool acts on this path, and never resolves its argument a second time. */
export function getApprovedPath({ action }: ToolRun): string {
  if (action.target === null) throw new Error('A file tool ran without a target.');
  return action.target;
}

/** Use this before passing the path to a program, which would follow a link that has appeared since the verdict. */
export async function recheckApprovedPath(run: ToolRun): Promise<string> {
  const path = getApprovedPath(run);
  const now = await run.toolContext.files.resolve(path);
  if (now.path !== path)
    throw new Failure('file_refused', `${path} leads to another place than when the call was checked. Make it again.`);
  if (!now.exists) throw await createNotFoundError(path, run.toolContext);
  return path;
}

/**
 * Returns a test of whether the call may read a path. The verdict on a folder does not cover a path with its own rule.
 */
export function createReadFilter({ action, policy }: ToolRun): (path: string) => boolean {
  const inForce = policy();
  if (!inForce.rules.some(({ kind, effect }) => kind === 'path' && effect !== 'allow')) return () => true;
  return (target) => {
    const { effect, rules } = computeVerdict({ class: 'read', tool: action.tool, target }, inForce);
    return effect === 'allow' || (effect === 'ask' && rules.every((rule) => action.verdict.rules.includes(rule)));
  };
}
