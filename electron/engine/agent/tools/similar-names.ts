import { distance } from 'fastest-levenshtein';

const MAX_COMPARED_LENGTH = 255;

/** Folds the differences that a reader cannot see, or that a model does not reproduce. Case is kept. */
export function foldAppearance(name: string): string {
  return name
    .replace(/[‘’‚‛ʼ′´]/g, "'")
    .replace(/[“”„‟″]/g, '"')
    .replace(/[\u2010-\u2015\u2212]/g, '-')
    .replace(/\p{Zs}/gu, ' ')
    .replace(/\p{Default_Ignorable_Code_Point}/gu, '')
    .replaceAll('…', '...')
    .replace(/[\uff01-\uff5e]/g, (wide) => wide.normalize('NFKC'))
    .normalize('NFC');
}

/** Returns the one name that looks the same as `wanted`. With several, the choice is the caller's, so it returns null. */
export function findLookAlike(wanted: string, names: readonly string[]): string | null {
  const folded = foldAppearance(wanted);
  const [first, second] = names.filter((name) => foldAppearance(name) === folded);
  return second === undefined ? (first ?? null) : null;
}

/** Returns the names that may have been meant, the nearest first: small slips, another case or another ending. */
export function rankNearNames(wanted: string, names: readonly string[]): string[] {
  const fold = (name: string): string => foldAppearance(name.slice(0, MAX_COMPARED_LENGTH)).toLowerCase();
  const stemOf = (name: string): string => name.replace(/(?<=.)\.[^.]*$/, '');
  const folded = fold(wanted);
  const most = Math.max(1, Math.floor(stemOf(folded).length / 3));
  return names
    .map((name) => ({ name, other: fold(name) }))
    .map(({ name, other }) => ({ name, steps: distance(folded, other), hasSameStem: stemOf(other) === stemOf(folded) }))
    .filter(({ steps, hasSameStem }) => steps <= most || hasSameStem)
    .sort((a, b) => a.steps - b.steps || (a.name < b.name ? -1 : 1))
    .map(({ name }) => name);
}
