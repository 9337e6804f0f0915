import { Failure } from '../../../../protocol/failure.ts';
import { type ServerSecret, secretWords } from '../../../../protocol/mcp.ts';
import type { Route } from '../../../../protocol/network.ts';
import { sha256 } from '../../../base/hash.ts';
import type { StandIns } from '../../../network/routes/stand-ins.ts';
import { ADDRESS, type Command, slotsOf, valueIn } from './find.ts';
import { outlineSecrets, type Plan, type PlannedSecret } from './plan.ts';

/** Some servers check a token's prefix. These prefixes are the same for everyone, so a stand-in can keep them. */
const PUBLIC_PREFIX = /^(gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk-ant-|sk-|[sr]k_(live|test)_|ntn_|hf_)/;

/**
 * Makes the placeholder that the sandbox gets for a secret. It reveals nothing secret, and is the same at each start.
 */
function standInFor({ secrets }: Plan, secret: PlannedSecret): string {
  const [prefix = ''] = PUBLIC_PREFIX.exec(secret.text) ?? [];
  const first = secrets.find(({ text }) => text === secret.text && text !== '') ?? secret;
  return `${prefix}standin${sha256(`${first.name} ${secrets.indexOf(first)}`).slice(0, 25)}`;
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Returns the header or parameter name that precedes a secret, as in "X-Own: secret" or "?code=secret". */
function fieldOf({ command }: Plan, { name, text }: PlannedSecret): string | undefined {
  const value =
    slotsOf(command)
      .filter((slot) => slot.name === name)
      .map(valueIn)
      .find((each) => each.includes(text)) ?? '';
  const before = value.slice(0, value.indexOf(text)).slice(-200);
  return /(?:^|[?&{,\s])["']?([\w-]+)["']?\s?[=:]\s?["']?(?:\w+ )?$/.exec(before)?.[1]?.toLowerCase();
}

/** Returns, for each upstream, the stand-ins that the server's route must replace with real secrets. */
export function standInsOf(plan: Plan): Map<string, StandIns> {
  const byUpstream = new Map<string, StandIns>();
  for (const each of plan.secrets) {
    if (each.fate !== 'route' || each.upstream === undefined) continue;
    const { text, inside, upstream } = each;
    const path = inside?.part === 'path' ? inside.address.pathname : null;
    const field = fieldOf(plan, each);
    const entry = {
      standIn: standInFor(plan, each),
      secret: inside && path === null ? decoded(text) : text,
      ...(field && { field }),
      ...(path !== null && { after: path.slice(0, path.indexOf(text)) }),
    };
    byUpstream.set(upstream, [...(byUpstream.get(upstream) ?? []), entry]);
  }
  return byUpstream;
}

/** Returns why a server with these secrets may not start, or null if it may. */
export function withholding(secrets: readonly ServerSecret[]): string | null {
  const withheld = secrets.filter(({ fate }) => fate === 'withheld');
  return withheld.length > 0 ? withheld.map(secretWords).join(' ') : null;
}

function isBelow(written: string, upstream: string): boolean {
  const url = URL.parse(written);
  return url !== null && `${url.origin}${url.pathname}/`.startsWith(`${upstream}/`);
}

/** Whether the command names this upstream anywhere. Only then can the server be pointed at a route. */
export function mentions(command: Command, upstream: string): boolean {
  return slotsOf(command).some(({ text }) => text.match(ADDRESS)?.some((written) => isBelow(written, upstream)));
}

/**
 * Returns the command as the sandbox gets it: stand-ins replace its secrets, and route addresses replace their
 * upstreams. It throws rather than let a secret in. `own` are the server's routes, and `users` the task's other routes.
 */
export function commandToLaunch(plan: Plan, own: readonly Route[], users: readonly Route[]): Command {
  const refusal = withholding(outlineSecrets(plan));
  if (refusal) throw new Failure('server_failed', refusal);
  const carried = plan.secrets.flatMap((secret) => (secret.fate === 'route' ? [secret] : []));
  const routes = carried.map(({ name, upstream, route }) => {
    const found = own.find((each) => each.upstream === upstream) ?? users.find((each) => each.name === route);
    if (found) return found;
    throw new Failure('server_failed', `The route for ${name} (${route ?? upstream}) is not there for this task.`);
  });
  const toRoute = (written: string): string => {
    const [route] = routes
      .filter(({ upstream }) => isBelow(written, upstream))
      .sort((a, b) => b.upstream.length - a.upstream.length);
    return route ? written.replace(/^\w+:\/\/([^/]*@)?[^/?#]*/, `http://$1${new URL(route.address).host}`) : written;
  };
  const longestFirst = carried.toSorted((a, b) => b.text.length - a.text.length);
  const texts = slotsOf(plan.command).map((slot) => {
    const here = plan.secrets.filter(({ name }) => name === slot.name);
    if (here.some(({ fate }) => fate === 'exposed')) return slot.text;
    const [whole] = here.filter(({ text }) => text === valueIn(slot));
    if (whole) return slot.text.slice(0, slot.text.length - whole.text.length) + standInFor(plan, whole);
    // A short secret is replaced only where it was found, since elsewhere it may be an ordinary word.
    const hidden = longestFirst
      .filter(({ name, text }) => text.length >= 8 || (text !== '' && name === slot.name))
      .reduce((rest, secret) => rest.replaceAll(secret.text, standInFor(plan, secret)), slot.text);
    return hidden.replace(ADDRESS, toRoute);
  });
  const [command = '', ...rest] = texts;
  const args = rest.splice(0, plan.command.args.length);
  const env = Object.fromEntries(Object.keys(plan.command.env).map((name, index) => [name, rest[index] ?? '']));
  return { ...plan.command, command, args, env };
}
