import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import type { Route } from '../../../protocol/network.ts';
import { BlockedError } from '../address-guard.ts';
import { withoutHopByHopHeaders } from '../proxy.ts';
import { insertSecrets, StandIns } from './stand-ins.ts';

const READ_METHODS = ['GET', 'HEAD', 'OPTIONS'];
const WRITE_METHODS = ['POST', 'PUT', 'PATCH', 'DELETE'];
const MAX_DECODINGS = 4;

/**
 * These headers could make a server use another host, path or method than the one checked, or send the secret in
 * slices.
 */
const OVERRIDE_HEADERS =
  /^(forwarded|destination|expect|(if-|request-)?range|x-(forwarded|original|rewrite|envoy)-.*|x-(http-)?(host|method)(-override)?)$/;

/** Whether a path is free of `..` segments, however often a server decodes it. */
export function isPlainPath(path: string): boolean {
  if (!/^\/[!-~]*$/.test(path) || /[#\\]/.test(path)) return false;
  let text = path;
  for (let round = 0; round < MAX_DECODINGS; round++) {
    // Some servers ignore what follows a semicolon, and some ignore spaces and dots at the end of a name.
    if (/\p{Cc}|%u[\da-f]{4}|[/\\]\s*\.\.[.\s]*([/\\;?#]|$)/iu.test(text)) return false;
    let decoded: string;
    try {
      decoded = text.replace(/(%[\da-f]{2})+/gi, decodeURIComponent).normalize('NFKC');
    } catch {
      return false;
    }
    if (decoded === text) return true;
    text = decoded;
  }
  return false;
}

export function isReadRequest({ method = '', url = '', headers }: IncomingMessage): boolean {
  // The content type is checked too, because some API might create a file named git-upload-pack on a POST.
  const isFetch =
    /^[^?;]*\/git-upload-pack$/.test(url) && headers['content-type'] === 'application/x-git-upload-pack-request';
  return READ_METHODS.includes(method) || (method === 'POST' && isFetch);
}

/** Whether a request's path is within the route. Throws if the request must be refused altogether. */
export function isWithinRoute(route: Route, request: IncomingMessage): boolean {
  const { method = '', url: target = '' } = request;
  if (![...READ_METHODS, ...WRITE_METHODS].includes(method)) throw new BlockedError(`A route does not pass ${method}.`);
  const [path = ''] = target.split('?', 1);
  if (!/^[!-~]*$/.test(target) || !isPlainPath(path))
    throw new BlockedError('A route takes a plain path, with no ".." in any spelling and no host.');
  const root = new URL(route.upstream).pathname.replace(/\/$/, '');
  if (path !== root && !path.startsWith(`${root}/`)) return false;
  if (route.readOnly && !isReadRequest(request)) throw new BlockedError(`The route ${route.name} is read-only.`);
  return true;
}

function toCredentialHeader({ auth }: Route, secret: string): { header: string; value: string } {
  if (auth.kind === 'header') return { header: auth.header.toLowerCase(), value: secret };
  const basic = auth.kind === 'basic' && `Basic ${Buffer.from(`${auth.user}:${secret}`).toString('base64')}`;
  return { header: 'authorization', value: basic || `Bearer ${secret}` };
}

/** Lists the strings that must never come back in a response. */
export function listSecretsToMask(route: Route, secret: string): string[] {
  if (route.auth.kind === 'stand-in') return StandIns.parse(JSON.parse(secret)).map((each) => each.secret);
  // If the secret is "token abc", an upstream may echo only "abc".
  const bare = secret.replace(/^\w+ (?=.{8})/, '');
  return [secret, bare, toCredentialHeader(route, secret).value.replace(/^(Basic|Bearer) /, '')];
}

/** Builds the request that the upstream gets, with the credential added. */
export function buildUpstreamRequest(
  route: Route,
  secret: string,
  { url: path = '', headers: given }: IncomingMessage,
): { path: string; headers: IncomingHttpHeaders } {
  // Many servers read an underscore in a header's name as a dash.
  const dashed = (name: string): string => name.replaceAll('_', '-');
  const without = (...names: string[]): IncomingHttpHeaders => {
    const kept = Object.entries(withoutHopByHopHeaders(given)).filter(
      ([name]) => !OVERRIDE_HEADERS.test(dashed(name)) && !names.includes(dashed(name)),
    );
    const ours = { host: new URL(route.upstream).host, connection: 'close', 'accept-encoding': 'identity' };
    return { ...Object.fromEntries(kept), ...ours };
  };
  if (route.auth.kind === 'stand-in')
    return insertSecrets({ path, headers: without() }, StandIns.parse(JSON.parse(secret)));
  const { header, value } = toCredentialHeader(route, secret);
  return { path, headers: { ...without('authorization', dashed(header)), [header]: value } };
}
