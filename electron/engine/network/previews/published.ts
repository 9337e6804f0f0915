import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { Blocked } from '../guard.ts';
import { answerWith, endToEnd, exchange, hangUpOf, passOn, refuseOn } from '../proxy.ts';
import { type Dial, type Door, isSame, newToken, splice } from './door.ts';

const KEY = 'guesthouse-preview';

/**
 * Makes a listener serve one port of the sandbox to an outside browser, and returns the URL. Cookies ignore ports, so
 * the preview gets a random host name: other local servers never get its cookie, and the sandbox never gets theirs.
 */
export function servePublished({ server, port: doorPort }: Door, port: number, dial: Dial): string {
  const token = newToken();
  const pass = `${KEY}=${token}`;
  const host = `${newToken().slice(0, 12)}.localhost:${doorPort}`;
  const [outside, inside] = [`http://${host}`, `http://localhost:${port}`];

  /**
   * Checks a request and rewrites it for the sandbox. The token stops other accounts, the Host check stops DNS
   * rebinding, and the origin checks stop other pages in the same browser.
   */
  function admit({ url = '', headers }: IncomingMessage): {
    path: string;
    headers: IncomingHttpHeaders;
    isEntry: boolean;
  } {
    const [, before = '', given] = new RegExp(`^(.*)[?&](${KEY}=\\w+)$`).exec(url) ?? [];
    const isEntry = isSame(given, pass);
    const cookies = headers.cookie?.split(/;\s*/) ?? [];
    const isOwnPage =
      cookies.some((cookie) => isSame(cookie, pass)) &&
      ['same-origin', 'none'].includes(String(headers['sec-fetch-site'] ?? 'none')) &&
      (headers.origin ?? outside) === outside;
    if (headers.host !== host || !url.startsWith('/') || !(isEntry || isOwnPage))
      throw new Blocked('Open the whole address that Guesthouse gave for this preview.');
    // Development servers refuse host names that they do not know.
    const translated = {
      ...headers,
      host: `localhost:${port}`,
      origin: headers.origin?.replace(outside, inside),
      referer: headers.referer?.replace(outside, inside).replace(pass, ''),
      cookie: cookies.filter((cookie) => !cookie.startsWith(`${KEY}=`)).join('; ') || undefined,
    };
    const present = Object.entries(translated).filter(([, value]) => value !== undefined);
    return { path: isEntry ? before : url, headers: Object.fromEntries(present), isEntry };
  }

  async function forward(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const { path, headers, isEntry } = admit(incoming);
    const signal = hangUpOf(outgoing);
    const guest = await dial();
    try {
      const response = await exchange(guest, incoming, { path, headers: endToEnd(headers), signal });
      const { location, 'set-cookie': cookies = [] } = response.headers;
      if (location?.startsWith(`${inside}/`)) response.headers.location = location.replace(inside, outside);
      if (isEntry) response.headers['set-cookie'] = [...cookies, `${pass}; Path=/; HttpOnly; SameSite=Strict`];
      await passOn(response, outgoing);
    } finally {
      guest.destroy();
    }
  }

  async function upgrade(incoming: IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
    const { path, headers } = admit(incoming);
    const guest = await dial();
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    guest.write(`${incoming.method} ${path} HTTP/1.1\r\n${lines.join('')}\r\n`, 'latin1');
    guest.write(head);
    splice(client, guest);
  }

  server.on('request', (incoming, outgoing) =>
    forward(incoming, outgoing).catch((error) => answerWith(outgoing, error)),
  );
  server.on('upgrade', (incoming, client, head) =>
    upgrade(incoming, client, head).catch((error) => refuseOn(client, error)),
  );
  return `${outside}/?${pass}`;
}
