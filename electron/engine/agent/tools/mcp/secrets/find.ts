import type { ServerDefinition } from '../../../../../protocol/mcp.ts';
import { findToken } from '../../../../folders/secrets/tokens.ts';
import { isMadeOfWords } from '../../../../network/settings/words.ts';

export type StdioDefinition = Extract<ServerDefinition, { type: 'stdio' }>;

/** One environment variable or argument of a command. */
export interface CommandField {
  /** The variable's name, the flag that the argument belongs to, or "argument-N". */
  name: string;
  text: string;
}

export interface FoundSecret {
  /** The name of the field that holds the secret. */
  name: string;
  /** The secret exactly as it is written in that field. */
  text: string;
  /** The URL that the secret is part of, if any. */
  inside?: { address: URL; part: 'user' | 'query' | 'path' };
}

export const URL_PATTERN = /\b[a-z][a-z\d+.-]{0,30}:\/\/[^\s"'<>]+/gi;
const SECRET_WORD =
  /^(key|pass|pwd|pw|pat|auth|authorization|bearer|credentials?|cookies?|sig)$|(token|secret|password|passwd|passphrase|apikey|accesskey|privatekey)$/;
/** A name that ends in one of these words describes a secret but does not hold one, like TOKEN_FILE. */
const ABOUT_A_SECRET =
  /^(file|path|dir|url|uri|host|port|id|ids|name|type|mode|method|header|limit|ttl|expiry|timeout|user|username|email|prefix|scopes?|enabled|provider|sha|commit|version|budget|count|length|size|domain|endpoint|region|tenant|model|realm|audience|issuer|format|algorithm)$/;
const NOT_SECRET = /^(no|disable|skip|use|enable|require|allow|max|public|project|space|sort|partition|primary|cache)$/;
const BOOLEAN_VALUE = /^(true|false|yes|no|on|off|none|null|[01]?)$/i;
const AUTH_SCHEME = /^(?:bearer|basic|token) +/i;
const NAMED_INSIDE =
  /(?:key|token|secret|password|pwd|authorization|cookie)["']?\s?[=:]\s?["']?(?:(?:bearer|basic|token) +)?([^\s"',;&}]+)|\bbearer +([^\s"',;&}]+)|--?[\w-]{0,40}(?:key|token|secret|password) +["']?([^\s"'-][^\s"']*)/gi;
const MIN_TOKEN_LENGTH = 16;

/** Splits a name such as GITLAB_API_URL, --api-key or apiKey into lower-case words. */
export function splitName(name: string): string[] {
  return name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .split(/[^a-z\d]+/)
    .filter(Boolean);
}

export function isSecretName(name: string): boolean {
  const words = splitName(name);
  const isSwitch =
    NOT_SECRET.test(words[0] ?? '') && words.length === 2 && !/token|secret|password/.test(words[1] ?? '');
  const isOtherKey = words.at(-1) === 'key' && NOT_SECRET.test(words.at(-2) ?? '');
  return words.some((word) => SECRET_WORD.test(word)) && !isAboutSecret(name) && !isSwitch && !isOtherKey;
}

function isAboutSecret(name: string): boolean {
  return ABOUT_A_SECRET.test(splitName(name).at(-1) ?? '');
}

function isPath(text: string): boolean {
  return /^(\.{1,2}|~|\$\{workspaceFolder\})(\/|$)/.test(text) || (text.startsWith('/') && isMadeOfWords(text));
}

/** A package name has short lower-case parts, of which at least two are words, as in n8n-mcp-server. */
function isPackageName(text: string): boolean {
  const parts = text.split(/[-/_]/);
  const words = parts.filter((part) => /^[a-z]{3,}$/.test(part) && /[g-z]/.test(part));
  return (
    words.length >= 2 &&
    parts.every((part) => words.includes(part) || /^[a-z\d]{1,4}$/.test(part)) &&
    parts.length - words.length <= 2
  );
}

function looksLikeToken(text: string): boolean {
  const isFile = /\.[a-z]{1,5}$/.test(text) || /^\/(work|home|tmp|usr|opt|var|etc|Users)\//.test(text) || isPath(text);
  return (
    text.length >= MIN_TOKEN_LENGTH &&
    !isPackageName(text) &&
    /^[\w+/=.~:-]+$/.test(text) &&
    !isFile &&
    !isMadeOfWords(text)
  );
}

/** The program's name counts as a field too, since users sometimes write a whole command line there. */
export function listCommandFields({ command, args, env }: StdioDefinition): CommandField[] {
  const ofArguments = args.map((text, index): CommandField => {
    const [, own] = /^(--?[A-Za-z][\w.-]{0,60}|[A-Z][A-Z\d]*_[A-Z\d_]{0,60})=/.exec(text) ?? [];
    const [flag] = (!text.startsWith('-') && /^--?[A-Za-z][\w.-]{0,60}$/.exec(args[index - 1] ?? '')) || [];
    // A short flag, such as npx's -y, says nothing about the word after it.
    return { name: own ?? (flag && flag.length > 2 ? flag : `argument-${index + 1}`), text };
  });
  const ofVariables = Object.entries(env).map(([name, text]) => ({ name, text }));
  return [{ name: 'command', text: command }, ...ofArguments, ...ofVariables];
}

/** Returns a field's text without a leading `name=`. */
export function getFieldValue({ name, text }: CommandField): string {
  return text.startsWith(`${name}=`) ? text.slice(name.length + 1) : text;
}

function findSecretsInUrl(name: string, written: string): FoundSecret[] {
  const address = URL.parse(written);
  // This is not left to the URL parser, since a password may hold any character and a list of hosts is not a valid URL.
  const [, user = '', password] = /^[^/]*\/\/([^:@/]*)(?::([^/]*|[^@]*))?@/.exec(written) ?? [];
  const inUser = password || (user.length >= 8 && !isMadeOfWords(user) ? user : '');
  const inQuery = [...written.matchAll(/[?&;]([^=&;#]+)=([^&;#]+)/g)].flatMap(([, key = '', value = '']) =>
    (isSecretName(key) && !BOOLEAN_VALUE.test(value)) || (!isAboutSecret(key) && looksLikeToken(value)) ? value : [],
  );
  const isWeb = /^https?:$/.test(address?.protocol ?? '') && !/\.(git|tgz|gz|zip|whl)$/.test(address?.pathname ?? '');
  const inPath = isWeb ? (address?.pathname.split('/').filter(looksLikeToken) ?? []) : [];
  const parts = { user: inUser ? [inUser] : [], query: inQuery, path: inPath };
  return (['user', 'query', 'path'] as const).flatMap((part) =>
    parts[part].map((text) => ({ name, text, inside: { address: address ?? new URL('unknown:'), part } })),
  );
}

function findSecretsInField(field: CommandField): FoundSecret[] {
  const { name } = field;
  const value = getFieldValue(field).trim();
  const inAddresses = (value.match(URL_PATTERN) ?? []).flatMap((written) => findSecretsInUrl(name, written));
  const rest = value.replace(URL_PATTERN, '').trim();
  if (BOOLEAN_VALUE.test(rest) || (isPath(rest) && !/\s/.test(rest))) return inAddresses;
  // A small number under a name like MAX_TOKENS is a limit, not a secret.
  if (/tokens?$/i.test(name) && /^\d{1,7}$/.test(rest)) return inAddresses;
  if (isSecretName(name) || /PRIVATE KEY-----/.test(value)) return [{ name, text: value.replace(AUTH_SCHEME, '') }];
  const named = [...rest.matchAll(NAMED_INSIDE)]
    .map(([, ...groups]) => groups.find(Boolean) ?? '')
    .filter((text) => !BOOLEAN_VALUE.test(text) && !isPath(text) && !text.startsWith('$'));
  const loose = isAboutSecret(name) ? [] : rest.split(/[\s"',;]+/).filter(looksLikeToken);
  // In NAME=token, only the token is the secret, so the whole word is not reported again.
  const unnamed = loose.filter((word) => !named.some((text) => word.endsWith(text) && /^[\w-]+[=:]/.test(word)));
  return [...inAddresses, ...[...new Set([...named, ...unnamed])].map((text) => ({ name, text }))];
}

/**
 * Finds secrets by their names and their looks. A doubtful value counts as a secret, which costs the user one question.
 * `known` holds the values given for a config file's variables that are named like secrets.
 */
export function findSecrets(command: StdioDefinition, known: readonly string[] = []): FoundSecret[] {
  return listCommandFields(command).flatMap((field) => {
    const found = findSecretsInField(field);
    const rest = found.reduce((text, secret) => text.replaceAll(secret.text, ''), getFieldValue(field));
    const missed = [
      ...known.filter((text) => text !== '' && rest.includes(text)),
      ...(findToken(rest) ? [getFieldValue(field)] : []),
    ];
    return [...found, ...missed.map((text) => ({ name: field.name, text }))];
  });
}
