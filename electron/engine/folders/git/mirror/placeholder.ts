import { Failure } from '../../../../protocol/failure.ts';
import { sha256 } from '../../../base/hash.ts';
import type { Copy } from '../../copy.ts';
import { asFile, type Version } from '../../state/version.ts';

// Git in the sandbox writes a placeholder into a file whenever it checks out a withheld version. That text must not
// reach the real folder or a branch as if it were the task's work.

/** The text that stands in for a file version that is withheld from the copy's history. */
export const PLACEHOLDER = 'This file is withheld from the sandbox.\n';
const PLACEHOLDER_HASH = sha256(PLACEHOLDER);
const MAX_REMEMBERED_HASHES = 500;

export function isPlaceholder(version: Version): boolean {
  return asFile(version)?.hash === PLACEHOLDER_HASH;
}

/** Whether a collected version is the placeholder, or contains it. */
export function containsPlaceholder({ facts }: Copy, version: Version): boolean {
  return isPlaceholder(version) || (facts.withNotice?.includes(asFile(version)?.hash ?? '') ?? false);
}

/**
 * Recognises an LFS pointer or a git-crypt file. Git in the sandbox runs no filter, so it checks those out unconverted.
 */
export function beginsAsStoredForm(start: Buffer): boolean {
  const text = start.toString('latin1', 0, 50);
  return ['version https://git-lfs.github.com/spec/', '\0GITCRYPT\0'].some((mark) => text.startsWith(mark));
}

export function rememberHash(copy: Copy, list: 'withNotice' | 'storedForms', hash: string): void {
  const hashes = new Set(copy.facts[list]).add(hash);
  copy.updateFacts({ [list]: [...hashes].slice(-MAX_REMEMBERED_HASHES) });
}

export function placeholderFailure(path: string): Failure {
  return new Failure(
    'git_failed',
    `The task's version of "${path}" was made from the notice that stands in for a withheld file, so a branch would lose your lines. ` +
      'Let the file in and have the work done again, or apply the other changes.',
  );
}
