import type { Isolation } from '../../../protocol/task.ts';
import type { Database } from '../../store/database.ts';

/**
 * Returns how many bytes of a folder are already stored on the host, in a form that a new copy under this isolation
 * shares. That copy needs no room for them, on the host's disk or on the sandbox's.
 */
export function getStoredBytes(_db: Database, _root: string, _isolation: Isolation): number {
  return 0;
}
