import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { duplexPair } from 'node:stream';
import { text } from 'node:stream/consumers';
import tls from 'node:tls';
import { expect, onTestFinished, test, vi } from 'vitest';
import { NEVER_ABORTED } from '../../../base/abort.ts';
import { HttpClient } from './http-client.ts';
import { createRelay } from './relay.ts';

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return server.address().port;
}

/** A company's network: a proxy with a password, behind which lies a mirror with the company's own certificate. */
async function company() {
  const directory = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  const usual = tls.getCACertificates();
  onTestFinished(() => {
    rmSync(directory, { recursive: true });
    tls.setDefaultCACertificates(usual);
    vi.unstubAllEnvs();
  });
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=mirror.invalid';
  execFileSync('openssl', request.split(' '), { cwd: directory, stdio: 'ignore' });
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(directory, name), 'utf8'));
  const mirror = await listening(
    createSecureServer({ key, cert }, ({ url }, response) => response.end(`secure ${url}`)),
  );
  const mayPass = ({ headers }) => headers['proxy-authorization'] === `Basic ${btoa('me:p@ss')}`;
  const proxy = createServer((asked, response) => response.writeHead(mayPass(asked) ? 200 : 407).end(asked.url));
  proxy.on('connect', (asked, socket) => {
    socket.on('error', () => {});
    if (!mayPass(asked) || asked.url !== 'mirror.invalid:443') return socket.end('HTTP/1.1 403 No\r\n\r\n');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(connect(mirror, '127.0.0.1').on('error', () => {})).pipe(socket);
  });
  const address = `http://me:p%40ss@127.0.0.1:${await listening(proxy)}`;
  for (const [name, value] of Object.entries({ http_proxy: address, https_proxy: address, no_proxy: 'none.invalid' }))
    vi.stubEnv(name, value);
  return { directory, cert };
}

test("downloads go through the host's proxy, and trust its authorities and no others", async () => {
  const { cert } = await company();
  using wary = new HttpClient(NEVER_ABORTED);
  expect(`${await wary.download('http://mirror.invalid/a', 100)}`).toBe('http://mirror.invalid/a');
  await expect(wary.download('https://mirror.invalid/a', 100)).rejects.toThrow('self-signed');
  tls.setDefaultCACertificates([cert]);
  using trusting = new HttpClient(NEVER_ABORTED);
  expect(`${await trusting.download('https://mirror.invalid/a', 100)}`).toBe('secure /a');
  vi.stubEnv('https_proxy', 'socks5://me:secret@127.0.0.1:1');
  expect(() => new HttpClient(NEVER_ABORTED)).toThrow(/^The proxy in https_proxy cannot be used[^@]*$/);
});

test("the builder's requests and tunnels go the same way, and a fault's cause is told", async () => {
  const { directory, cert } = await company();
  using web = new HttpClient(NEVER_ABORTED);
  const faults = [];
  const relay = createRelay({ client: web, directory, signal: NEVER_ABORTED, onError: (fault) => faults.push(fault) });
  const ask = (line) => {
    const [guest, host] = duplexPair();
    relay(host);
    guest.write(`${line} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n`);
    return guest;
  };
  expect(await text(ask('GET http://mirror.invalid/b'))).toMatch(/^HTTP\/1.1 200.*http:\/\/mirror.invalid\/b/s);

  const socket = ask('CONNECT mirror.invalid:443');
  expect(`${await once(socket, 'data')}`).toMatch(/^HTTP\/1.1 200/);
  const secure = tls.connect({ socket, servername: 'mirror.invalid', ca: cert });
  secure.write('GET /c HTTP/1.0\r\n\r\n');
  expect(await text(secure)).toMatch(/secure \/c$/);

  for (const line of ['CONNECT other.invalid:443', 'GET http://npm.invalid/a@1.0.0;true'])
    expect(await text(ask(line))).toMatch(/^HTTP\/1.1 502/);
  expect(faults).toEqual([
    "other.invalid:443: this computer's proxy answered 403",
    'http://npm.invalid/a@1.0.0;true: that is not a package at one version',
  ]);
});
