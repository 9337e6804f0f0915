import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type RequestOptions,
  request,
  type Server,
  type ServerResponse,
} from 'node:http';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { describeConnectionError } from '../base/connection-errors.ts';
import { canonicalHost, parseHostPattern } from '../gate/verdict/hosts.ts';
import { BlockedError, type NetworkTarget } from './address-guard.ts';
import { pipeTunnel, type TunnelOptions } from './tunnel/tunnel.ts';
import type { Upstream } from './upstream.ts';

/** Opens the upstream connection for one request of the guest. The signal aborts when the guest hangs up. */
export type OpenUpstream = (
  target: NetworkTarget,
  asTunnel: boolean,
  guest: Duplex,
  signal: AbortSignal,
) => Promise<Upstream>;

/** Returns the options with which a tunnel to this target is inspected. */
export type GetTunnelOptions = (target: NetworkTarget) => TunnelOptions;

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|upgrade|max-forwards)$/;

export function withoutHopByHopHeaders(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name)));
}

function toErrorResponse(error: unknown): [status: number, body: string] {
  return [error instanceof BlockedError ? 403 : 502, `Guesthouse: ${describeConnectionError(error)}\n`];
}

/** Sends a client the reason why its request failed, or cuts the response if it has already begun. */
export function sendErrorResponse(outgoing: ServerResponse, error: unknown): void {
  const [status, body] = toErrorResponse(error);
  if (outgoing.headersSent) outgoing.destroy();
  else outgoing.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' }).end(body);
}

/** Sends an error response on a raw socket, after CONNECT or an upgrade. */
export function sendErrorOnSocket(client: Duplex, error: unknown): void {
  const [status, body] = toErrorResponse(error);
  const head = `HTTP/1.1 ${status} Refused by Guesthouse\r\nContent-Length: ${Buffer.byteLength(body)}\r\nConnection: close`;
  client.resume().end(`${head}\r\n\r\n${body}`);
}

export function createHangUpSignal(outgoing: ServerResponse): AbortSignal {
  const hungUp = new AbortController();
  outgoing.once('close', () => hungUp.abort());
  return hungUp.signal;
}

/** Forwards a request and its body over `socket`, and resolves when the response's headers arrive. */
export function forwardRequest(
  socket: Duplex,
  incoming: IncomingMessage,
  options: RequestOptions,
): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const onward = request({ ...options, method: incoming.method, createConnection: () => socket });
    onward.on('error', reject).once('response', resolve);
    // This also covers a server that switches protocols, which fires none of the events above.
    onward.once('close', () => reject(new Error('the server hung up')));
    incoming.pipe(onward);
  });
}

export async function forwardResponse(response: IncomingMessage, outgoing: ServerResponse): Promise<void> {
  outgoing.writeHead(response.statusCode ?? 502, withoutHopByHopHeaders(response.headers)).flushHeaders();
  await pipeline(response, outgoing);
}

async function handleRequest(open: OpenUpstream, incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
  const url = URL.parse(incoming.url ?? '');
  const host = url?.protocol === 'http:' ? canonicalHost(url.hostname) : null;
  if (!url || !host) throw new BlockedError('This is a proxy. It takes full http:// addresses, and CONNECT.');
  // The response to TRACE echoes the request, which would reveal the password of a company's proxy.
  if (incoming.method === 'TRACE') throw new BlockedError('TRACE is not passed on.');
  const signal = createHangUpSignal(outgoing);
  const { socket, proxyHeaders } = await open({ host, port: Number(url.port || 80) }, false, incoming.socket, signal);
  // The Host header is overwritten, so that an allowed server cannot be asked for another site.
  const headers = { ...withoutHopByHopHeaders(incoming.headers), ...proxyHeaders, host: url.host, connection: 'close' };
  const path = `${proxyHeaders ? url.origin : ''}${url.pathname}${url.search}`;
  await forwardRequest(socket, incoming, { path, headers, signal })
    .then(async (response) => {
      const { statusCode = 502 } = response;
      // A proxy's own error page may quote the request, with the proxy's password.
      const mayQuote = Object.keys(proxyHeaders ?? {}).length > 0 && statusCode >= 400 && statusCode !== 404;
      if (!mayQuote) await forwardResponse(response, outgoing);
      else
        outgoing
          .writeHead(statusCode)
          .end('Guesthouse: the text of this error is withheld, since a proxy may have written it.\n');
    })
    .finally(() => socket.destroy());
}

async function handleConnect(
  open: OpenUpstream,
  getTunnelOptions: GetTunnelOptions,
  incoming: IncomingMessage,
  guest: Duplex,
  head: Buffer,
): Promise<void> {
  const { host, port, wildcard } = parseHostPattern(incoming.url ?? '') ?? {};
  if (!host || !port || wildcard) throw new BlockedError('CONNECT takes a host and a port.');
  // The guest's connection is a channel of the VM's SSH link, which shows that a client gave up only by ending its
  // input. A stream emits `end` only while it is being read.
  const hungUp = new AbortController();
  const peek = (): void => void guest.read(0);
  const abort = (): void => hungUp.abort();
  guest.on('readable', peek).once('end', abort).once('close', abort);
  const { socket } = await open({ host, port }, true, guest, hungUp.signal).finally(() => guest.off('readable', peek));
  if (guest.destroyed) return void socket.destroy();
  guest.write('HTTP/1.1 200 Connection established\r\n\r\n');
  pipeTunnel(guest, head, socket, getTunnelOptions({ host, port }));
}

/** Creates an HTTP proxy that listens on no port. The guest's connections are handed to it as `connection` events. */
export function createProxy(open: OpenUpstream, getTunnelOptions: GetTunnelOptions): Server {
  // There are no timeouts, because a request may wait a minute for approval and an upload may take any time.
  const server = createServer({ requestTimeout: 0, headersTimeout: 0, requireHostHeader: false });
  server.on('request', (incoming, outgoing) =>
    handleRequest(open, incoming, outgoing).catch((error) => sendErrorResponse(outgoing, error)),
  );
  server.on('connect', (incoming, guest, head) =>
    handleConnect(open, getTunnelOptions, incoming, guest, head).catch((error) => sendErrorOnSocket(guest, error)),
  );
  return server;
}
