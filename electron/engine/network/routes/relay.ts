import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type Server,
  type ServerResponse,
} from 'node:http';
import type { Duplex, Transform } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createBrotliDecompress, createUnzip, createZstdDecompress } from 'node:zlib';
import type { Route } from '../../../protocol/network.ts';
import { Blocked } from '../guard.ts';
import { answerWith, endToEnd, exchange, hangUpOf } from '../proxy.ts';
import { isBelow, requestFor } from './request.ts';
import { linksFor, masksFor, Rewriter } from './rewrite.ts';

/** Passes the gate and connects, with TLS. Only then is the secret read. */
export type OpenRoute = (
  route: Route,
  request: IncomingMessage,
  signal: AbortSignal,
) => Promise<{ socket: Duplex; secret: string }>;

const DECODERS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
  ['zstd', createZstdDecompress],
]);
/** A session cookie would be as good as the secret. */
const WITHHELD = /^(set-cookie2?|accept-ranges|content-encoding|transfer-encoding|alt-svc)$/;
const HAS_LINKS = /^(application\/([\w.+-]+\+)?(json|html)|text\/html)\s*(;|$)/i;

/** What cannot be decoded cannot be searched for the secret, and so does not pass. */
function decodersOf(headers: IncomingHttpHeaders): Transform[] {
  const names = `${headers['content-encoding'] ?? ''},${headers['transfer-encoding'] ?? ''}`
    .toLowerCase()
    .split(/[\s,]+/)
    .filter((name) => !['', 'identity', 'chunked'].includes(name));
  return names.reverse().map((name) => {
    const decoder = DECODERS.get(name);
    if (!decoder || names.length > 2)
      throw new Error('The upstream answered in an encoding that a route cannot check.');
    return decoder();
  });
}

/** npm writes links into its lock file, and turns to its main registry by itself for those that name the upstream. */
function keepsLinks(route: Route, { headers }: IncomingMessage): boolean {
  return route.npm === '' && /^npm\//.test(headers['user-agent'] ?? '');
}

async function relay(
  route: Route,
  open: OpenRoute,
  incoming: IncomingMessage,
  outgoing: ServerResponse,
): Promise<void> {
  const { method = '', url: path = '' } = incoming;
  if (!isBelow(route, incoming)) {
    // Such as a public repository whose name begins like the route's. The guest can ask for it by itself.
    const location = new URL(route.upstream).origin + path;
    return void outgoing.writeHead(307, { location }).end(`Guesthouse: that is outside the route ${route.name}.\n`);
  }
  const signal = hangUpOf(outgoing);
  const { socket, secret } = await open(route, incoming, signal);
  try {
    const response = await exchange(socket, incoming, { ...requestFor(route, secret, incoming), signal });
    const isEmpty =
      method === 'HEAD' || [204, 304].includes(response.statusCode ?? 0) || response.headers['content-length'] === '0';
    const decoders = isEmpty ? [] : decodersOf(response.headers);
    const masks = masksFor(route, secret);
    // Masking comes first, or a link that runs into the secret would take its first characters and hide the rest.
    const [masker, linker] = [new Rewriter(masks), new Rewriter(linksFor(route))];
    const relinks = HAS_LINKS.test(response.headers['content-type'] ?? '') && !keepsLinks(route, incoming);
    // The names of headers arrive in lower case.
    const telltales = [...masks.keys()].map((spelling) => spelling.toLowerCase());
    const answer = Object.entries(endToEnd(response.headers))
      .filter(([name]) => !WITHHELD.test(name) && !telltales.some((spelling) => name.includes(spelling)))
      .filter(([name]) => name !== 'content-length' || !(relinks || decoders.length > 0))
      .map(([name, value]) => [name, linker.text(masker.text(String(value)))]);
    outgoing.writeHead(response.statusCode ?? 502, Object.fromEntries(answer));
    await pipeline([response, ...decoders, masker.stream(), ...(relinks ? [linker.stream()] : []), outgoing]);
  } finally {
    socket.destroy();
  }
}

/** An HTTP server that listens nowhere. It asks for its route at each request, since a connection may outlast it. */
export function createRelay(current: () => Route | undefined, open: OpenRoute): Server {
  return createServer({ requestTimeout: 0, headersTimeout: 0, requireHostHeader: false }, (incoming, outgoing) => {
    const route = current();
    if (route) relay(route, open, incoming, outgoing).catch((error) => answerWith(outgoing, error));
    else answerWith(outgoing, new Blocked('This route was removed.'));
  });
}
