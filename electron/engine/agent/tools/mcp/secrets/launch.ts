import { Failure } from '../../../../../protocol/failure.ts';
import { describeSecret, type ServerSecret } from '../../../../../protocol/mcp.ts';
import type { Route } from '../../../../../protocol/network.ts';
import { getOrCreate } from '../../../../base/collections.ts';
import { sha256 } from '../../../../base/hash.ts';
import { tryDecodeUri } from '../../../../base/urls.ts';
import type { StandIns } from '../../../../network/routes/stand-ins.ts';
import { getFieldValue, listCommandFields, type StdioDefinition, URL_PATTERN } from './find.ts';
import { outlineSecrets, type PlannedSecret, type SecretPlan } from './plan.ts';

/** Some servers check a token's prefix. These prefixes are the same for everyone, so a stand-in can keep them. */
const PUBLIC_PREFIX = /^(gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk-ant-|sk-|[sr]k_(live|test)_|ntn_|hf_)/;

/**
 * Makes the placeholder that the sandbox gets for a secret. It reveals nothing secret, and is the same at each start.
 */
function createStandIn({ secrets }: SecretPlan, secret: PlannedSecret): string {
  const [prefix = ''] = PUBLIC_PREFIX.exec(secret.text) ?? [];
  const first = secrets.find(({ text }) => text === secret.text && text !== '') ?? secret;
  return `${prefix}standin${sha256(`${first.name} ${secrets.indexOf(first)}`).slice(0, 25)}`;
}

/** Returns the header or parameter name that precedes a secret, as in "X-Own: secret" or "?code=secret". */
function findHttpFieldName({ command }: SecretPlan, { name, text }: PlannedSecret): string | undefined {
  const value =
    listCommandFields(command)
      .filter((field) => field.name === name)
      .map(getFieldValue)
      .find((each) => each.includes(text)) ?? '';
  const before = value.slice(0, value.indexOf(text)).slice(-200);
  return /(?:^|[?&{,\s])["']?([\w-]+)["']?\s?[=:]\s?["']?(?:\w+ )?$/.exec(before)?.[1]?.toLowerCase();
}

/** Returns, for each upstream, the stand-ins that the server's route must replace with real secrets. */
export function groupStandIns(plan: SecretPlan): Map<string, StandIns> {
  const byUpstream = new Map<string, StandIns>();
  for (const each of plan.secrets) {
    if (each.fate !== 'route' || each.upstream === undefined) continue;
    const { text, inside, upstream } = each;
    const path = inside?.part === 'path' ? inside.address.pathname : null;
    const field = findHttpFieldName(plan, each);
    const entry = {
      standIn: createStandIn(plan, each),
      secret: inside && path === null ? tryDecodeUri(text) : text,
      ...(field && { field }),
      ...(path !== null && { after: path.slice(0, path.indexOf(text)) }),
    };
    getOrCreate(byUpstream, upstream, () => []).push(entry);
  }
  return byUpstream;
}

/** Returns why a server with these secrets may not start, or null if it may. */
export function describeWithheldSecrets(secrets: readonly ServerSecret[]): string | null {
  const withheld = secrets.filter(({ fate }) => fate === 'withheld');
  return withheld.length > 0 ? withheld.map(describeSecret).join(' ') : null;
}

function isBelow(written: string, upstream: string): boolean {
  const url = URL.parse(written);
  return url !== null && `${url.origin}${url.pathname}/`.startsWith(`${upstream}/`);
}

/** Whether the command names this upstream anywhere. Only then can the server be pointed at a route. */
export function mentionsUpstream(command: StdioDefinition, upstream: string): boolean {
  return listCommandFields(command).some(({ text }) =>
    text.match(URL_PATTERN)?.some((written) => isBelow(written, upstream)),
  );
}

/**
 * Returns the command as the sandbox gets it: stand-ins replace its secrets, and route addresses replace their
 * upstreams. It throws rather than let a secret in. `own` are the server's routes, and `users` the task's other routes.
 */
export function buildLaunchCommand(plan: SecretPlan, own: readonly Route[], users: readonly Route[]): StdioDefinition {
  const refusal = describeWithheldSecrets(outlineSecrets(plan));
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
  const texts = listCommandFields(plan.command).map((field) => {
    const here = plan.secrets.filter(({ name }) => name === field.name);
    if (here.some(({ fate }) => fate === 'exposed')) return field.text;
    const [whole] = here.filter(({ text }) => text === getFieldValue(field));
    if (whole) return field.text.slice(0, field.text.length - whole.text.length) + createStandIn(plan, whole);
    // A short secret is replaced only where it was found, since elsewhere it may be an ordinary word.
    const hidden = longestFirst
      .filter(({ name, text }) => text.length >= 8 || (text !== '' && name === field.name))
      .reduce((rest, secret) => rest.replaceAll(secret.text, createStandIn(plan, secret)), field.text);
    return hidden.replace(URL_PATTERN, toRoute);
  });
  const [command = '', ...rest] = texts;
  const args = rest.splice(0, plan.command.args.length);
  const env = Object.fromEntries(Object.keys(plan.command.env).map((name, index) => [name, rest[index] ?? '']));
  return { ...plan.command, command, args, env };
}
