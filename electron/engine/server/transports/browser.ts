import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { extname, join } from 'node:path';
import { WebSocketServer } from 'ws';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import type { Params, Result } from '../../../protocol/methods.ts';
import type { Connection, Connections } from '../rpc/connection.ts';
import { OneTimeCodes } from './one-time-codes.ts';

const CONTENT_TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
};

interface BrowserServices {
  connections: Connections;
  ownPorts: Set<number>;
  appRoot: string;
}

function contentSecurityPolicy(host: string): string {
  // The terminal sets styles inline.
  const sources = `script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; connect-src 'self' ws://${host}`;
  return `default-src 'none'; ${sources}; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`;
}

async function servePage(request: IncomingMessage, response: ServerResponse, pages: string): Promise<void> {
  const path = (request.url ?? '').replace(/\?.*/s, '').replace(/^\/$/, '/index.html');
  const type = /^(\/assets)?\/\w[\w.-]*$/.test(path) ? CONTENT_TYPES[extname(path)] : undefined;
  const body = type ? await readFile(join(pages, path)).catch(() => null) : null;
  if (!type || !body) return void response.writeHead(404).end();
  response.writeHead(200, {
    'content-type': type,
    'content-security-policy': contentSecurityPolicy(request.headers.host ?? ''),
    'x-content-type-options': 'nosniff',
    'referrer-policy': 'no-referrer',
    'cache-control': 'no-store',
  });
  response.end(body);
}

/**
 * Serves the app on loopback until its opener goes, and returns its address. Any web page can send requests to a
 * loopback port: the Host check stops a rebound name, the Origin check another site, and the token another account.
 */
export async function serveBrowser(
  { connections, ownPorts, appRoot }: BrowserServices,
  opener: Connection,
  { port = 0, launch = false }: Params<'browser/open'>,
): Promise<Result<'browser/open'>> {
  const token = randomBytes(24).toString('base64url');
  const codes = new OneTimeCodes();
  const server = createServer();
  const sockets = new WebSocketServer({ noServer: true, maxPayload: LIMITS.rpcMessage });
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((error) => {
    throw new Failure('usage', `Port ${port} cannot be used (${getErrorMessage(error)}). Choose another.`);
  });
  const actual = (server.address() as AddressInfo).port;
  ownPorts.add(actual);
  const isOurs = ({ headers }: IncomingMessage): boolean =>
    [`127.0.0.1:${actual}`, `localhost:${actual}`].includes(headers.host ?? '');
  const isFromOurPage = (request: IncomingMessage): boolean =>
    isOurs(request) && request.headers.origin === `http://${request.headers.host}`;

  server.on('request', (request, response) => {
    const code = request.method === 'POST' ? /^\/token\?code=(.*)$/.exec(request.url ?? '')?.[1] : undefined;
    if (code === undefined && isOurs(request)) void servePage(request, response, join(appRoot, 'dist', 'renderer'));
    else if (code !== undefined && isFromOurPage(request) && codes.redeem(code))
      response.writeHead(200, { 'content-type': 'text/plain', 'cache-control': 'no-store' }).end(token);
    else response.writeHead(403).end();
  });
  server.on('upgrade', (request, socket, head) => {
    const [given, wanted] = [Buffer.from(request.url ?? ''), Buffer.from(`/rpc?token=${token}`)];
    const allowed = isFromOurPage(request) && given.length === wanted.length && timingSafeEqual(given, wanted);
    if (!allowed) return void socket.on('error', () => {}).end('HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n');
    sockets.handleUpgrade(request, socket, head, (client) => {
      const transport = {
        send: (message: string) => client.send(message),
        unsentBytes: () => client.bufferedAmount,
        close: () => client.terminate(),
      };
      const connection = connections.add(transport, { client: 'browser', variables: opener.caller.variables });
      client.on('message', (data) => connection.receive(data.toString()));
      client.on('error', () => client.terminate()).once('close', () => connection.handleClosed());
    });
  });
  opener.onClose(() => {
    ownPorts.delete(actual);
    for (const client of sockets.clients) client.terminate();
    server.close().closeAllConnections();
  });
  const page = `http://127.0.0.1:${actual}/`;
  return { url: `${page}#token=${token}`, launchUrl: launch ? `${page}#code=${codes.issue()}` : null };
}
