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
import { BlockedError } from '../address-guard.ts';
import { createHangUpSignal, forwardRequest, sendErrorResponse, withoutHopByHopHeaders } from '../proxy.ts';
import { buildUpstreamRequest, isWithinRoute } from './request.ts';
import { buildLinkReplacements, buildSecretMasks, Rewriter } from './rewrite.ts';

/** Gets the gate's approval and connects to the route's upstream. The secret is read only after the approval. */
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
/** These response headers are dropped. A session cookie would be as useful to an attacker as the secret. */
const DROPPED_HEADERS = /^(set-cookie2?|accept-ranges|content-encoding|transfer-encoding|alt-svc)$/;
const TYPES_WITH_LINKS = /^(application\/([\w.+-]+\+)?(json|html)|text\/html)\s*(;|$)/i;

/** A body that cannot be decoded cannot be searched for the secret, so an unknown encoding is refused. */
function createDecoders(headers: IncomingHttpHeaders): Transform[] {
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

/**
 * npm writes links into its lock file, and itself redirects upstream links to its main registry, so they are not
 * rewritten.
 */
function keepsLinks(route: Route, { headers }: IncomingMessage): boolean {
  return route.npm === '' && /^npm\//.test(headers['user-agent'] ?? '');
}

async function relayRequest(
  route: Route,
  open: OpenRoute,
  incoming: IncomingMessage,
  outgoing: ServerResponse,
): Promise<void> {
  const { method = '', url: path = '' } = incoming;
  if (!isWithinRoute(route, incoming)) {
    // This may be a public repository whose name begins like the route's. The guest can fetch it without the
    // credential.
    const location = new URL(route.upstream).origin + path;
    return void outgoing.writeHead(307, { location }).end(`Guesthouse: that is outside the route ${route.name}.\n`);
  }
  const signal = createHangUpSignal(outgoing);
  const { socket, secret } = await open(route, incoming, signal);
  try {
    const response = await forwardRequest(socket, incoming, {
      ...buildUpstreamRequest(route, secret, incoming),
      signal,
    });
    const isEmpty =
      method === 'HEAD' || [204, 304].includes(response.statusCode ?? 0) || response.headers['content-length'] === '0';
    const decoders = isEmpty ? [] : createDecoders(response.headers);
    const masks = buildSecretMasks(route, secret);
    // Masking comes first. Otherwise a link that overlaps the secret would consume its start, and the rest would get
    // through.
    const [masker, linker] = [new Rewriter(masks), new Rewriter(buildLinkReplacements(route))];
    const relinks = TYPES_WITH_LINKS.test(response.headers['content-type'] ?? '') && !keepsLinks(route, incoming);
    // Header names arrive in lower case.
    const secretSpellings = [...masks.keys()].map((spelling) => spelling.toLowerCase());
    const responseHeaders = Object.entries(withoutHopByHopHeaders(response.headers))
      .filter(([name]) => !DROPPED_HEADERS.test(name) && !secretSpellings.some((spelling) => name.includes(spelling)))
      .filter(([name]) => name !== 'content-length' || !(relinks || decoders.length > 0))
      .map(([name, value]) => [name, linker.rewriteText(masker.rewriteText(String(value)))]);
    outgoing.writeHead(response.statusCode ?? 502, Object.fromEntries(responseHeaders));
    await pipeline([
      response,
      ...decoders,
      masker.createStream(),
      ...(relinks ? [linker.createStream()] : []),
      outgoing,
    ]);
  } finally {
    socket.destroy();
  }
}

/**
 * Creates the HTTP server for one route, which listens on no port. It adds the credential to requests and masks it in
 * responses. The route is looked up for each request, since a connection may outlast it.
 */
export function createRelay(findRoute: () => Route | undefined, open: OpenRoute): Server {
  return createServer({ requestTimeout: 0, headersTimeout: 0, requireHostHeader: false }, (incoming, outgoing) => {
    const route = findRoute();
    if (route) relayRequest(route, open, incoming, outgoing).catch((error) => sendErrorResponse(outgoing, error));
    else sendErrorResponse(outgoing, new BlockedError('This route was removed.'));
  });
}
