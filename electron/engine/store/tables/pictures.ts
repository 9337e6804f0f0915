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

export interface PictureOutline {
  mediaType: Picture['mediaType'];
  size: number;
}

/** Describes the pictures that `listPictures` returns, without reading their bytes. */
export function outlinePictures(db: Database, owner: string): PictureOutline[] {
  const sql = `SELECT media_type AS mediaType, length(bytes) AS size FROM pictures
    WHERE message = ?1 OR action = ?1 ORDER BY rowid`;
  return db.all(sql, owner);
}
