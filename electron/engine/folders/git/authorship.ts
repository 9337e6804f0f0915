import { join, relative, sep } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import type { Copy } from '../copy.ts';
import type { Version } from '../version.ts';
import type { Checkout } from './checkout.ts';
import { git } from './host.ts';
import { lastChangeOf } from './objects.ts';
import type { Settings } from './settings.ts';

// An applied change is in the real folder, where git would obey it. Until the user commits it, it is still an agent's word.

/** What any task of this folder has put there, at ?2 or below it. */
const WRITTEN = `SELECT work.path, before, created_at AS at FROM copies JOIN (
    SELECT owner, path, before, created_at FROM earlier_work WHERE kind != 'returned'
    UNION ALL SELECT owner, path, before, created_at FROM steps JOIN writes ON writes.id = write
      WHERE done AND NOT undone AND undoes IS NULL
  ) AS work ON owner = copies.id
  WHERE copies.path = ?1 AND lower(substr(work.path || '/', 1, length(?2) + 1)) = lower(?2 || '/') ORDER BY at`;

/**
 * The first file at or below a real path that an agent has written and the user has not committed, with the version that
 * the user had before.
 */
export async function uncommittedByAgent(
  { folder, stores }: Copy,
  checkout: Checkout,
  settings: Settings,
  place: string,
): Promise<{ path: string; before: Version } | null> {
  const from = (top: string, real: string): string => relative(top, real).replaceAll(sep, '/');
  const rows = stores.db.all<{ path: string; before: Version; at: number }>(
    WRITTEN,
    folder.path,
    from(folder.path, place),
  );
  for (const { path, before, at } of rows) {
    const inRepository = from(checkout.top, join(folder.path, path));
    if (inRepository.startsWith('../')) return { path, before };
    const status = ['--literal-pathspecs', 'status', '--porcelain', '--ignored', '-uall', '--', inRepository];
    const isEdited = (await git(checkout.top, status, { env: settings.withoutFilters })) !== '';
    if (isEdited && at >= (await lastChangeOf(checkout.top, checkout.commit, inRepository))) return { path, before };
  }
  return null;
}

/** Throws if an agent has written one of these files, each of which is a program that git may run or can name one. */
export async function checkUsersOwn(
  copy: Copy,
  checkout: Checkout,
  settings: Settings,
  places: readonly string[],
): Promise<void> {
  for (const place of new Set(places)) {
    const written = await uncommittedByAgent(copy, checkout, settings, place);
    if (!written) continue;
    throw new Failure(
      'git_failed',
      `A task has changed "${written.path}", which decides what git runs on this computer. Look at that change, then commit it or undo it.`,
    );
  }
}
