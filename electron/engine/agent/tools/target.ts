import { Failure } from '../../../protocol/failure.ts';
import { computeVerdict } from '../../gate/verdict/verdict.ts';
import { correctSpelling, createNotFoundError } from './missing-path.ts';
import { type CallFacts, Line, type ToolContext, type ToolRun } from './tool.ts';

export const Path = Line.max(4096).describe('Relative to the first folder, or absolute in the sandbox.');

function resolveAsSpelled(path: string, { files, cwd }: ToolContext): Promise<{ path: string; exists: boolean }> {
  return files.resolve(path.startsWith('/') ? path : `${cwd}/${path}`);
}

function createMovedError(path: string): Failure {
  return new Failure('file_refused', `${path} leads to another place than when the call was checked. Make it again.`);
}

/**
 * The sandbox resolves the path, since what ".." means depends on the links before it. A path that does not exist is
 * taken to mean one that only looks the same.
 */
export async function resolveTarget(path: string, toolContext: ToolContext): Promise<string> {
  const resolved = await resolveAsSpelled(path, toolContext);
  return resolved.exists ? resolved.path : correctSpelling(resolved.path, toolContext);
}

export async function inspectRead(
  tool: string,
  path: string,
  openToolContext: () => Promise<ToolContext>,
): Promise<CallFacts> {
  return { subject: { class: 'read', tool, target: await resolveTarget(path, await openToolContext()) } };
}

/** Returns the path that the gate judged. A tool acts on this path, and never on its argument. */
export function getApprovedPath({ action }: ToolRun): string {
  if (action.target === null) throw new Error('A file tool ran without a target.');
  return action.target;
}

/** Use this before passing the path to a program, which would follow a link that has appeared since the verdict. */
export async function recheckApprovedPath(run: ToolRun): Promise<string> {
  const path = getApprovedPath(run);
  const now = await run.toolContext.files.resolve(path);
  if (now.path !== path) throw createMovedError(path);
  if (!now.exists) throw await createNotFoundError(path, run.toolContext);
  return path;
}

/**
 * Refuses a call whose path no longer stands for the one that the gate judged. A look-alike may have been chosen, and an
 * earlier call or the user may since have made the very file that the call names.
 */
export async function recheckGivenPath(run: ToolRun): Promise<void> {
  const { action, toolContext } = run;
  const given = action.arguments.path;
  if (typeof given !== 'string' || action.target === null) return;
  const { path } = await resolveAsSpelled(given, toolContext);
  if (path !== action.target && (await resolveTarget(given, toolContext)) !== action.target)
    throw createMovedError(given);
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
