import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { join } from 'node:path';
import { KEY } from './model.ts';

/**
 * A company's proxy on loopback, with a password and a certificate authority of its own. It connects to nothing: it
 * answers for every host itself, by repeating the request. As model.test it passes requests on to the mock model.
 * `sites` has a request handler for any host that should answer otherwise.
 */
export async function startCompanyProxy(directory, modelUrl, sites = {}) {
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(directory, name));
  const names = `subjectAltName=${['secure.test', 'model.test', ...Object.keys(sites)].map((name) => `DNS:${name}`)}`;
  execFileSync(
    'openssl',
    [
      ...'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=Company'.split(' '),
      '-addext',
      names,
      '-keyout',
      key,
      '-out',
      cert,
    ],
    { stdio: 'ignore' },
  );
  const seen = [];

  async function answer(request, response) {
    if (Object.hasOwn(sites, request.headers.host)) return sites[request.headers.host](request, response);
    const body = Buffer.concat(await request.toArray());
    if (request.url.endsWith('/endless')) return response.write('flowing\n');
    if (request.url.endsWith('/large')) return response.end(Buffer.alloc(5_000_000, 'x'));
    if (request.headers.host !== 'model.test')
      return response.end(`${request.headers.host} got ${body.length} bytes\n`);
    const reply = await fetch(`${modelUrl}/chat/completions`, {
      method: 'POST',
      body,
      headers: { authorization: `Bearer ${KEY}`, 'content-type': 'application/json' },
    });
    response.writeHead(reply.status, { 'content-type': 'text/event-stream' }).end(await reply.text());
  }
  const admits = (request) => {
    seen.push(`${request.method} ${request.url}`);
    return request.headers['proxy-authorization'] === `Basic ${btoa('me:proxy-password')}`;
  };
  const secure = createSecureServer({ key: readFileSync(key), cert: readFileSync(cert) }, answer);
  const proxy = createServer((request, response) =>
    admits(request) ? answer(request, response) : response.writeHead(407).end(),
  );
  proxy.on('connect', (request, socket) => {
    socket.on('error', () => {});
    if (admits(request)) socket.write('HTTP/1.1 200 OK\r\n\r\n', () => secure.emit('connection', socket));
    else socket.end('HTTP/1.1 407 No\r\n\r\n');
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const url = `http://me:proxy-password@127.0.0.1:${proxy.address().port}`;
  return {
    seen,
    cert,
    port: proxy.address().port,
    env: { http_proxy: url, https_proxy: url, no_proxy: '', NO_PROXY: '' },
    stop: () => proxy.close().closeAllConnections(),
  };
}
