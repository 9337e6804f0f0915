/** Matches a word in one case or capitalised, such as "remote", "NPM" or "Contoso". */
const WORD = /^(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,8})$/;
const UNPRONOUNCEABLE = /[^aeiouy]{6}/i;

function isWord(piece: string): boolean {
  return WORD.test(piece) && !UNPRONOUNCEABLE.test(piece);
}

/** Whether a piece is several capitalised words that each have a vowel, as in "MyCompanyFeed". */
function isCamelCase(piece: string): boolean {
  const words = piece.split(/(?=[A-Z])/);
  return words.length <= 5 && words.every((word) => word.length > 1 && /[aeiouy]/i.test(word) && isWord(word));
}

/**
 * Whether a text looks like a name that a person would choose, made of words and small numbers. Tokens have no common
 * form, so this recognises what is not a token, and callers treat everything else as one.
 */
export function isMadeOfWords(text: string): boolean {
  const pieces = text.split(/[^A-Za-z\d]+/).filter(Boolean);
  const odd = pieces.filter((piece) => {
    const letters = piece.replace(/(?<=[a-z])\d{1,4}$/i, '');
    return !isWord(letters) && !isCamelCase(letters);
  });
  // The allowance fits a version, a date or a project number, but not a real secret.
  return odd.join('').length <= (odd.every((piece) => /^\d+$/.test(piece)) ? 10 : 5);
}
