import { Failure } from '../../../../../protocol/failure.ts';
import type { SecretChoices, ServerSecret } from '../../../../../protocol/mcp.ts';
import { parseHttpUrl } from '../../../../base/urls.ts';
import { joinWithAnd, quoteUntrusted } from '../../../../gate/verdict/wording.ts';
import { MIN_SECRET_LENGTH, validateRouteName, validateUpstream } from '../../../../network/routes/terms.ts';
import {
  type FoundSecret,
  findSecrets,
  getFieldValue,
  listCommandFields,
  type StdioDefinition,
  splitName,
  URL_PATTERN,
} from './find.ts';

export const NO_SECRET_CHOICES: SecretChoices = { expose: [], routes: {} };

/**
 * A secret and how it is handled. `upstream` is set for a route made for the server, and `route` names a route of the
 * user's.
 */
export type PlannedSecret = FoundSecret &
  (
    | { fate: 'route'; upstream: string; route?: undefined }
    | { fate: 'route'; route: string; upstream?: undefined }
    | { fate: 'exposed' }
    | { fate: 'withheld'; why: string }
  );

export interface SecretPlan {
  /** The command, with any variables that were added to point a known library at its route. */
  command: StdioDefinition;
  secrets: PlannedSecret[];
}

/** The libraries for these keys read their URL from a variable, so a route works even if the user gave no URL. */
const KNOWN_SERVICES: Record<string, [variable: string, address: string]> = {
  OPENAI_API_KEY: ['OPENAI_BASE_URL', 'https://api.openai.com/v1'],
  ANTHROPIC_API_KEY: ['ANTHROPIC_BASE_URL', 'https://api.anthropic.com'],
};
/** These words say nothing about which service a name belongs to. */
const GENERIC_WORD =
  /^(api|apikey|url|uri|base|baseurl|host|endpoint|server|service|instance|upstream|address|site|remote|sse|http|streamable|mcp|my|app|key|token|secret|pass|password|pat|auth|authorization|access|personal|bearer|oauth2|header|headers|user|argument|command|\d+)$/;
const NOT_THE_SERVICE = /proxy|redirect|callback|registry|index|mirror|spec|schema|docs|^--from$|^--package$/i;
/** A server reports to or reads from such URLs on the side. They get a secret only if it is named after them. */
const AUXILIARY_SERVICE = /hook|notif|feed|report|telemetry|sentry|otel|metrics|(^|[-_])logs?[-_]/i;
const NEVER_SENT = /private|signing|encrypt|jwt|hmac|passphrase|client.?secret|secret.?access.?key/i;
const NOT_HTTP = /^(db|database|pg\w*|postgres\w*|\w*sql\w*|redis|mongo\w*|smtp|imap|ssh|ldap)$/;

interface Service {
  name: string;
  address: URL;
}

function getDistinctiveWords(name: string): string[] {
  return splitName(name).filter((word) => !GENERIC_WORD.test(word));
}

function listServices(command: StdioDefinition): Service[] {
  return listCommandFields(command).flatMap(({ name, text }) =>
    (text.match(URL_PATTERN) ?? []).flatMap((written) => {
      const address = parseHttpUrl(written);
      const isFile = /\.(git|tgz|gz|zip|whl|json|ya?ml)$/.test(address?.pathname ?? '');
      return address && !isFile && !NOT_THE_SERVICE.test(name) ? [{ name, address }] : [];
    }),
  );
}

/**
 * Finds the services that a secret may be for. A wrong guess would send the secret to a stranger, so a secret named
 * after one service is never paired with another.
 */
function matchServices(secret: FoundSecret, services: readonly Service[], isAlone: boolean): Service[] {
  const words = getDistinctiveWords(secret.name);
  const countSharedWords = ({ name, address }: Service): number =>
    words.filter((word) => [...getDistinctiveWords(name), ...splitName(address.hostname)].includes(word)).length;
  const closest = Math.max(0, ...services.map(countSharedWords));
  if (closest > 0) return services.filter((service) => countSharedWords(service) === closest);
  const candidates = services.filter(({ name }) => !AUXILIARY_SERVICE.test(name));
  if (words.length === 0) return candidates;
  const mayBeItsOwn = isAlone && !words.some((word) => NOT_HTTP.test(word));
  // A bare argument can be any URL, such as that of a page to read.
  return mayBeItsOwn
    ? candidates.filter(({ name }) => getDistinctiveWords(name).length === 0 && !/^(argument-|command$)/.test(name))
    : [];
}

/** Returns the URL up to the first secret in its path. */
function getUpstream(address: URL, all: readonly FoundSecret[]): string {
  const parts = address.pathname.split('/');
  const secrets = new Set(all.filter(({ text }) => text !== '').map(({ text }) => text));
  const end = parts.findIndex((part) => secrets.has(part));
  return address.origin + (end < 0 ? parts : parts.slice(0, end)).join('/');
}

function explainUnroutable({ text, inside }: FoundSecret): string | null {
  if (inside && !/^https?:$/.test(inside.address.protocol)) return 'its address is not one of HTTP';
  if (text.length < MIN_SECRET_LENGTH) return 'it is too short to be recognised in answers';
  return /[^ -~]/.test(text) ? 'it holds a line break or a special character' : null;
}

function guessRoute(secret: FoundSecret, all: readonly FoundSecret[], services: readonly Service[]): PlannedSecret {
  const withheld = (why: string): PlannedSecret => ({ ...secret, fate: 'withheld', why });
  const unfit = explainUnroutable(secret);
  if (unfit) return withheld(unfit);
  if (!secret.inside && NEVER_SENT.test(secret.name.replace(/private.?token/i, '')))
    return withheld('such a secret is not sent with each request');
  if (secret.inside && NOT_THE_SERVICE.test(secret.name)) return withheld('its address is not that of a service');
  const isAlone = all.every(({ inside, text }) => inside || text === secret.text);
  const addresses = secret.inside ? [secret.inside] : matchServices(secret, services, isAlone);
  const upstreams = [...new Set(addresses.map(({ address }) => getUpstream(address, all).replace(/\/+$/, '')))];
  // If one URL lies below another, the shorter one covers both.
  const [widest, ...others] = upstreams.filter((each) => !upstreams.some((other) => each.startsWith(`${other}/`)));
  if (widest === undefined) return withheld('no variable or argument gives the address of its service');
  if (others.length > 0) return withheld('several addresses could be that of its service');
  try {
    return { ...secret, fate: 'route', upstream: validateUpstream(widest) };
  } catch {
    return withheld('the address of its service is not a plain one that begins with https://');
  }
}

function applyChosenRoute(secret: FoundSecret, choice: string): PlannedSecret {
  if (!choice.includes('://')) return { ...secret, fate: 'route', route: validateRouteName(choice) };
  const unfit = explainUnroutable(secret);
  if (unfit) throw new Failure('usage', `No route can carry ${secret.name}, because ${unfit}.`);
  return { ...secret, fate: 'route', upstream: validateUpstream(choice) };
}

function withKnownServices(command: StdioDefinition, { expose, routes }: SecretChoices): StdioDefinition {
  const env = { ...command.env };
  for (const [key, [variable, usual]] of Object.entries(KNOWN_SERVICES)) {
    const hasAddress = listServices(command).some(({ name }) =>
      getDistinctiveWords(name).includes(splitName(key)[0] ?? ''),
    );
    const chosen = routes[key];
    if (env[key] && !expose.includes(key) && !hasAddress) env[variable] = chosen?.includes('://') ? chosen : usual;
  }
  return { ...command, env };
}

/**
 * Decides, without any I/O, whether each secret of a command goes through a route, enters the sandbox or is withheld.
 */
export function planSecrets(
  given: StdioDefinition,
  choices: SecretChoices = NO_SECRET_CHOICES,
  known: readonly string[] = [],
): SecretPlan {
  const command = withKnownServices(given, choices);
  const routes = new Map(Object.entries(choices.routes));
  const found = findSecrets(command, known);
  // A value that the user gives a route is a secret, whatever it looks like.
  const named = listCommandFields(command)
    .filter(({ name }) => routes.has(name) && !found.some((secret) => secret.name === name))
    .map((field) => ({ name: field.name, text: getFieldValue(field) }));
  const [all, services] = [[...found, ...named], listServices(command)];
  const secrets = all.map((secret): PlannedSecret => {
    if (choices.expose.includes(secret.name)) return { ...secret, fate: 'exposed' };
    const choice = routes.get(secret.name);
    return choice === undefined ? guessRoute(secret, all, services) : applyChosenRoute(secret, choice);
  });
  // A secret that appears twice uses the route of its other occurrence.
  const shared = secrets.map((secret): PlannedSecret => {
    const twin = secrets.find(({ fate, text, inside }) => fate === 'route' && text === secret.text && !inside);
    return secret.fate === 'withheld' && !secret.inside && twin ? { ...twin, name: secret.name } : secret;
  });
  return { command, secrets: shared };
}

/** Refuses a choice that names no variable or argument, since the user would wrongly believe that it is in force. */
export function checkSecretChoices(
  command: StdioDefinition | null,
  { expose, routes }: SecretChoices = NO_SECRET_CHOICES,
): void {
  const names = command ? listCommandFields(command).map(({ name }) => name) : [];
  const unknown = [...expose, ...Object.keys(routes)].filter((name) => !names.includes(name));
  // The user may have typed a secret in place of a name, so the text is repeated only if it looks like a name.
  const shown = unknown.map((name) =>
    /^(-{0,2}[a-z-]+\d*|[A-Z][A-Z\d_]*)$/.test(name) ? quoteUntrusted(name) : 'that name',
  );
  if (unknown.length > 0)
    throw new Failure('usage', `The server has no variable or argument of ${joinWithAnd(shown)}.`);
  const both = expose.find((name) => Object.hasOwn(routes, name));
  if (both) throw new Failure('usage', `${both} can have a route or enter the sandbox, but not both.`);
}

/** Returns one entry for each name. If any secret under a name is withheld, the entry says so. */
export function outlineSecrets({ secrets }: SecretPlan): ServerSecret[] {
  return [...Map.groupBy(secrets, ({ name }) => name)].map(([name, group]) => {
    const secret = (group.find(({ fate }) => fate === 'withheld') ?? group[0]) as PlannedSecret;
    const to = secret.fate === 'route' ? (secret.upstream ?? secret.route) : null;
    return { name, fate: secret.fate, to, why: secret.fate === 'withheld' ? secret.why : null };
  });
}
