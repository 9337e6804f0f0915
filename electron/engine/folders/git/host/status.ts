import { join } from 'node:path';
import type { Checkout } from './checkout.ts';
import type { GitConfig } from './config.ts';
import { gitFields } from './run.ts';

/**
 * Maps each path in the folder to its two letters from `git status` in the user's work tree. No filter is run, so a
 * filtered file counts as changed as soon as it has been touched. A folder's path ends in "/".
 */
export async function readStatus(
  { top, prefix }: Pick<Checkout, 'top' | 'prefix'>,
  settings: GitConfig,
  options: readonly string[],
  signal?: AbortSignal,
): Promise<Map<string, string>> {
  const command = ['status', '--porcelain', '-z', '--no-renames', '--ignore-submodules=dirty', ...options, '--', '.'];
  const fields = await gitFields(join(top, prefix), command, { env: settings.withoutFilters, signal });
  // A path that is deleted from the index but still exists is listed twice. The deletion comes first, and wins.
  return new Map(fields.toReversed().map((field) => [field.slice(3 + prefix.length), field.slice(0, 2)]));
}
