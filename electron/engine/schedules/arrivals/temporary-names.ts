import { nameOf } from '../../folders/state/paths.ts';

// The lock files of office programs and the writer's own files are not listed here, since they are withheld anyway.

/** Browsers and transfer programs give a file one of these endings until it is whole. */
const UNFINISHED_ENDING = /\.(crdownload|part|partial|download|opdownload|filepart|!qb|aria2)$/i;

const SCRATCH_NAMES = [
  // Office programs, editors and sync programs save through these.
  /\.(tmp|temp|crswap)$|~$|^\..*\.sw[a-p]$/is,
  /^\.(com\.google\.Chrome\.|org\.chromium\.Chromium\.|goutputstream-)/,
  // File managers keep their own data in these.
  /^\._|^(Thumbs\.db|desktop\.ini)$/i,
];

/** Whether a path is some program's working file, which is neither an arrival nor news. */
export function isTemporaryPath(path: string): boolean {
  const name = nameOf(path);
  // Safari's unfinished download is a folder.
  return UNFINISHED_ENDING.test(name) || path.includes('.download/') || SCRATCH_NAMES.some((each) => each.test(name));
}

export function listUnfinishedNames(names: readonly string[]): string[] {
  return names.filter((name) => UNFINISHED_ENDING.test(name));
}

/**
 * Whether a file only holds the place of a download beside it. Firefox keeps an empty `a.pdf` while it fills `a.pdf.part`,
 * or a name such as `a.Xy12abCd.pdf.part`.
 */
export function isPlaceholder(name: string, size: number, unfinished: readonly string[]): boolean {
  const [stem] = name.split('.');
  return unfinished.some((other) =>
    size === 0 ? other.startsWith(`${stem}.`) : other.toLowerCase() === `${name.toLowerCase()}.aria2`,
  );
}
