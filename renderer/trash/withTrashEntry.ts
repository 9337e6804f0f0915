import type { TrashKind } from '../../electron/protocol/trash.ts';
import { call } from '../engine/connection.ts';

/**
 * Runs `work`, and also returns the id of the trash entry that it created. The id is undefined unless exactly one new
 * entry of that kind appeared.
 */
export async function withTrashEntry<T>(
  task: string,
  kind: TrashKind,
  work: () => Promise<T>,
): Promise<{ result: T; entry: string | undefined }> {
  const known = new Set((await call('trash/list', { task })).map(({ id }) => id));
  const result = await work();
  // The work has succeeded, so a failure to list the trash must not be reported as an error.
  const entries = await call('trash/list', { task }).catch(() => []);
  const added = entries.filter((entry) => entry.kind === kind && !known.has(entry.id));
  return { result, entry: added.length === 1 ? added[0]?.id : undefined };
}
