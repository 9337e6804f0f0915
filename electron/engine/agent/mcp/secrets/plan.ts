import { Failure } from '../../../../protocol/failure.ts';
import type { SecretChoices, ServerSecret } from '../../../../protocol/mcp.ts';
import { list, quote } from '../../../gate/verdict/wording.ts';
import { checkedName, checkedUpstream, SHORTEST_SECRET } from '../../../network/routes/terms.ts';
import { ADDRESS, type Command, type FoundSecret, findSecrets, slotsOf, valueIn, wordsIn } from './find.ts';

export const NO_CHOICES: SecretChoices = { expose: [], routes: {} };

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

export interface Plan {
  /** The command, with any variables that were added to point a known library at its route. */
  command: Command;
  secrets: PlannedSecret[];
}

/** The libraries for these keys read their URL from a variable, so a route works even if the user gave no URL. */
const KNOWN_SERVICES: Record<string, [variable: string, address: string]> = {
  OPENAI_API_KEY: ['OPENAI_BASE_URL', 'https://api.openai.com/v1'],
  ANTHROPIC_API_KEY: ['ANTHROPIC_BASE_URL', 'https://api.anthropic.com'],
};
/** These words say nothing about which service a name belongs to. */
const GENERAL =
  /^(api|apikey|url|uri|base|baseurl|host|endpoint|server|service|instance|upstream|address|site|remote|sse|http|streamable|mcp|my|app|key|token|secret|pass|password|pat|auth|authorization|access|personal|bearer|oauth2|header|headers|user|argument|command|\d+)$/;
const NOT_THE_SERVICE = /proxy|redirect|callback|registry|index|mirror|spec|schema|docs|^--from$|^--package$/i;
/** A server reports to or reads from such URLs on the side. They get a secret only if it is named after them. */
const BESIDE_THE_SERVICE = /hook|notif|feed|report|telemetry|sentry|otel|metrics|(^|[-_])logs?[-_]/i;
const NEVER_SENT = /private|signing|encrypt|jwt|hmac|passphrase|client.?secret|secret.?access.?key/i;
const NOT_HTTP = /^(db|database|pg\w*|postgres\w*|\w*sql\w*|redis|mongo\w*|smtp|imap|ssh|ldap)$/;

interface Service {
  name: string;
  address: URL;
}

function ownWords(name: string): string[] {
  return wordsIn(name).filter((word) => !GENERAL.test(word));
}

function servicesIn(command: Command): Service[] {
  return slotsOf(command).flatMap(({ name, text }) =>
    (text.match(ADDRESS) ?? []).flatMap((written) => {
      const address = URL.parse(written);
      const isFile = /\.(git|tgz|gz|zip|whl|json|ya?ml)$/.test(address?.pathname ?? '');
      return address && /^https?:$/.test(address.protocol) && !isFile && !NOT_THE_SERVICE.test(name)
        ? [{ name, address }]
        : [];
    }),
  );
}

/**
 * Finds the services that a secret may be for. A wrong guess would send the secret to a stranger, so a secret named
 * after one service is never paired with another.
 */
function servicesFor(secret: FoundSecret, services: readonly Service[], isAlone: boolean): Service[] {
  const words = ownWords(secret.name);
  const kinship = ({ name, address }: Service): number =>
    words.filter((word) => [...ownWords(name), ...wordsIn(address.hostname)].includes(word)).length;
  const closest = Math.max(0, ...services.map(kinship));
  if (closest > 0) return services.filter((service) => kinship(service) === closest);
  const candidates = services.filter(({ name }) => !BESIDE_THE_SERVICE.test(name));
  if (words.length === 0) return candidates;
  const mayBeItsOwn = isAlone && !words.some((word) => NOT_HTTP.test(word));
  // A bare argument can be any URL, such as that of a page to read.
  return mayBeItsOwn
    ? candidates.filter(({ name }) => ownWords(name).length === 0 && !/^(argument-|command$)/.test(name))
    : [];
}

/** Returns the URL up to the first secret in its path. */
function upstreamOf(address: URL, all: readonly FoundSecret[]): string {
  const parts = address.pathname.split('/');
  const secrets = new Set(all.filter(({ text }) => text !== '').map(({ text }) => text));
  const end = parts.findIndex((part) => secrets.has(part));
  return address.origin + (end < 0 ? parts : parts.slice(0, end)).join('/');
}

function whyUnfit({ text, inside }: FoundSecret): string | null {
  if (inside && !/^https?:$/.test(inside.address.protocol)) return 'its address is not one of HTTP';
  if (text.length < SHORTEST_SECRET) return 'it is too short to be recognised in answers';
  return /[^ -~]/.test(text) ? 'it holds a line break or a special character' : null;
}

function routeFor(secret: FoundSecret, all: readonly FoundSecret[], services: readonly Service[]): PlannedSecret {
  const withheld = (why: string): PlannedSecret => ({ ...secret, fate: 'withheld', why });
  const unfit = whyUnfit(secret);
  if (unfit) return withheld(unfit);
  if (!secret.inside && NEVER_SENT.test(secret.name.replace(/private.?token/i, '')))
    return withheld('such a secret is not sent with each request');
  if (secret.inside && NOT_THE_SERVICE.test(secret.name)) return withheld('its address is not that of a service');
  const isAlone = all.every(({ inside, text }) => inside || text === secret.text);
  const addresses = secret.inside ? [secret.inside] : servicesFor(secret, services, isAlone);
  const upstreams = [...new Set(addresses.map(({ address }) => upstreamOf(address, all).replace(/\/+$/, '')))];
  // If one URL lies below another, the shorter one covers both.
  const [widest, ...others] = upstreams.filter((each) => !upstreams.some((other) => each.startsWith(`${other}/`)));
  if (widest === undefined) return withheld('no variable or argument gives the address of its service');
  if (others.length > 0) return withheld('several addresses could be that of its service');
  try {
    return { ...secret, fate: 'route', upstream: checkedUpstream(widest) };
  } catch {
    return withheld('the address of its service is not a plain one that begins with https://');
  }
}

function chosenRoute(secret: FoundSecret, choice: string): PlannedSecret {
  if (!choice.includes('://')) return { ...secret, fate: 'route', route: checkedName(choice) };
  const unfit = whyUnfit(secret);
  if (unfit) throw new Failure('usage', `No route can carry ${secret.name}, because ${unfit}.`);
  return { ...secret, fate: 'route', upstream: checkedUpstream(choice) };
}

function withKnownServices(command: Command, { expose, routes }: SecretChoices): Command {
  const env = { ...command.env };
  for (const [key, [variable, usual]] of Object.entries(KNOWN_SERVICES)) {
    const hasAddress = servicesIn(command).some(({ name }) => ownWords(name).includes(wordsIn(key)[0] ?? ''));
    const chosen = routes[key];
    if (env[key] && !expose.includes(key) && !hasAddress) env[variable] = chosen?.includes('://') ? chosen : usual;
  }
  return { ...command, env };
}

/**
 * Decides, without any I/O, whether each secret of a command goes through a route, enters the sandbox or is withheld.
 */
export function planSecrets(given: Command, choices: SecretChoices = NO_CHOICES, known: readonly string[] = []): Plan {
  const command = withKnownServices(given, choices);
  const routes = new Map(Object.entries(choices.routes));
  const found = findSecrets(command, known);
  // A value that the user gives a route is a secret, whatever it looks like.
  const named = slotsOf(command)
    .filter(({ name }) => routes.has(name) && !found.some((secret) => secret.name === name))
    .map((slot) => ({ name: slot.name, text: valueIn(slot) }));
  const [all, services] = [[...found, ...named], servicesIn(command)];
  const secrets = all.map((secret): PlannedSecret => {
    if (choices.expose.includes(secret.name)) return { ...secret, fate: 'exposed' };
    const choice = routes.get(secret.name);
    return choice === undefined ? routeFor(secret, all, services) : chosenRoute(secret, choice);
  });
  // A secret that appears twice uses the route of its other occurrence.
  const shared = secrets.map((secret): PlannedSecret => {
    const twin = secrets.find(({ fate, text, inside }) => fate === 'route' && text === secret.text && !inside);
    return secret.fate === 'withheld' && !secret.inside && twin ? { ...twin, name: secret.name } : secret;
  });
  return { command, secrets: shared };
}

/** Refuses a choice that names no variable or argument, since the user would wrongly believe that it is in force. */
export function checkChoices(command: Command | null, { expose, routes }: SecretChoices = NO_CHOICES): void {
  const names = command ? slotsOf(command).map(({ name }) => name) : [];
  const unknown = [...expose, ...Object.keys(routes)].filter((name) => !names.includes(name));
  // The user may have typed a secret in place of a name, so the text is repeated only if it looks like a name.
  const shown = unknown.map((name) => (/^(-{0,2}[a-z-]+\d*|[A-Z][A-Z\d_]*)$/.test(name) ? quote(name) : 'that name'));
  if (unknown.length > 0) throw new Failure('usage', `The server has no variable or argument of ${list(shown)}.`);
  const both = expose.find((name) => Object.hasOwn(routes, name));
  if (both) throw new Failure('usage', `${both} can have a route or enter the sandbox, but not both.`);
}

/** Returns one entry for each name. If any secret under a name is withheld, the entry says so. */
export function outlineSecrets({ secrets }: Plan): ServerSecret[] {
  return [...Map.groupBy(secrets, ({ name }) => name)].map(([name, group]) => {
    const secret = (group.find(({ fate }) => fate === 'withheld') ?? group[0]) as PlannedSecret;
    const to = secret.fate === 'route' ? (secret.upstream ?? secret.route) : null;
    return { name, fate: secret.fate, to, why: secret.fate === 'withheld' ? secret.why : null };
  });
}
