import { randomBytes } from 'node:crypto';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { brotliCompressSync, deflateSync, gzipSync, zstdCompressSync } from 'node:zlib';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { listenOnLoopback, sendHttpRequest } from '../../../../e2e/support/http.ts';
import { createRelay } from './relay.ts';
import { buildSecretMasks, Rewriter } from './rewrite.ts';

const SECRET = 'm-S3cret/va+lue';
const MASK = '*'.repeat(SECRET.length);
const ROUTE = {
  name: 'api',
  upstream: 'https://api.test/team',
  address: 'http://127.0.0.1:29001/team',
  auth: { kind: 'bearer' },
  npm: null,
};

/** Starts a relay whose upstream always responds with `answer`. */
async function start(answer = (_request, response) => response.end(), terms = {}) {
  const seen = [];
  const upstream = createServer(async (request, response) => {
    seen.push({ method: request.method, url: request.url, headers: request.headers, body: await text(request) });
    answer(request, response);
  });
  const upstreamPort = await listenOnLoopback(upstream);
  const relay = createRelay(
    () => ({ ...ROUTE, ...terms }),
    async () => ({ socket: connect(upstreamPort, '127.0.0.1'), secret: SECRET }),
  );
  const port = await listenOnLoopback(relay);
  onTestFinished(() => [upstream, relay].forEach((server) => void server.close().closeAllConnections()));
  return { seen, port, send: (path, options?) => sendHttpRequest(port, path, options) };
}

test.each([
  [{ kind: 'bearer' }, { authorization: `Bearer ${SECRET}` }],
  [{ kind: 'basic', user: 'me' }, { authorization: `Basic ${btoa(`me:${SECRET}`)}` }],
  [{ kind: 'header', header: 'X-Api-Key' }, { 'x-api-key': SECRET }],
])('%j is added, and no header of the guest steers the request', async (auth, added) => {
  const { seen, send } = await start(undefined, { auth });
  const steering = [
    'Authorization',
    'X-Forwarded-Host',
    'X_Original_URL',
    'X-HTTP-Method-Override',
    'Range',
    'Forwarded',
  ];
  const headers = {
    ...Object.fromEntries([...steering, ...Object.keys(added)].map((name) => [name, 'x'])),
    ...{ host: 'other.test', accept: 'a/b', 'accept-encoding': 'dcb' },
  };
  await send('/team/@scope%2fname?next=../x', { method: 'PUT', body: 'four', headers });
  const ours = { host: 'api.test', connection: 'close', 'accept-encoding': 'identity' };
  expect(seen).toEqual([
    {
      method: 'PUT',
      url: '/team/@scope%2fname?next=../x',
      body: 'four',
      headers: { ...ours, ...added, accept: 'a/b', 'content-length': '4' },
    },
  ]);
});

test('no spelling of a step upwards, other host or other method reaches the upstream', async () => {
  const { seen, send } = await start();
  const steps = ['..', '%2e%2E', '.%2e', '%252e%252e', '%25%32%65.', '..;x', '..%20', '...', '..%00', '%c0%ae%c0%ae'];
  const paths = [
    ...[...steps, '%u002e%u002e', '%ef%bc%8e%ef%bc%8e', '%2525252525252e.'].map((step) => `/team/${step}/admin`),
    ...['/team/..', '/team/a%2f..%2f..%2fadmin', '/team/..%5cadmin', '/team/..\\admin', '/team/a#/b', '/team/%0d%0a'],
    ...['http://other.test/team/a', 'https://api.test/team/a', '*'],
  ];
  const statuses = await Promise.all(paths.map(async (path) => [path, (await send(path)).status]));
  expect(statuses).toEqual(paths.map((path) => [path, 403]));
  for (const method of ['TRACE', 'PROPFIND', 'MOVE']) expect((await send('/team/a', { method })).status).toBe(403);
  await expect(send('api.test:443', { method: 'CONNECT' })).rejects.toThrow('socket hang up');
  expect(seen).toEqual([]);
  for (const path of ['/team', '/team/a..b/v1...v2', '/team/.well-known', '/team/100%25', '/team/caf%C3%A9'])
    expect([path, (await send(path)).status]).toEqual([path, 200]);
});

test('a path beside the route is sent to the real address, without the secret', async () => {
  const { seen, send } = await start();
  for (const path of ['/team-b/a', '/', '//other.test/team', '/%74eam/a'])
    expect(await send(path)).toMatchObject({ status: 307, headers: { location: `https://api.test${path}` } });
  expect(seen).toEqual([]);
});

test("a read-only route passes reads and git's fetch", async () => {
  const { send } = await start(undefined, { readOnly: true });
  const requests = ['GET /team/a', 'POST /team/git-upload-pack', 'POST /team/git-receive-pack', 'DELETE /team/a'];
  const headers = { 'content-type': 'application/x-git-upload-pack-request' };
  const statuses = [];
  for (const [method, path] of [...requests, 'POST /team/a?/git-upload-pack'].map((line) => line.split(' ')))
    statuses.push((await send(path, { method, headers })).status);
  expect(statuses).toEqual([200, 200, 403, 403, 403]);
  expect((await send('/team/files/git-upload-pack', { method: 'POST', body: '{}' })).status).toBe(403);
});

test('a redirect is not followed, and leads back to the route only from below its path', async () => {
  const { seen, send } = await start((request, response) =>
    response.writeHead(302, { location: request.headers['x-to'] }).end(),
  );
  const follow = async (to) => (await send('/team/a', { headers: { 'x-to': to } })).headers.location;
  expect(await follow('https://api.test/team/b')).toBe('http://127.0.0.1:29001/team/b');
  expect(await follow(`https://files.test/b?key=${SECRET}`)).toBe(`https://files.test/b?key=${MASK}`);
  expect(seen).toHaveLength(2);
});

test('an echo of the secret is masked in the status, the headers and the body, and cookies stay behind', async () => {
  const { send } = await start((_request, response) => {
    const named = `x-${Buffer.from(SECRET).toString('hex')}`;
    response.writeHead(401, SECRET, {
      'x-echo': SECRET,
      [named]: '1',
      'set-cookie': 'session=1',
      'content-type': 'text/html',
    });
    response.addTrailers({ 'x-late': SECRET });
    // The link's last letter is the secret's first.
    response.end(`https://api.test/tea${SECRET}`);
  });
  const { headers, text, response } = await send('/team');
  expect([response.statusMessage, response.trailers, text]).toEqual([
    'Unauthorized',
    {},
    `https://api.test/tea${MASK}`,
  ]);
  expect(Object.entries(headers).filter(([name]) => /^(x-|set)/.test(name))).toEqual([['x-echo', MASK]]);
});

test.each([
  ['gzip', gzipSync],
  ['deflate', deflateSync],
  ['br', brotliCompressSync],
  ['zstd', zstdCompressSync],
  ['gzip, br', (plain) => brotliCompressSync(gzipSync(plain))],
])('an echo that is compressed with %s is masked', async (encoding, compress) => {
  const { send } = await start((_request, response) =>
    response.setHeader('content-encoding', encoding).end(compress(`<${SECRET}>`)),
  );
  expect((await send('/team')).text).toBe(`<${MASK}>`);
  expect((await send('/team', { method: 'HEAD' })).status).toBe(200);
});

test('an answer in an unknown encoding does not pass, and one that is cut off does not pass for whole', async () => {
  const { send } = await start((request, response) => {
    if (request.url === '/team/odd') response.setHeader('content-encoding', 'compress').end(SECRET);
    else if (request.url === '/team/short')
      response.setHeader('content-encoding', 'gzip').end(gzipSync(randomBytes(5000)).subarray(0, 3000));
    else response.write('start\n', () => response.destroy());
  });
  expect(await send('/team/odd')).toMatchObject({ status: 502, text: expect.stringContaining('cannot check') });
  await expect(send('/team/cut')).rejects.toThrow();
  await expect(send('/team/short')).rejects.toThrow();
});

test('links are rewritten in JSON and HTML only, and other bodies arrive as they are', async () => {
  const links = '"https://api.test/team/a" "https:\\/\\/api.test:443\\/team\\/b" "https://api.test/other"';
  const file = Buffer.concat([randomBytes(3_000_000), Buffer.from(links)]);
  const { send } = await start((request, response) =>
    response.setHeader('content-type', request.headers.accept).end(request.url === '/team/file' ? file : links),
  );
  for (const accept of ['application/json; charset=utf-8', 'text/html', 'application/vnd.pypi.simple.v1+html']) {
    expect((await send('/team', { headers: { accept } })).text).toBe(
      '"http://127.0.0.1:29001/team/a" "http:\\/\\/127.0.0.1:29001\\/team\\/b" "https://api.test/other"',
    );
  }
  const { bytes, headers } = await send('/team/file', { headers: { accept: 'application/octet-stream' } });
  expect([bytes.equals(file), headers['content-length']]).toEqual([true, String(file.length)]);
});

test('a line of a stream arrives before the stream ends', async () => {
  const { port } = await start((_request, response) => response.write('data: 1\n\n'));
  const reader = (await fetch(`http://127.0.0.1:${port}/team`)).body.getReader();
  expect(Buffer.from((await reader.read()).value).toString()).toBe('data: 1\n\n');
  await reader.cancel();
});

test('the secret is masked wherever a stream is cut', async () => {
  const masker = new Rewriter(buildSecretMasks(ROUTE, SECRET));
  const parts = fc.array(fc.constantFrom(SECRET, SECRET.slice(0, 9), 'x'.repeat(40), '\n', 'é'), { maxLength: 12 });
  await fc.assert(
    fc.asyncProperty(parts, fc.integer({ min: 1, max: 70 }), async (chosen, size) => {
      const bytes = Buffer.from(chosen.join(''));
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
        bytes.subarray(at * size, (at + 1) * size),
      );
      expect(await text(Readable.from(chunks).pipe(masker.createStream()))).toBe(
        chosen.join('').replaceAll(SECRET, MASK),
      );
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('what a stream holds back does not tell how much of the secret was guessed', () => {
  const passed = (tail) => {
    const stream = new Rewriter(buildSecretMasks(ROUTE, SECRET)).createStream();
    stream.write('x'.repeat(200) + tail);
    return stream.read().length;
  };
  expect(passed(SECRET.slice(0, 5))).toBe(passed('wrong'));
});

test('the usual spellings of a secret are masked', () => {
  const masker = new Rewriter(buildSecretMasks({ ...ROUTE, auth: { kind: 'basic', user: 'me' } }, SECRET));
  const spellings = [encodeURIComponent(SECRET), SECRET.replace('/', '\\/'), btoa(`me:${SECRET}`)];
  expect(spellings.map((each) => masker.rewriteText(each))).toEqual(spellings.map((each) => '*'.repeat(each.length)));
  for (const before of ['', 'a', 'ab'])
    expect(masker.rewriteText(Buffer.from(`${before}${SECRET} and more`).toString('base64url'))).toMatch(/\*{19}/);
});

test.each([
  ['UTF-16', Buffer.from(`key=${SECRET};`, 'utf16le')],
  ['UTF-16 with its high byte first', Buffer.from(`key=${SECRET};`, 'utf16le').swap16()],
  ['an address with small escapes', Buffer.from(`key=${SECRET.replace('/', '%2f').replace('+', '%2b')};`)],
  ['an address within an address', Buffer.from(`key=${encodeURIComponent(encodeURIComponent(SECRET))};`)],
])('the secret is masked in %s', async (_, body) => {
  const { send } = await start((_request, response) => response.end(body));
  const { bytes } = await send('/team');
  expect([bytes.length, bytes.toString().replaceAll('\0', '')]).toEqual([
    body.length,
    expect.stringMatching(/^key=\*+;$/),
  ]);
});
