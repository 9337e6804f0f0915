import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer as createWebServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { duplexPair } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { connect as connectTls, createServer as createTlsServer } from 'node:tls';
import * as fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { listenOnLoopback } from '../../../../e2e/support/http.ts';
import { pipeTunnel } from './tunnel.ts';

const PEM = execFileSync(
  'openssl',
  'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a.test -addext subjectAltName=DNS:a.test -keyout -'.split(
    ' ',
  ),
  { stdio: ['ignore', 'pipe', 'ignore'] },
);

const vector = (width, ...parts) => {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part, 'latin1')));
  const length = Buffer.alloc(width);
  length.writeUIntBE(body.length, 0, width);
  return Buffer.concat([length, body]);
};
const extension = (type, data) => Buffer.concat([Buffer.from([type >> 8, type & 255]), vector(2, data)]);
const naming = (...names) => extension(0, vector(2, ...names.flatMap((name) => [[0], vector(2, name)])));
const hello = (...extensions) =>
  Buffer.concat([
    Buffer.from([1]),
    vector(3, [3, 3], Buffer.alloc(32), vector(1), vector(2, [0x13, 1]), vector(1, [0]), vector(2, ...extensions)),
  ]);
const record = (body, type = 22) => Buffer.concat([Buffer.from([type, 3, 1]), vector(2, body)]);
const greeting = (...extensions) => record(hello(...extensions));
const [GOOD, BAD] = [greeting(naming('a.test')), greeting(naming('b.test'))];
const GREASE = [extension(0x3a3a, ''), extension(0xfe0d, Buffer.alloc(200, 7))];

function cut(bytes, size) {
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) => bytes.subarray(at * size, (at + 1) * size));
}

function tunnel(server, { host = 'a.test', port = 443, isPackageSource = false } = {}) {
  const [client, guest] = duplexPair();
  const refusals = [];
  const onRefused = ({ message }) => refusals.push(message);
  pipeTunnel(guest, Buffer.alloc(0), server, { target: { host, port }, isPackageSource, onRefused });
  return { client: client.on('error', () => {}), refusals };
}

/** Sends these packets to a server that only listens. Returns what the server got, and why the rest was refused. */
async function send(packets, terms?) {
  const [near, far] = duplexPair();
  const got = [];
  far.on('error', () => {}).on('data', (chunk) => got.push(chunk));
  const { client, refusals } = tunnel(near, terms);
  const over = new Promise((resolve) => [near.once('close', resolve), far.once('end', resolve)]);
  for (const packet of packets) {
    client.write(packet);
    await new Promise(setImmediate);
  }
  client.end();
  await over;
  return { got: Buffer.concat(got).toString('latin1'), refusal: refusals[0] };
}
const passed = (...packets) => ({
  got: packets.map((packet) => packet.toString('latin1')).join(''),
  refusal: undefined,
});

async function tunnelTo(server, terms?) {
  const socket = connect(await listenOnLoopback(server), '127.0.0.1').on('error', () => {});
  onTestFinished(() => void server.close(void socket.destroy()));
  return tunnel(socket, terms);
}

describe('a TLS greeting', () => {
  test.each([
    ['in capitals', greeting(naming('A.Test')), {}],
    ['with a dot at its end', greeting(naming('a.test.')), {}],
    ["with a browser's decoys", greeting(...GREASE, naming('a.test')), {}],
    ['with no name, for an address', greeting(), { host: '192.0.2.1' }],
    ['with no name, for a database', greeting(), { port: 6380 }],
  ])('passes unchanged %s', async (_, bytes, terms) => {
    expect(await send([bytes], terms)).toEqual(passed(bytes));
  });

  test.each([
    ['another name', BAD, {}, 'names "b.test", and only a.test is allowed'],
    ['another name, on any port', BAD, { port: 5000 }, 'names "b.test"'],
    ['a name below the allowed one', greeting(naming('b.a.test')), {}, 'names "b.a.test"'],
    ['a name that a zero cuts short', greeting(naming('a.test\0.b.test')), {}, 'names'],
    ['a second name', greeting(naming('a.test', 'b.test')), {}, 'names "b.test"'],
    ['a second list of names', greeting(naming('a.test'), naming('b.test')), {}, 'names "b.test"'],
    ['a name, for an address', GOOD, { host: '192.0.2.1' }, 'only 192.0.2.1 is allowed'],
    ['no name, for a web site', greeting(), {}, 'names no site'],
    ['an encrypted name', greeting(naming('a.test'), extension(0xffce, 'x')), {}, 'hides the name'],
    [
      'an inner greeting, for a package source',
      greeting(naming('a.test'), ...GREASE),
      { isPackageSource: true },
      'may hide',
    ],
    ['an alert in front of it', Buffer.concat([record([1, 90], 21), BAD]), {}, 'could not be read'],
    ['an empty record in front of it', Buffer.concat([record(''), BAD]), {}, 'could not be read'],
    ['a field that runs over', greeting(Buffer.from([0, 0, 9, 9])), {}, 'could not be read'],
    ['no end', Buffer.concat(Array(9).fill(record(Buffer.alloc(16_000, 1).fill(255, 1, 4)))), {}, 'could not be read'],
  ])('with %s is refused, and none of it is sent', async (_, bytes, terms, why) => {
    expect(await send([bytes], terms)).toEqual({ got: '', refusal: expect.stringContaining(why) });
  });

  test('gets the same verdict however it is cut into records and packets', async () => {
    const size = fc.integer({ min: 1, max: 80 });
    const ways = [fc.constantFrom('a.test', 'b.test'), fc.constantFrom(443, 5000), size, size] as const;
    const property = fc.asyncProperty(...ways, async (name, port, perRecord, perPacket) => {
      const bytes = Buffer.concat(cut(hello(naming(name)), perRecord).map((part) => record(part)));
      expect(await send(cut(bytes, perPacket), { port })).toEqual(
        name === 'a.test' ? passed(bytes) : { got: '', refusal: expect.stringContaining('"b.test"') },
      );
    });
    await fc.assert(property, { seed: 19, numRuns: 100 });
  });

  test.each([
    ['straight after the first', []],
    ['after a change of cipher and early data', [record([1], 20), record('early', 23)]],
  ])('is checked a second time %s', async (_, between) => {
    expect(await send([GOOD, ...between, BAD])).toEqual({
      ...passed(GOOD, ...between),
      refusal: expect.stringContaining('"b.test"'),
    });
  });

  test.each([
    ['TLS 1.3', {}, {}],
    ['TLS 1.2', { maxVersion: 'TLSv1.2' }, {}],
    ['a server that asks for a second greeting', { ecdhCurve: 'P-384' }, { ecdhCurve: 'X25519:P-384' }],
  ])('leads to a working connection with %s', async (_, serverTerms, clientTerms) => {
    const server = createTlsServer({ key: PEM, cert: PEM, ...serverTerms }, (socket) => socket.pipe(socket));
    const { client, refusals } = await tunnelTo(server);
    const secure = connectTls({ socket: client, servername: 'a.test', ca: PEM, ...clientTerms });
    await once(secure, 'secureConnect');
    const data = Buffer.alloc(2_000_000, BAD);
    expect([(await buffer(secure.end(data))).equals(data), refusals]).toEqual([true, []]);
  });

  test("is checked when it answers a real server's request for a second one", async () => {
    const [recorder, far] = duplexPair();
    connectTls({ socket: recorder, servername: 'a.test', ecdhCurve: 'X25519:P-384' }).on('error', () => {});
    const [first] = await once(far, 'data');
    const { client, refusals } = await tunnelTo(createTlsServer({ key: PEM, cert: PEM, ecdhCurve: 'P-384' }));
    client.write(first);
    await once(client, 'data');
    client.write(Buffer.concat([record([1], 20), BAD]));
    await once(client.resume(), 'end');
    expect(refusals).toEqual([expect.stringContaining('"b.test"')]);
  });

  test('that is refused reads as "access denied" to a real client', async () => {
    const { client } = await tunnelTo(createTlsServer({ key: PEM, cert: PEM }));
    const [error] = await once(connectTls({ socket: client, servername: 'b.test' }), 'error');
    expect(error.code).toMatch(/ACCESS_DENIED/);
  });
});

describe('plain HTTP in a tunnel', () => {
  const get = (host, more = '') => `GET / HTTP/1.1\r\nHost: ${host}\r\n${more}\r\n`;
  const inner = get('b.test');

  test('passes unchanged with bodies that look like requests, however it is cut', async () => {
    const requests = [
      get('A.test.:80'),
      get('a.test', `Content-Length: ${inner.length}\r\n`) + inner,
      `${get('a.test', 'Transfer-Encoding: chunked\r\n')}${inner.length.toString(16)}\r\n${inner}\r\n0\r\nX: y\r\n\r\n`,
      'GET http://a.test/ HTTP/1.0\r\n\r\n',
    ].join('');
    for (const size of [1, 7, 1000])
      expect(await send(cut(Buffer.from(requests), size), { port: 5000 })).toEqual(passed(requests));
  });

  test.each([
    [inner, '"b.test"'],
    [get('a.test', 'host: b.test\r\n'), '"b.test"'],
    [get('a.test@b.test'), '"a.test@b.test"'],
    [get('a.test').replace('/', 'http://b.test/'), '"b.test"'],
    [get('a.test').replace('GET /', 'CONNECT b.test:443'), '"b.test:443"'],
    [get('a.test', 'Host : b.test\r\n'), 'could not be read'],
    [get('a.test', 'X: y\nHost: b.test\r\n'), 'could not be read'],
    [get('a.test', 'Content-Length: 4\r\nTransfer-Encoding: chunked\r\n'), 'could not be read'],
  ])('refuses %j, first on a connection or later', async (request, why) => {
    const refusal = expect.stringContaining(why);
    expect(await send([request], { port: 80 })).toEqual({ got: '', refusal });
    expect(await send([get('a.test'), request], { port: 80 })).toEqual({ got: get('a.test'), refusal });
  });

  test('becomes a WebSocket only if the server agrees', async () => {
    for (const status of [101, 400]) {
      const server = createWebServer().on('upgrade', (_request, socket) => {
        socket.on('error', () => {}).write(`HTTP/1.1 ${status} Said\r\n\r\n`);
        socket.pipe(socket);
      });
      const { client, refusals } = await tunnelTo(server, { port: 80 });
      client.write(get('a.test', 'Connection: upgrade\r\nUpgrade: websocket\r\n'));
      await once(client, 'readable');
      const echoed = (await text(client.end(inner))).includes('b.test');
      expect([echoed, refusals.length]).toEqual(status === 101 ? [true, 0] : [false, 1]);
    }
  });

  test('is refused by name when it asks for a WebSocket after another request', async () => {
    const { client, refusals } = await tunnelTo(
      createWebServer((_request, response) => response.end()),
      { port: 80 },
    );
    await text(client.end(get('a.test') + get('a.test', 'Connection: upgrade\r\nUpgrade: websocket\r\n')));
    expect(refusals).toEqual([expect.stringContaining('must be the first request')]);
  });

  test('in disguise never gets its Host to a web server', async () => {
    const hosts = [];
    const server = createWebServer(({ headers }, response) => response.end(void hosts.push(headers.host)));
    const { client, refusals } = await tunnelTo(server, { port: 80 });
    await text(client.end('GET / JUNK\r\nHost: b.test\r\n\r\n'));
    expect([hosts, refusals]).toEqual([[], [expect.stringContaining('could not be read')]]);
  });
});

describe('another protocol', () => {
  const POSTGRES = Buffer.from([0, 0, 0, 8, 4, 210, 22, 47]);

  test.each([
    ['a word with no line break', ['hello']],
    ["Redis's inline commands", ['GET key\r\n', 'PING\r\n']],
    ["a message of MongoDB's whose length looks like TLS", [Buffer.from([22, 3, 0, 0, 9, 0, 0, 0])]],
    ['Postgres, which switches to TLS', [POSTGRES, GOOD, record('data', 23)]],
    ['Postgres through a forwarder', [POSTGRES, greeting(naming('localhost'))]],
  ])('passes: %s', async (_, packets) => {
    expect(await send(packets, { port: 5432 })).toEqual(passed(...packets));
  });

  test.each([22, 443])('passes on port %i when the server speaks first, as with SSH', async (port) => {
    const server = createServer((socket) => socket.write('SSH-2.0-server\r\n', () => socket.pipe(socket)));
    const { client, refusals } = await tunnelTo(server, { port });
    await once(client, 'readable');
    const sent = Buffer.concat([Buffer.from('SSH-2.0-client\r\n'), BAD]);
    expect([await buffer(client.end(sent)), refusals]).toEqual([
      Buffer.concat([Buffer.from('SSH-2.0-server\r\n'), sent]),
      [],
    ]);
  });

  test('that switches to TLS must name the allowed host too', async () => {
    expect(await send([Buffer.concat([POSTGRES, BAD])], { port: 5432 })).toEqual({
      ...passed(POSTGRES),
      refusal: expect.stringContaining('"b.test"'),
    });
  });

  test('is cut when the server answers a greeting that slipped by in pieces', async () => {
    const [near, far] = duplexPair();
    const { client, refusals } = tunnel(near, { port: 5432 });
    for (const packet of [POSTGRES, BAD.subarray(0, 3), BAD.subarray(3)]) {
      client.write(packet);
      await once(far, 'data');
    }
    far.on('error', () => {}).write(record(Buffer.concat([Buffer.from([2]), vector(3, [3, 3], Buffer.alloc(32))])));
    expect([await text(client), refusals]).toEqual(['', [expect.stringContaining('could not be read')]]);
  });
});
