import { Failure } from '../../../../protocol/failure.ts';
import type { SecretChoices, ServerDefinition, ServerOutline } from '../../../../protocol/mcp.ts';
import { parseHttpUrl } from '../../../base/urls.ts';
import { quoteUntrusted } from '../../../gate/verdict/wording.ts';
import { listSecretSpellings } from '../../../network/routes/rewrite.ts';
import { unwrapMcpRemote } from './mcp-remote.ts';
import { type CommandField, findSecrets, listCommandFields } from './secrets/find.ts';
import { mentionsUpstream } from './secrets/launch.ts';
import { outlineSecrets, planSecrets, type SecretPlan } from './secrets/plan.ts';

/** A server's name has no double underscore, so a tool's name shows unambiguously which server it belongs to. */
const VALID_NAME = /^[a-z0-9]+(?:[-_][a-z0-9]+)*$/;
const MAX_NAME_LENGTH = 24;
const MIN_SECRET_LENGTH = 8;
const HIDDEN = '[hidden]';
const SECRET_FLAG = /^-.*(?:key|token|secret|password|auth|header)/i;
const PLAIN_HEADERS = /^(?:accept|content-type|user-agent)$/i;
const RESERVED_HEADERS = /^(?:host|connection|content-length|transfer-encoding|upgrade|keep-alive|expect|mcp-.*)$/i;
const HOST_PATH =
  /^(?:--?[\w-]+=)?(?:~\/|[A-Za-z]:[\\/]|\/(?:Users|Applications|Volumes|opt\/homebrew|mnt|root|home(?!\/agent\b))\/)/;
const ABSENT_PROGRAMS: Record<string, string> = {
  docker: 'The sandbox has no Docker. Use a package or an address of this server instead.',
  uvx: 'The sandbox has no uvx until it is installed there, with "pip install uv".',
  uv: 'The sandbox has no uv until it is installed there, with "pip install uv".',
};

/** A server's definition as it is stored in the keychain. `filled` holds the values that replaced its `${NAME}`s. */
export interface StoredDefinition {
  definition: ServerDefinition;
  filled: string[];
  /** The values in `filled` whose variables are named like secrets. */
  known?: string[];
  choices?: SecretChoices;
  /** Whether the user gave an mcp-remote command, which was turned into this remote server. */
  wasBridge?: boolean;
}

/** Converts a definition, as the user gave it, to the form that is stored. */
export function toStoredDefinition(
  given: ServerDefinition,
  filled: string[] = [],
  choices?: SecretChoices,
  known: string[] = [],
): StoredDefinition {
  const definition = unwrapMcpRemote(given);
  if (definition !== given) return { definition, filled, wasBridge: true };
  const hasChoices = choices && choices.expose.length + Object.keys(choices.routes).length > 0;
  return {
    definition,
    filled,
    ...(known.length > 0 && { known }),
    ...(hasChoices && { choices: { ...choices, expose: choices.expose.toSorted() } }),
  };
}

/** Returns null for a remote server, whose secrets never come near the sandbox. */
export function getSecretPlan({ definition, choices, known }: StoredDefinition): SecretPlan | null {
  return definition.type === 'stdio' ? planSecrets(definition, choices, known) : null;
}

function invalid(message: string): Failure {
  return new Failure('usage', message);
}

export function checkServerName(name: string): void {
  if (VALID_NAME.test(name) && name.length <= MAX_NAME_LENGTH) return;
  throw invalid(
    `A server's name has up to ${MAX_NAME_LENGTH} small letters and digits, with single hyphens or underscores between them.`,
  );
}

/** Returns the nearest valid server name, or '' if there is none. */
export function toServerName(text: string): string {
  return text
    .toLowerCase()
    .replace(/[^a-z0-9_]+|_{2,}/g, '-')
    .replace(/[-_]{2,}/g, '-')
    .replace(/^[-_]/, '')
    .slice(0, MAX_NAME_LENGTH)
    .replace(/[-_]$/, '');
}

/** The error messages never quote a value, since it may be a secret. */
export function checkDefinition(definition: ServerDefinition): void {
  if (definition.type === 'stdio') {
    const { command, args, env, cwd = '' } = definition;
    if (!command.trim()) throw invalid('The command is empty.');
    if ([command, cwd, ...args, ...Object.values(env)].some((text) => text.includes('\0')))
      throw invalid('A command and its variables cannot hold a NUL character.');
    const odd = Object.keys(env).find((name) => !/^[A-Za-z_]\w*$/.test(name));
    if (odd !== undefined) throw invalid(`${quoteUntrusted(odd)} cannot be the name of a variable.`);
    return;
  }
  const url = parseHttpUrl(definition.url);
  if (!url) throw invalid('The address must be a whole one that starts with https:// or http://.');
  if (url.username || url.password)
    throw invalid('The address cannot hold a user name or a password. Put them in an Authorization header.');
  for (const [name, value] of Object.entries(definition.headers)) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) throw invalid('The name of a header is one word, such as Authorization.');
    if (RESERVED_HEADERS.test(name)) throw invalid(`The header ${name} is set by Guesthouse itself.`);
    if (!/^[\t\x20-\x7e]*$/.test(value)) throw invalid(`The header ${name} must be one line of ASCII characters.`);
  }
}

const NAMED_SECRET = /(?:key|token|secret|password|bearer)["']?[=: ]+["']?(?:bearer +)?([^\s"',&}]+)/gi;

/** A short value under a harmless name is an ordinary word, and redacting it would corrupt the server's results. */
function mayBeSecret(name: string, value: string): boolean {
  return value.length >= 20 || /key|token|secret|pass|auth|cookie|sig|code|session|credential/i.test(name);
}

function listSecretsInUrl(url: URL | null): string[] {
  if (!url?.host) return [];
  return [
    url.password,
    ...[...url.searchParams].flatMap(([name, value]) => (mayBeSecret(name, value) ? value : [])),
    // Some services put the key in the path.
    ...url.pathname.split('/').filter((part) => part.length >= 20),
  ];
}

function listPossibleSecrets(definition: ServerDefinition): string[] {
  if (definition.type === 'stdio') {
    const given = definition.args.flatMap((arg, index) => {
      const [flag = '', ...value] = arg.split('=');
      if (SECRET_FLAG.test(flag)) return [value.join('=')];
      const before = definition.args[index - 1] ?? '';
      if (SECRET_FLAG.test(before) && !before.includes('=') && !arg.startsWith('-')) return [arg];
      const named = [...arg.matchAll(NAMED_SECRET)].map(([, secret = '']) => secret);
      return [...named, ...[arg, value.join('=')].flatMap((text) => listSecretsInUrl(URL.parse(text)))];
    });
    const found = findSecrets(definition).map(({ text }) => text);
    return [...given, ...found, ...Object.values(definition.env).filter((value) => !value.startsWith('/'))];
  }
  return [
    ...Object.entries(definition.headers).flatMap(([name, value]) =>
      PLAIN_HEADERS.test(name) || !mayBeSecret(name, value)
        ? []
        : [value.replace(/^(?:bearer|basic|token) +/i, '').trim()],
    ),
    ...listSecretsInUrl(URL.parse(definition.url)),
    definition.oauth?.clientSecret ?? '',
  ];
}

/** Returns a function that hides these secrets in a text, also in their common encodings. */
export function createRedactor(secrets: readonly string[]): (text: string) => string {
  const spellings = [...new Set(secrets)]
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .flatMap(listSecretSpellings)
    .sort((a, b) => b.length - a.length);
  return (text) => spellings.reduce((rest, spelling) => rest.replaceAll(spelling, HIDDEN), text);
}

/** Returns a function that hides every part of a definition that may be a secret. */
export function createDefinitionRedactor({ definition, filled }: StoredDefinition): (text: string) => string {
  return createRedactor([...listPossibleSecrets(definition), ...filled]);
}

export function outlineServer(name: string, stored: StoredDefinition): ServerOutline {
  const { definition } = stored;
  if (definition.type !== 'stdio') {
    const url = URL.parse(definition.url);
    const where = url
      ? url.origin + createDefinitionRedactor(stored)(url.pathname)
      : definition.url.replace(/[?#].*/s, '');
    return { name, remote: true, where, keys: Object.keys(definition.headers), secrets: [] };
  }
  const plan = planSecrets(definition, stored.choices, stored.known);
  // Unlike in a result, even a short secret is hidden in the argument that it was found in.
  const hideIn = ({ name, text }: CommandField): string =>
    plan.secrets
      .filter((secret) => secret.name === name && secret.text !== '')
      .reduce((rest, secret) => rest.replaceAll(secret.text, HIDDEN), text);
  const where = listCommandFields({ ...definition, env: {} })
    .map(hideIn)
    .map(createDefinitionRedactor(stored))
    .map((word) => (/[\s"']|^$/.test(word) ? JSON.stringify(word) : word))
    .join(' ');
  return { name, remote: false, where, keys: Object.keys(definition.env), secrets: outlineSecrets(plan) };
}

/** Lists what will probably not work as the user expects. */
export function listWarnings({ definition, choices, known, wasBridge }: StoredDefinition): string[] {
  if (definition.type !== 'stdio') {
    const url = URL.parse(definition.url);
    const exposed = url?.protocol === 'http:' && !/^(?:localhost|127\.[\d.]+|\[::1\])$/.test(url.hostname);
    return [
      ...(wasBridge
        ? ['mcp-remote is left out: Guesthouse reaches its address itself, as a remote server, and can sign in to it.']
        : []),
      ...(exposed ? ['The address is http://, so its headers and calls cross the network unencrypted.'] : []),
    ];
  }
  const { command, args, env, cwd = '' } = definition;
  const paths = [command, cwd, ...args].filter((word) => HOST_PATH.test(word)).map(quoteUntrusted);
  const pathsInVariables = Object.keys(env).filter((name) => HOST_PATH.test(env[name] ?? ''));
  const plan = planSecrets(definition, choices, known);
  const unused = plan.secrets.flatMap((secret) =>
    secret.fate === 'route' && secret.upstream && !mentionsUpstream(plan.command, secret.upstream) ? [secret] : [],
  );
  const plain = Object.keys(env).filter((name) => !plan.secrets.some((secret) => secret.name === name));
  return [
    ...unused.map(
      ({ name, upstream }) =>
        `The server will not find the route for ${name} unless the variable or argument for its address is ${upstream}.`,
    ),
    ...[...paths, ...pathsInVariables].map(
      (what) =>
        `${what} is a path of this computer, and does not exist in the sandbox. Folders are at /work/NAME there.`,
    ),
    ...(Object.hasOwn(ABSENT_PROGRAMS, command) ? [ABSENT_PROGRAMS[command] as string] : []),
    ...(plain.length > 0 ? [`The agent can read the value of ${plain.join(', ')}, which enters the sandbox.`] : []),
  ];
}
