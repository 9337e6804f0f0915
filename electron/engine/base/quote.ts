/** Quotes untrusted text for a model as a JSON string, in which invisible characters and unusual spaces are escapes. */
export function quoteExactly(text: string): string {
  return JSON.stringify(text).replace(/(?! )[\p{C}\p{Z}]/gu, (character) =>
    character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );
}
