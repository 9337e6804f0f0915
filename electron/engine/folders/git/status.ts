import { join } from 'node:path';
import type { Checkout } from './checkout.ts';
import { gitFields } from './host.ts';
import type { Settings } from './settings.ts';

/**
 * By path in the folder: the two letters of `git status` in the user's work tree. It runs no filter, so a file that has one
 * counts as changed as soon as it has been touched. A folder's path ends in "/".
 */
export async function readStatus(
  { top, prefix }: Pick<Checkout, 'top' | 'prefix'>,
  settings: Settings,
  options: readonly string[],
  signal?: AbortSignal,
): Promise<Map<string, string>> {
  const command = ['status', '--porcelain', '-z', '--no-renames', '--ignore-submodules=dirty', ...options, '--', '.'];
  const fields = await gitFields(join(top, prefix), command, { env: settings.withoutFilters, signal });
  // A path that is both deleted from the index and still there is listed twice, the deletion first.
  return new Map(fields.toReversed().map((field) => [field.slice(3 + prefix.length), field.slice(0, 2)]));
}
