// An agent may print the token of its sign-in, which must not be stored with the chat. The engine never learns the
// token, so it goes by how tokens begin. It keeps their first few characters, and so need not hold streamed text back.

const HIDDEN = '[hidden]';
const BEGINNINGS = [
  // Claude's tokens, Google's two kinds, and the claims of a JSON web token, such as OpenAI's.
  /sk-ant-o[ar]t\d\d-|ya29\.|1\/\/0|\.eyJ/,
  // A token of any other form is known by its key in a sign-in's file. The quotes may be escaped.
  /(?:access|refresh)(?:_?[tT]oken)?\\{0,7}": ?\\{0,7}"(?=[\w-]{0,7}[\d.A-Z])/,
];
const VISIBLE = `(?:${BEGINNINGS.map(({ source }) => source).join('|')})[\\w.-]{12}`;
const TOKEN = new RegExp(`(${VISIBLE})[\\w.-]+`, 'g');
const ENDS_IN_TOKEN = new RegExp(`${VISIBLE}\\[hidden]$`);
/** This is longer than the part of any token that stays visible. */
const CONTEXT_LENGTH = 80;

/** The text may be JSON, which stays valid. */
export function hideTokens(text: string): string {
  return text.replace(TOKEN, `$1${HIDDEN}`);
}

/** Without a sign-in, what looks like a token is ordinary text. `hasSignIn` is asked only if the answer matters. */
export async function hideTokensIf(text: string, hasSignIn: () => Promise<boolean>): Promise<string> {
  const hidden = hideTokens(text);
  return hidden !== text && (await hasSignIn()) ? hidden : text;
}

/** Hides tokens in a text that arrives in pieces. */
export class TokenHider {
  #shown = '';

  push(piece: string): string {
    const before = this.#shown;
    const all = hideTokens(before + (ENDS_IN_TOKEN.test(before) ? piece.replace(/^[\w.-]+/, '') : piece));
    this.#shown = all.slice(-CONTEXT_LENGTH);
    return all.slice(before.length);
  }
}
