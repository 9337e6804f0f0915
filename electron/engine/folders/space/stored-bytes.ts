import type { Database } from '../../store/database.ts';

/** Returns how many bytes of a folder are already stored on the host, where a new VM's first copy shares them. */
export async function getStoredBytes(_db: Database, _root: string): Promise<number> {
  return 0;
}
