import { createServer } from 'node:http';
import { expect, onTestFinished, test, vi } from 'vitest';
import { listenOnLoopback } from '../../../e2e/support/http.ts';
import { connectUpstream } from './upstream.ts';

/** A company's proxy that connects to nothing. The names below are looked up in a table, and never in the DNS. */
async function behindProxy(addresses, isAllowedByUser = () => false) {
  const asked = [];
  const proxy = createServer().on('connect', ({ url }, socket) => {
    asked.push(url);
    socket.end('HTTP/1.1 200 OK\r\n\r\n');
  });
  vi.stubEnv('https_proxy', `http://127.0.0.1:${await listenOnLoopback(proxy)}`);
  for (const name of ['no_proxy', 'NO_PROXY', 'npm_config_no_proxy']) vi.stubEnv(name, '');
  onTestFinished(() => void proxy.close(void vi.unstubAllEnvs()));
  const resolve = async () => addresses ?? Promise.reject(new Error('not found'));
  const facts = { resolve, ownAddresses: [], ownPorts: new Set(), isAllowedByUser };
  const outcome = await connectUpstream({ host: `${crypto.randomUUID()}.example.com`, port: 443 }, true, facts).then(
    ({ socket, address }) => socket.destroy() && { address },
    ({ message }) => message,
  );
  return [outcome, asked.length];
}

test("behind a proxy, a name that leads to the user's network needs a rule for its address", async () => {
  expect(await behindProxy(['192.0.2.1', '10.0.0.7'])).toEqual([expect.stringContaining('10.0.0.7:443'), 0]);
  expect(await behindProxy(['10.0.0.7'], () => true)).toEqual([{ address: '10.0.0.7' }, 1]);
});

test('a public name, and one that only the proxy can look up, go to the proxy', async () => {
  for (const addresses of [['192.0.2.1'], null]) expect(await behindProxy(addresses)).toEqual([{}, 1]);
});
