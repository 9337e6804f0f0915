import { LIMITS } from '../../../protocol/limits.ts';
import { isFailure } from '../../base/errors.ts';
import { hideTokensIf } from '../../base/hide-tokens.ts';
import { computeHunks, formatHunks } from '../../folders/changes/text.ts';
import type { CallFacts, ToolContext } from '../tools/tool.ts';
import type { Effect } from './describe-call.ts';
import type { Diff } from './messages.ts';

/**
 * Agents give either the whole file or only the part that changes. With `current`, the file as it is now, the lines get
 * their real numbers, and a write shows what it would replace.
 */
export function previewDiff({ oldText, newText, _meta }: Diff, current: string | null): string | null {
  const old = oldText ?? '';
  const isPlaced = current !== null && old !== '' && current.includes(old);
  const method = _meta?.kind === 'replace_all' ? 'replaceAll' : 'replace';
  const [before, after] = isPlaced ? [current, current[method](old, () => newText)] : [old || (current ?? ''), newText];
  if (Math.max(before.length, after.length) > LIMITS.diffFile) return null;
  return formatHunks(computeHunks(Buffer.from(before), Buffer.from(after)));
}

/** Gathers what the gate needs to judge an effect. Throws `file_refused` for a path that cannot be resolved. */
export async function inspectEffect(effect: Effect, { files, cwd, checkForSignIn }: ToolContext): Promise<CallFacts> {
  const { tool } = effect;
  if (effect.class === 'command') return { subject: { class: 'command', tool, command: effect.command } };
  if (effect.class === 'other') return { subject: { class: 'other', tool, isUnclear: effect.isUnclear } };
  const { path: target } = await files.resolve(effect.path.startsWith('/') ? effect.path : `${cwd}/${effect.path}`);
  const subject = { class: effect.class, tool, target };
  if (effect.class === 'read' || !effect.diff) return { subject };
  const current = await files.read(target, LIMITS.diffFile).catch((error: unknown) => {
    if (isFailure(error, 'file_refused')) return null;
    throw error;
  });
  return {
    subject,
    preview: previewDiff(effect.diff, current && (await hideTokensIf(String(current), checkForSignIn))),
  };
}
