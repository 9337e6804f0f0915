import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { listenOnLoopback } from './support/http.ts';
import { FENCE, openSuite } from './support/suite.ts';
import { addRoute, SECRET } from './support/upstreams.ts';

// The other tests of routes go through a company's proxy. Here the engine makes the TLS connection by itself.

const suite = openSuite();
let trusted: ReturnType<typeof createCertificate>;

/** Makes a self-signed certificate for the name localhost. */
function createCertificate(name) {
  const [key, cert] = ['key', 'cert'].map((part) => join(suite.world.base, `${name}-${part}.pem`));
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}`.split(' ');
  execFileSync('openssl', [...request, '-addext', 'subjectAltName=DNS:localhost', '-keyout', key, '-out', cert], {
    stdio: 'ignore',
  });
  return { path: cert, key: readFileSync(key), cert: readFileSync(cert) };
}

/** Sends one request from a sandbox, through a route, to a server with this certificate. */
async function sendThroughRoute({ key, cert }, host) {
  const seen = [];
  const server = createServer({ key, cert }, ({ url, headers, socket }, response) => {
    seen.push([socket.servername, url, headers.authorization]);
    response.end(`You sent ${headers.authorization}`);
  });
  onTestFinished(() => server.close().closeAllConnections());
  const { name, address } = await addRoute(suite.world, `https://${host}:${await listenOnLoopback(server)}/v1`);
  await suite.world.cli('rules', 'add', 'allow', 'tool', `route:${name}`);
  const task = await suite.newTask('--folder', suite.folder('work'), ...FENCE);
  return { seen, answer: await suite.world.sh(task, `curl -s --noproxy '*' ${address}/notes`) };
}

beforeAll(() => {
  trusted = createCertificate('trusted');
  suite.world.env.NODE_EXTRA_CA_CERTS = trusted.path;
});

test('a server with a trusted certificate gets the secret, and the sandbox does not', async () => {
  expect(await sendThroughRoute(trusted, 'localhost')).toEqual({
    seen: [['localhost', '/v1/notes', `Bearer ${SECRET}`]],
    answer: `You sent Bearer ${'*'.repeat(SECRET.length)}`,
  });
});

test('a server whose certificate is not trusted gets no request', async () => {
  expect(await sendThroughRoute(createCertificate('stranger'), 'localhost')).toEqual({
    seen: [],
    answer: expect.stringContaining('its certificate is not trusted'),
  });
});

test('a server whose trusted certificate is for another name gets no request', async () => {
  expect(await sendThroughRoute(trusted, '127.0.0.1')).toEqual({
    seen: [],
    answer: expect.stringMatching(/^Guesthouse: .*certificate/),
  });
});
