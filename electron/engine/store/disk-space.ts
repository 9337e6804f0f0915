const SQLITE_FULL = 13;

/** Whether a write failed for want of space, in a file or in the database. */
export function isDiskFull(error: unknown): boolean {
  const { code, errcode } = (error ?? {}) as { code?: string; errcode?: number };
  return code === 'ENOSPC' || code === 'EDQUOT' || code === 'disk_full' || errcode === SQLITE_FULL;
}
