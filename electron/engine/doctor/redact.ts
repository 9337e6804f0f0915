import { homedir } from 'node:os';
import { tryDecodeUri } from '../base/urls.ts';

const HIDDEN = '[hidden]';
/** A shorter secret is too often an ordinary word. The patterns below still hide it in an address or after its name. */
const MIN_SECRET_LENGTH = 6;
const SECRET_NAME = 'key|token|secret|passw(?:or)?d|passphrase|credential|cookie|auth';

const SECRET_PATTERNS: readonly [RegExp, string][] = [
  [/-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)/gs, HIDDEN],
  // This matches the login in an address up to the last "@", since a password may contain one.
  [/(:\/\/)\S*@/g, `$1${HIDDEN}@`],
  [/(?<![^\s"'=])[^\s"'=:/@]+:(?!\/\/)[^\s@]+@(?=[\w[])/g, `${HIDDEN}@`],
  [/(:\/\/[^\s?#]*[?#])\S+/g, `$1${HIDDEN}`],
  [/\b(Bearer|Basic) +[\w.~+/=-]{8,}/g, `$1 ${HIDDEN}`],
  [new RegExp(`((?:${SECRET_NAME})\\w*(?:=|": ?"))[^\\s"']+`, 'gi'), `$1${HIDDEN}`],
  [new RegExp(`((?:${SECRET_NAME})\\w* ?[:=] ?)(?:"[^"\\n]*"|'[^'\\n]*')`, 'gi'), `$1${HIDDEN}`],
  [/((?:api.?key|token|secret|passw(?:or)?d)(?::| =) )\S+/gi, `$1${HIDDEN}`],
  [
    /\b(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|AIza|AKIA|eyJ|ya29\.|1\/\/0|rt[_.](?=\S*\d))[\w.-]{16,}/g,
    HIDDEN,
  ],
];

/** Returns the values of variables that are named like secrets, and the login of any address in a variable. */
export function findSecrets(variables: Readonly<Record<string, string | undefined>>): string[] {
  return Object.entries(variables).flatMap(([name, value = '']) => {
    const [, login, password] = /^(?:\w+:\/\/)?([^\s:/@]*:(\S*))@/.exec(value) ?? [];
    if (login && password) return [login, password].flatMap((text) => [text, tryDecodeUri(text)]);
    return new RegExp(SECRET_NAME, 'i').test(name) && !value.startsWith('/') ? [value] : [];
  });
}

/**
 * Returns a function that hides these secrets in a text, along with anything that looks like a secret. It also shortens
 * the home folder to "~", because that path holds the account's name.
 */
export function createRedactor(secrets: readonly string[]): (text: string) => string {
  const spellings = secrets
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .flatMap((secret) => [
      secret,
      encodeURIComponent(secret.toWellFormed()),
      JSON.stringify(secret).slice(1, -1),
      Buffer.from(secret).toString('base64').replace(/=+$/, ''),
    ])
    .sort((a, b) => b.length - a.length);
  const home = homedir();
  const literalHome = home.replace(/[^\w/]/g, (character) => `\\${character}`);
  return (text) => {
    const shaped = SECRET_PATTERNS.reduce(
      (rest, [shape, replacement]) => rest.replace(shape, replacement),
      spellings.reduce((rest, secret) => rest.replaceAll(secret, HIDDEN), text),
    );
    return home.length > 1 ? shaped.replace(new RegExp(`(?<![\\w/])${literalHome}(?![\\w-])`, 'g'), '~') : shaped;
  };
}
