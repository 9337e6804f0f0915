import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Result } from '../../../protocol/methods.ts';
import { BlockedError } from '../address-guard.ts';
import {
  createHangUpSignal,
  forwardRequest,
  forwardResponse,
  sendErrorOnSocket,
  sendErrorResponse,
  withoutHopByHopHeaders,
} from '../proxy.ts';
import { type DialGuest, equalsInConstantTime, newToken, type PreviewListener, pipeBothWays } from './listener.ts';

const USER = 'preview';
const CHALLENGE = 'Basic realm="Guesthouse"';

/**
 * Makes a listener the proxy of an isolated browser view, in which `localhost:port` is the sandbox's port and no other
 * host exists. It resolves no name and dials no host. The password keeps other accounts and web pages out.
 */
export function serveIsolatedPreview(
  { server, port: proxyPort }: PreviewListener,
  port: number,
  dial: DialGuest,
): Result<'preview/isolate'> {
  const password = newToken();
  const hosts = [`localhost:${port}`, `127.0.0.1:${port}`];
  const wrongHostError = new BlockedError(`This preview reaches only port ${port} of the sandbox.`);
  const isAuthenticated = ({ headers }: IncomingMessage): boolean =>
    equalsInConstantTime(headers['proxy-authorization'], `Basic ${btoa(`${USER}:${password}`)}`);

  async function forward(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const url = URL.parse(incoming.url ?? '');
    if (url?.protocol !== 'http:' || !hosts.includes(`${url.hostname}:${url.port || 80}`)) throw wrongHostError;
    const options = {
      path: url.pathname + url.search,
      headers: withoutHopByHopHeaders(incoming.headers),
      signal: createHangUpSignal(outgoing),
    };
    const guest = await dial();
    await forwardRequest(guest, incoming, options)
      .then((response) => forwardResponse(response, outgoing))
      .finally(() => guest.destroy());
  }

  server.on('request', (incoming, outgoing) => {
    if (isAuthenticated(incoming)) forward(incoming, outgoing).catch((error) => sendErrorResponse(outgoing, error));
    else outgoing.writeHead(407, { 'proxy-authenticate': CHALLENGE }).end();
  });
  // A browser sends a WebSocket through a proxy with CONNECT.
  server.on('connect', (incoming, client, head) => {
    if (!isAuthenticated(incoming))
      return void client
        .resume()
        .end(`HTTP/1.1 407 No\r\nProxy-Authenticate: ${CHALLENGE}\r\nConnection: close\r\n\r\n`);
    if (!hosts.includes(incoming.url ?? '')) return sendErrorOnSocket(client, wrongHostError);
    dial().then(
      (guest) => {
        client.write('HTTP/1.1 200 Connection established\r\n\r\n');
        guest.write(head);
        pipeBothWays(client, guest);
      },
      (error) => sendErrorOnSocket(client, error),
    );
  });
  return { proxyPort, user: USER, password };
}
