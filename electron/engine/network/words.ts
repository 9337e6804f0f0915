/** A word in one case, or capitalised, as in "remote", "NPM" or "Contoso". */
const WORD = /^(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,8})$/;
const UNSPEAKABLE = /[^aeiouy]{6}/i;

function isWord(piece: string): boolean {
  return WORD.test(piece) && !UNSPEAKABLE.test(piece);
}

/** Several capitalised words in a row, as in "MyCompanyFeed", each with a vowel. */
function isCamelCase(piece: string): boolean {
  const words = piece.split(/(?=[A-Z])/);
  return words.length <= 5 && words.every((word) => word.length > 1 && /[aeiouy]/i.test(word) && isWord(word));
}

/**
 * Whether a text is a name that a person would choose: words and small numbers. Tokens have no form in common, so this
 * recognises what is none, and all else is treated as one.
 */
export function isMadeOfWords(text: string): boolean {
  const pieces = text.split(/[^A-Za-z\d]+/).filter(Boolean);
  const odd = pieces.filter((piece) => {
    const letters = piece.replace(/(?<=[a-z])\d{1,4}$/i, '');
    return !isWord(letters) && !isCamelCase(letters);
  });
  // Room for a version, a date or the number of a project, and not for a secret that is worth the name.
  return odd.join('').length <= (odd.every((piece) => /^\d+$/.test(piece)) ? 10 : 5);
}
