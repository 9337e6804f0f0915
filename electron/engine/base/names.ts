/** Returns the first of `stem`, `stem-2`, `stem-3` and so on that is not taken. The extension follows the number. */
export function findFreeName(stem: string, isTaken: (name: string) => unknown, extension = ''): string {
  let name = stem + extension;
  for (let number = 2; isTaken(name); number++) name = `${stem}-${number}${extension}`;
  return name;
}

/** Joins the first few names for a sentence, and counts the rest: "a, b and 3 more". */
export function joinFirstFew(names: readonly string[], most: number): string {
  return names.slice(0, most).join(', ') + (names.length > most ? ` and ${names.length - most} more` : '');
}
