import { exec } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { describeConnectionError } from '../../../base/connection-errors.ts';
import { removeWithRetry } from '../../../base/held-files.ts';
import type { HttpClient } from './http-client.ts';

/** The builder's stand-in for npm requests packages from this made-up host. */
const NPM_HOST = 'npm.invalid';
const FORWARDED_REQUEST_HEADERS = /^(accept|authorization|cache-control|if-.*|range|user-agent)$/;
const FORWARDED_RESPONSE_HEADERS = /^(content-(length|range|type)|date|last-modified|location)$/;

export interface RelayOptions {
  client: HttpClient;
  /** The folder into which npm downloads. */
  directory: string;
  signal: AbortSignal;
  /** Receives the cause of a failed request, since the builder sees only an HTTP status. */
  onError(text: string): void;
}

function pickHeaders(names: RegExp, { headers }: IncomingMessage): IncomingMessage['headers'] {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => names.test(name)));
}

async function npmPack(spec: string, { directory, signal }: RelayOptions): Promise<Buffer> {
  // The spec is checked strictly because it goes through a shell, which npm's batch file needs on Windows.
  if (!/^[a-z][a-z\d-]*@\d+\.\d+\.\d+$/.test(spec)) throw new Error('that is not a package at one version');
  await promisify(exec)(`npm pack --loglevel=error ${spec}`, { cwd: directory, signal, windowsHide: true });
  const file = join(directory, `${spec.replace('@', '-')}.tgz`);
  return readFile(file).finally(() => removeWithRetry(file, { force: true }));
}

/** Creates the HTTP proxy for the builder, which has no network card. Its connections arrive over the link. */
export function createRelay(options: RelayOptions): (connection: Duplex) => void {
  const { client, onError } = options;
  const answer = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const url = new URL(request.url ?? '');
    if (request.method !== 'GET') return void response.writeHead(405).end();
    if (url.hostname === NPM_HOST) return void response.end(await npmPack(url.pathname.slice(1), options));
    const upstream = await client.get(url, pickHeaders(FORWARDED_REQUEST_HEADERS, request));
    await pipeline(
      upstream,
      response.writeHead(upstream.statusCode ?? 502, pickHeaders(FORWARDED_RESPONSE_HEADERS, upstream)),
    );
  };
  const server = createServer((request, response) => {
    answer(request, response).catch((error: unknown) => {
      onError(`${request.url}: ${describeConnectionError(error)}`);
      if (response.headersSent) response.destroy();
      else response.writeHead(502).end();
    });
  });
  server.on('connect', async (request, connection, head) => {
    try {
      const upstream = await client.tunnel(new URL(`https://${request.url}`));
      connection.write('HTTP/1.1 200 Connected\r\n\r\n');
      upstream.write(head);
      await pipeline(connection, upstream, connection).catch(() => {});
    } catch (error) {
      onError(`${request.url}: ${describeConnectionError(error)}`);
      connection.end('HTTP/1.1 502 Bad Gateway\r\n\r\n');
    }
  });
  return (connection) =>
    void server.emit(
      'connection',
      connection.on('error', () => {}),
    );
}
