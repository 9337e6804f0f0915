/** HFS+ skips these characters when it compares names. */
const IGNORABLE = /[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;

function withoutTrailingDots(name: string): string {
  let end = name.length;
  while (name[end - 1] === '.' || name[end - 1] === ' ') end--;
  return name.slice(0, end) || name;
}

/** Folds a path, so that all spellings that some file system treats as the same path become equal. */
export function foldPath(path: string): string {
  const folded = /^[ -~]*$/.test(path)
    ? path.toLowerCase()
    : path.replace(IGNORABLE, '').normalize('NFD').toLowerCase().toUpperCase().toLowerCase().normalize('NFD');
  return /[. ](?:\/|$)/.test(folded) ? folded.split('/').map(withoutTrailingDots).join('/') : folded;
}

/**
 * Splits a path into folded names as Windows would also read it: `\` separates names, and `:` begins a stream's name.
 */
export function toFoldedSegments(path: string): string[] {
  return foldPath(/[\\:]/.test(path) ? path.replaceAll('\\', '/').replace(/:[^/]*/g, '') : path).split('/');
}

export function isInGitDirectory(names: readonly string[]): boolean {
  return names.some((name) => name === '.git' || /^git~\d+$/.test(name));
}
