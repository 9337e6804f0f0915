import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Result } from '../../../protocol/methods.ts';
import { Blocked } from '../guard.ts';
import { answerWith, endToEnd, exchange, hangUpOf, passOn, refuseOn } from '../proxy.ts';
import { type Dial, type Door, isSame, newToken, splice } from './door.ts';

const USER = 'preview';
const CHALLENGE = 'Basic realm="Guesthouse"';

/**
 * Makes a listener the proxy of an isolated browser view, in which `localhost:port` is the sandbox's port and no other
 * host exists. It resolves no name and dials no host. The password keeps other accounts and web pages out.
 */
export function serveIsolated({ server, port: proxyPort }: Door, port: number, dial: Dial): Result<'preview/isolate'> {
  const password = newToken();
  const hosts = [`localhost:${port}`, `127.0.0.1:${port}`];
  const elsewhere = new Blocked(`This preview reaches only port ${port} of the sandbox.`);
  const isKnown = ({ headers }: IncomingMessage): boolean =>
    isSame(headers['proxy-authorization'], `Basic ${btoa(`${USER}:${password}`)}`);

  async function forward(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const url = URL.parse(incoming.url ?? '');
    if (url?.protocol !== 'http:' || !hosts.includes(`${url.hostname}:${url.port || 80}`)) throw elsewhere;
    const options = {
      path: url.pathname + url.search,
      headers: endToEnd(incoming.headers),
      signal: hangUpOf(outgoing),
    };
    const guest = await dial();
    await exchange(guest, incoming, options)
      .then((response) => passOn(response, outgoing))
      .finally(() => guest.destroy());
  }

  server.on('request', (incoming, outgoing) => {
    if (isKnown(incoming)) forward(incoming, outgoing).catch((error) => answerWith(outgoing, error));
    else outgoing.writeHead(407, { 'proxy-authenticate': CHALLENGE }).end();
  });
  // A browser sends a WebSocket through a proxy with CONNECT.
  server.on('connect', (incoming, client, head) => {
    if (!isKnown(incoming))
      return void client
        .resume()
        .end(`HTTP/1.1 407 No\r\nProxy-Authenticate: ${CHALLENGE}\r\nConnection: close\r\n\r\n`);
    if (!hosts.includes(incoming.url ?? '')) return refuseOn(client, elsewhere);
    dial().then(
      (guest) => {
        client.write('HTTP/1.1 200 Connection established\r\n\r\n');
        guest.write(head);
        splice(client, guest);
      },
      (error) => refuseOn(client, error),
    );
  });
  return { proxyPort, user: USER, password };
}
