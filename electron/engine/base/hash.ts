import { createHash } from 'node:crypto';

/** The SHA-256 digest, in hexadecimal. */
export function sha256(data: string | Uint8Array): string {
  return createHash('sha256').update(data).digest('hex');
}
