import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Failure } from '../../../../../protocol/failure.ts';
import { SUGGESTED_REDIRECT } from '../../../../../protocol/mcp.ts';

const LOOPBACK_ADDRESS = /^http:\/\/(?:127\.0\.0\.1|localhost):([1-9]\d*)(?:\/[\w./-]*)?$/;

/** The pages are fixed plain text, so nothing that a request holds is shown. */
const HEADERS = {
  'content-type': 'text/plain; charset=utf-8',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
  connection: 'close',
};

export interface RedirectListener extends Disposable {
  address: string;
}

/**
 * Listens on loopback for the browser's return from one sign-in. `onReturn` says whether a query belongs to that
 * sign-in. While the port is among `ownPorts`, the egress proxy refuses it to every sandbox, whatever the rules say.
 */
export async function listenForRedirect(
  wanted: string | undefined,
  ownPorts: Set<number>,
  onReturn: (query: URLSearchParams) => boolean,
): Promise<RedirectListener> {
  const wantedPort = wanted === undefined ? 0 : Number(LOOPBACK_ADDRESS.exec(wanted)?.[1]);
  if (!(wantedPort <= 65_535))
    throw new Failure('usage', `The redirect address must name this computer and a port, like ${SUGGESTED_REDIRECT}.`);
  const server = createServer(({ method, url = '' }, response) => {
    const query = URL.parse(url, 'http://127.0.0.1')?.searchParams;
    if (method === 'GET' && query && onReturn(query))
      response.writeHead(200, HEADERS).end('You can close this page. Guesthouse shows whether the sign-in worked.\n');
    else response.writeHead(400, HEADERS).end('This is not the sign-in that Guesthouse is waiting for.\n');
  });
  await once(server.listen(wantedPort, '127.0.0.1'), 'listening').catch((error) => {
    throw new Failure('usage', `Port ${wantedPort} cannot be used (${error.code}). Free it, or name another.`);
  });
  const { port } = server.address() as AddressInfo;
  ownPorts.add(port);
  return {
    address: wanted ?? `http://127.0.0.1:${port}/callback`,
    [Symbol.dispose]() {
      server.close();
      // The page that ended the sign-in is written first.
      setImmediate(() => server.closeAllConnections());
      ownPorts.delete(port);
    },
  };
}
