import type { TrashKind } from '../../electron/protocol/trash.ts';
import { call } from '../engine/connection.ts';

/** Does `work`, and gives the id of the entry that it put in the trash, unless that cannot be told from another's. */
export async function withTrashEntry<T>(
  task: string,
  kind: TrashKind,
  work: () => Promise<T>,
): Promise<{ result: T; entry: string | undefined }> {
  const known = new Set((await call('trash/list', { task })).map(({ id }) => id));
  const result = await work();
  // The work is done, and must not be reported as failed.
  const entries = await call('trash/list', { task }).catch(() => []);
  const added = entries.filter((entry) => entry.kind === kind && !known.has(entry.id));
  return { result, entry: added.length === 1 ? added[0]?.id : undefined };
}
