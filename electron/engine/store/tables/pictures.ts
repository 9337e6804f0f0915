import type { Database } from '../database.ts';

export interface Picture {
  mediaType: 'image/png' | 'image/jpeg' | 'image/gif' | 'image/webp';
  bytes: Uint8Array;
}

export function addPicture(db: Database, owner: { message: string } | { action: string }, picture: Picture): void {
  const [message, action] = 'message' in owner ? [owner.message, null] : [null, owner.action];
  db.run('INSERT INTO pictures VALUES (?, ?, ?, ?)', message, action, picture.mediaType, picture.bytes);
}

/** By the id of a message or of an action. */
export function listPictures(db: Database, owner: string): Picture[] {
  const sql = 'SELECT media_type AS mediaType, bytes FROM pictures WHERE message = ?1 OR action = ?1 ORDER BY rowid';
  return db.all(sql, owner);
}

/** By the id of a message or of an action. */
export function countPictures(db: Database, owner: string): number {
  const sql = 'SELECT count(*) FROM pictures WHERE message = ?1 OR action = ?1';
  return db.value(sql, owner) ?? 0;
}
