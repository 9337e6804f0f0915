import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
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

const TOKEN_NAME = 'guesthouse-preview';

/**
 * Makes a listener serve one port of the sandbox to an outside browser, and returns the URL. Cookies ignore ports, so
 * the preview gets a random host name: other local servers never get its cookie, and the sandbox never gets theirs.
 */
export function servePublishedPreview(
  { server, port: listenerPort }: PreviewListener,
  port: number,
  dial: DialGuest,
): string {
  const token = newToken();
  const tokenPair = `${TOKEN_NAME}=${token}`;
  const host = `${newToken().slice(0, 12)}.localhost:${listenerPort}`;
  const [outside, inside] = [`http://${host}`, `http://localhost:${port}`];

  /**
   * Checks a request and rewrites it for the sandbox. The token stops other accounts, the Host check stops DNS
   * rebinding, and the origin checks stop other pages in the same browser.
   */
  function authorize({ url = '', headers }: IncomingMessage): {
    path: string;
    headers: IncomingHttpHeaders;
    isEntry: boolean;
  } {
    const [, before = '', given] = new RegExp(`^(.*)[?&](${TOKEN_NAME}=\\w+)$`).exec(url) ?? [];
    const isEntry = equalsInConstantTime(given, tokenPair);
    const cookies = headers.cookie?.split(/;\s*/) ?? [];
    const isOwnPage =
      cookies.some((cookie) => equalsInConstantTime(cookie, tokenPair)) &&
      ['same-origin', 'none'].includes(String(headers['sec-fetch-site'] ?? 'none')) &&
      (headers.origin ?? outside) === outside;
    if (headers.host !== host || !url.startsWith('/') || !(isEntry || isOwnPage))
      throw new BlockedError('Open the whole address that Guesthouse gave for this preview.');
    // Development servers refuse host names that they do not know.
    const translated = {
      ...headers,
      host: `localhost:${port}`,
      origin: headers.origin?.replace(outside, inside),
      referer: headers.referer?.replace(outside, inside).replace(tokenPair, ''),
      cookie: cookies.filter((cookie) => !cookie.startsWith(`${TOKEN_NAME}=`)).join('; ') || undefined,
    };
    const present = Object.entries(translated).filter(([, value]) => value !== undefined);
    return { path: isEntry ? before : url, headers: Object.fromEntries(present), isEntry };
  }

  async function forward(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const { path, headers, isEntry } = authorize(incoming);
    const signal = createHangUpSignal(outgoing);
    const guest = await dial();
    try {
      const response = await forwardRequest(guest, incoming, {
        path,
        headers: withoutHopByHopHeaders(headers),
        signal,
      });
      const { location, 'set-cookie': cookies = [] } = response.headers;
      if (location?.startsWith(`${inside}/`)) response.headers.location = location.replace(inside, outside);
      if (isEntry) response.headers['set-cookie'] = [...cookies, `${tokenPair}; Path=/; HttpOnly; SameSite=Strict`];
      await forwardResponse(response, outgoing);
    } finally {
      guest.destroy();
    }
  }

  async function upgrade(incoming: IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
    const { path, headers } = authorize(incoming);
    const guest = await dial();
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    guest.write(`${incoming.method} ${path} HTTP/1.1\r\n${lines.join('')}\r\n`, 'latin1');
    guest.write(head);
    pipeBothWays(client, guest);
  }

  server.on('request', (incoming, outgoing) =>
    forward(incoming, outgoing).catch((error) => sendErrorResponse(outgoing, error)),
  );
  server.on('upgrade', (incoming, client, head) =>
    upgrade(incoming, client, head).catch((error) => sendErrorOnSocket(client, error)),
  );
  return `${outside}/?${tokenPair}`;
}
