import type { ServerDefinition } from '../../../../protocol/mcp.ts';
import { findToken } from '../../../folders/secrets/tokens.ts';
import { isMadeOfWords } from '../../../network/words.ts';

export type Command = Extract<ServerDefinition, { type: 'stdio' }>;

/** A variable or an argument. */
export interface Slot {
  /** The variable, the flag that the argument belongs to, or "argument-N". */
  name: string;
  text: string;
}

export interface FoundSecret {
  /** Of its slot. */
  name: string;
  /** As it is written there. */
  text: string;
  /** The address that it is part of. */
  inside?: { address: URL; part: 'user' | 'query' | 'path' };
}

export const ADDRESS = /\b[a-z][a-z\d+.-]{0,30}:\/\/[^\s"'<>]+/gi;
const SECRET_WORD =
  /^(key|pass|pwd|pw|pat|auth|authorization|bearer|credentials?|cookies?|sig)$|(token|secret|password|passwd|passphrase|apikey|accesskey|privatekey)$/;
/** A name that ends in one of these tells about a secret, and holds none. */
const ABOUT_A_SECRET =
  /^(file|path|dir|url|uri|host|port|id|ids|name|type|mode|method|header|limit|ttl|expiry|timeout|user|username|email|prefix|scopes?|enabled|provider|sha|commit|version|budget|count|length|size|domain|endpoint|region|tenant|model|realm|audience|issuer|format|algorithm)$/;
const NOT_SECRET = /^(no|disable|skip|use|enable|require|allow|max|public|project|space|sort|partition|primary|cache)$/;
const SWITCH = /^(true|false|yes|no|on|off|none|null|[01]?)$/i;
const SCHEME = /^(?:bearer|basic|token) +/i;
const NAMED_INSIDE =
  /(?:key|token|secret|password|pwd|authorization|cookie)["']?\s?[=:]\s?["']?(?:(?:bearer|basic|token) +)?([^\s"',;&}]+)|\bbearer +([^\s"',;&}]+)|--?[\w-]{0,40}(?:key|token|secret|password) +["']?([^\s"'-][^\s"']*)/gi;
const SHORTEST_TOKEN = 16;

/** The small-letter words of a name such as GITLAB_API_URL, --api-key or apiKey. */
export function wordsIn(name: string): string[] {
  return name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .split(/[^a-z\d]+/)
    .filter(Boolean);
}

export function namesSecret(name: string): boolean {
  const words = wordsIn(name);
  const isSwitch =
    NOT_SECRET.test(words[0] ?? '') && words.length === 2 && !/token|secret|password/.test(words[1] ?? '');
  const isOtherKey = words.at(-1) === 'key' && NOT_SECRET.test(words.at(-2) ?? '');
  return words.some((word) => SECRET_WORD.test(word)) && !isAboutSecret(name) && !isSwitch && !isOtherKey;
}

function isAboutSecret(name: string): boolean {
  return ABOUT_A_SECRET.test(wordsIn(name).at(-1) ?? '');
}

function isPath(text: string): boolean {
  return /^(\.{1,2}|~|\$\{workspaceFolder\})(\/|$)/.test(text) || (text.startsWith('/') && isMadeOfWords(text));
}

/** Short parts in small letters, of which at least two are words, as in n8n-mcp-server. */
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
    text.length >= SHORTEST_TOKEN &&
    !isPackageName(text) &&
    /^[\w+/=.~:-]+$/.test(text) &&
    !isFile &&
    !isMadeOfWords(text)
  );
}

/** The command's own word is one too, since a whole line is sometimes written there. */
export function slotsOf({ command, args, env }: Command): Slot[] {
  const ofArguments = args.map((text, index): Slot => {
    const [, own] = /^(--?[A-Za-z][\w.-]{0,60}|[A-Z][A-Z\d]*_[A-Z\d_]{0,60})=/.exec(text) ?? [];
    const [flag] = (!text.startsWith('-') && /^--?[A-Za-z][\w.-]{0,60}$/.exec(args[index - 1] ?? '')) || [];
    // A short flag, such as npx's -y, says nothing about the word after it.
    return { name: own ?? (flag && flag.length > 2 ? flag : `argument-${index + 1}`), text };
  });
  const ofVariables = Object.entries(env).map(([name, text]) => ({ name, text }));
  return [{ name: 'command', text: command }, ...ofArguments, ...ofVariables];
}

/** A slot's text without the name that it begins with. */
export function valueIn({ name, text }: Slot): string {
  return text.startsWith(`${name}=`) ? text.slice(name.length + 1) : text;
}

function secretsInAddress(name: string, written: string): FoundSecret[] {
  const address = URL.parse(written);
  // A password may hold anything, and a list of hosts is no URL. So this part is not left to the parser.
  const [, user = '', password] = /^[^/]*\/\/([^:@/]*)(?::([^/]*|[^@]*))?@/.exec(written) ?? [];
  const inUser = password || (user.length >= 8 && !isMadeOfWords(user) ? user : '');
  const inQuery = [...written.matchAll(/[?&;]([^=&;#]+)=([^&;#]+)/g)].flatMap(([, key = '', value = '']) =>
    (namesSecret(key) && !SWITCH.test(value)) || (!isAboutSecret(key) && looksLikeToken(value)) ? value : [],
  );
  const isWeb = /^https?:$/.test(address?.protocol ?? '') && !/\.(git|tgz|gz|zip|whl)$/.test(address?.pathname ?? '');
  const inPath = isWeb ? (address?.pathname.split('/').filter(looksLikeToken) ?? []) : [];
  const parts = { user: inUser ? [inUser] : [], query: inQuery, path: inPath };
  return (['user', 'query', 'path'] as const).flatMap((part) =>
    parts[part].map((text) => ({ name, text, inside: { address: address ?? new URL('unknown:'), part } })),
  );
}

function secretsInSlot(slot: Slot): FoundSecret[] {
  const { name } = slot;
  const value = valueIn(slot).trim();
  const inAddresses = (value.match(ADDRESS) ?? []).flatMap((written) => secretsInAddress(name, written));
  const rest = value.replace(ADDRESS, '').trim();
  if (SWITCH.test(rest) || (isPath(rest) && !/\s/.test(rest))) return inAddresses;
  // A model's tokens are counted, so a small number under such a name is a limit.
  if (/tokens?$/i.test(name) && /^\d{1,7}$/.test(rest)) return inAddresses;
  if (namesSecret(name) || /PRIVATE KEY-----/.test(value)) return [{ name, text: value.replace(SCHEME, '') }];
  const named = [...rest.matchAll(NAMED_INSIDE)]
    .map(([, ...groups]) => groups.find(Boolean) ?? '')
    .filter((text) => !SWITCH.test(text) && !isPath(text) && !text.startsWith('$'));
  const loose = isAboutSecret(name) ? [] : rest.split(/[\s"',;]+/).filter(looksLikeToken);
  // In NAME=token the token alone is the secret, unless the word only happens to hold such a name.
  const unnamed = loose.filter((word) => !named.some((text) => word.endsWith(text) && /^[\w-]+[=:]/.test(word)));
  return [...inAddresses, ...[...new Set([...named, ...unnamed])].map((text) => ({ name, text }))];
}

/**
 * By their names and by their looks. In doubt it is a secret, which costs the user one question. `known` are values that
 * were given for a file's variables with the names of secrets.
 */
export function findSecrets(command: Command, known: readonly string[] = []): FoundSecret[] {
  return slotsOf(command).flatMap((slot) => {
    const found = secretsInSlot(slot);
    const rest = found.reduce((text, secret) => text.replaceAll(secret.text, ''), valueIn(slot));
    const missed = [
      ...known.filter((text) => text !== '' && rest.includes(text)),
      ...(findToken(rest) ? [valueIn(slot)] : []),
    ];
    return [...found, ...missed.map((text) => ({ name: slot.name, text }))];
  });
}
