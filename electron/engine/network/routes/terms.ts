import { isDeepStrictEqual } from 'node:util';
import { Failure } from '../../../protocol/failure.ts';
import type { Route } from '../../../protocol/network.ts';
import { getPort, parseHttpUrl } from '../../base/urls.ts';
import { canonicalHost } from '../../gate/verdict/hosts.ts';
import { isLoopback, type NetworkTarget } from '../address-guard.ts';
import { isPlainPath } from './request.ts';

/** A shorter secret would also be found, and masked, in ordinary data. */
export const MIN_SECRET_LENGTH = 8;
const RESERVED_HEADERS =
  /^(host|connection|keep-alive|upgrade|te|trailer|expect|range|(proxy|content|transfer|accept)-.*)$/i;

/** A route's settings, which are stored as JSON in the `terms` column. */
export type RouteTerms = Pick<Route, 'upstream' | 'auth' | 'readOnly' | 'npm' | 'pip'>;

/** No message may repeat what was typed, since the user may have put a secret in the wrong field. */
function refuse(message: string): never {
  throw new Failure('usage', message);
}

export function validateUpstream(text: string): string {
  const url = parseHttpUrl(text.trim());
  const host = url && url.port !== '0' && canonicalHost(url.hostname);
  if (!url || !host) refuse('The upstream must be an address like https://git.example.com/team.');
  if (url.username || url.password || url.search || url.hash)
    refuse('The upstream cannot hold a user, a password, "?" or "#". The secret is given separately.');
  if (url.protocol === 'http:' && !isLoopback(host))
    refuse(
      'The upstream must begin with https://, unless it is on this computer. The secret would travel unencrypted.',
    );
  const path = url.pathname.replace(/\/+$/, '');
  if (!isPlainPath(`${path}/`) || !/^[\w.~%@:+/=-]*$/.test(path))
    refuse("The upstream's path holds unusual characters.");
  url.hostname = host;
  return url.origin + path;
}

function validateAuth(auth: Route['auth']): void {
  if (auth.kind === 'basic' && /[:\p{Cc}]/u.test(auth.user)) refuse('A user name cannot hold a colon or a line break.');
  if (auth.kind === 'header' && (!/^[\w-]{1,100}$/.test(auth.header) || RESERVED_HEADERS.test(auth.header)))
    refuse('That header cannot carry a secret. Give only its name, such as X-Api-Key.');
}

export function validateRouteSecret(text: string, auth: Route['auth']): string {
  const secret = text.trim();
  if (secret.length < MIN_SECRET_LENGTH)
    refuse(`The secret must have at least ${MIN_SECRET_LENGTH} characters, so that it can be recognised in answers.`);
  if (!secret.isWellFormed() || (auth.kind === 'basic' ? /\p{Cc}/u : /[^ -~]/).test(secret))
    refuse('The secret holds a line break or a special character. Copy it again.');
  return secret;
}

export function validateRouteName(name: string): string {
  if (!/^[a-z\d][a-z\d.-]{0,62}$/.test(name))
    refuse("A route's name has up to 63 lower-case letters, digits, dots and dashes.");
  return name;
}

export function validateRouteTerms({ upstream: given, auth, readOnly, npm, pip }: RouteTerms): RouteTerms {
  const upstream = validateUpstream(given);
  validateAuth(auth);
  if (npm && !/^@[a-z\d][a-z\d.-]*$/.test(npm)) refuse('An npm scope is written like @company.');
  const index = (pip || (upstream.endsWith('/simple') ? '' : 'simple')).replace(/^\/+|\/+$/g, '');
  if (!/^[\w.+/-]*$/.test(index) || !isPlainPath(`/${index}`))
    refuse("pip's index is given as a path below the upstream, such as simple.");
  return { upstream, auth, readOnly, npm, pip: pip === null ? null : index };
}

export type RouteRights = RouteTerms & Pick<Route, 'name' | 'project'>;

/**
 * Whether the changed route allows more than an approval of the old route did. Rules go by name, so a new name counts
 * too.
 */
export function widensAccess(before: RouteRights, after: RouteRights): boolean {
  return (
    after.upstream !== before.upstream ||
    after.name !== before.name ||
    !isDeepStrictEqual(after.auth, before.auth) ||
    (before.readOnly && !after.readOnly) ||
    (before.project !== null && after.project !== before.project)
  );
}

export function toNetworkTarget(route: Route): NetworkTarget {
  const url = new URL(route.upstream);
  return { host: url.hostname, port: getPort(url), route };
}
