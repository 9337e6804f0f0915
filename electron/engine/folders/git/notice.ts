import { sha256 } from '../../store/blobs.ts';
import type { Copy } from '../copy.ts';
import { asFile, type Version } from '../version.ts';

// Git in the sandbox writes the notice into a file whenever it checks out a withheld version. That must not reach the
// real folder or a branch as if it were the task's work.

/** What stands in for a version of a file that stays out of the copy's history. */
export const NOTICE = 'This file is withheld from the sandbox.\n';
const NOTICE_HASH = sha256(NOTICE);
const MOST_REMEMBERED = 500;

export function isNotice(version: Version): boolean {
  return asFile(version)?.hash === NOTICE_HASH;
}

/** Whether a collected version is the notice, or has it among its lines. */
export function holdsNotice({ facts }: Copy, version: Version): boolean {
  return isNotice(version) || (facts.withNotice?.includes(asFile(version)?.hash ?? '') ?? false);
}

export function rememberNotice(copy: Copy, hash: string): void {
  const hashes = new Set(copy.facts.withNotice).add(hash);
  copy.remember({ withNotice: [...hashes].slice(-MOST_REMEMBERED) });
}
