import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { request } from 'node:http';
import { connect, isIP, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import { connect as connectTls } from 'node:tls';
import { getProxyForUrl } from 'proxy-from-env';
import { getErrorMessage } from '../../protocol/failure.ts';
import { settlesWithin } from '../base/abort.ts';
import { checkProxiedTarget, dialChecked, type GuardContext, isLoopback, type NetworkTarget } from './address-guard.ts';

const CONNECT_TIMEOUT_MS = 15_000;
const LOOKUP_TIMEOUT_MS = 3000;
const LOOKUP_CACHE_MS = 60_000;

export interface Upstream {
  socket: Socket;
  /**
   * Set when the socket leads to the host's own proxy instead of the target. It holds the headers that the proxy needs.
   */
  proxyHeaders: Record<string, string> | null;
  /** The IP address that passed the guard. */
  address?: string;
}

export function getHostNetwork(): Pick<GuardContext, 'resolve' | 'ownAddresses'> {
  return {
    resolve: async (name) => (await lookup(name, { all: true })).map(({ address }) => address),
    ownAddresses: Object.values(networkInterfaces()).flatMap((entries) =>
      (entries ?? []).map(({ address }) => address),
    ),
  };
}

async function waitForConnect(socket: Socket, event = 'connect'): Promise<Socket> {
  const timer = setTimeout(() => socket.destroy(new Error('the connection timed out')), CONNECT_TIMEOUT_MS);
  await once(socket, event).finally(() => clearTimeout(timer));
  return socket.on('error', () => {});
}

async function dialProxy(proxy: URL): Promise<Upstream> {
  const host = proxy.hostname.replace(/^\[|\]$/g, '');
  if (!['http:', 'https:'].includes(proxy.protocol)) throw new Error(`a ${proxy.protocol} proxy is not supported`);
  const socket = await (proxy.protocol === 'https:'
    ? waitForConnect(
        connectTls({ host, port: Number(proxy.port || 443), servername: isIP(host) ? undefined : host }),
        'secureConnect',
      )
    : waitForConnect(connect({ host, port: Number(proxy.port || 80) })));
  const credentials = Buffer.from(`${decodeURIComponent(proxy.username)}:${decodeURIComponent(proxy.password)}`);
  return {
    socket,
    proxyHeaders: proxy.username ? { 'proxy-authorization': `Basic ${credentials.toString('base64')}` } : {},
  };
}

async function openProxyTunnel({ socket, proxyHeaders }: Upstream, { host, port }: NetworkTarget): Promise<Upstream> {
  const path = `${host}:${port}`;
  const connectRequest = request({
    method: 'CONNECT',
    path,
    headers: { host: path, ...proxyHeaders },
    createConnection: () => socket,
  }).end();
  try {
    const [response, , head] = await once(connectRequest, 'connect', {
      signal: AbortSignal.timeout(2 * CONNECT_TIMEOUT_MS),
    });
    if (response.statusCode !== 200) throw new Error(`this computer's proxy answered ${response.statusCode}`);
    socket.unshift(head);
    return { socket, proxyHeaders: null };
  } catch (error) {
    connectRequest.on('error', () => {});
    socket.destroy();
    throw error;
  }
}

/** Starts TLS over a connection to `target`. The certificate is always verified, whatever the environment says. */
export async function startTls(socket: Socket, target: NetworkTarget): Promise<Socket> {
  const host = target.host.replace(/^\[|\]$/g, '');
  const secure = connectTls({ socket, host, servername: isIP(host) ? undefined : host, rejectUnauthorized: true });
  return waitForConnect(secure, 'secureConnect').catch((error) => {
    socket.destroy();
    if (!secure.authorizationError) throw error;
    throw new Error(
      `its certificate is not trusted (${getErrorMessage(error)}). A company's authority can be added to the system's, or named in NODE_EXTRA_CA_CERTS.`,
    );
  });
}

const lookups = new Map<string, Promise<string[]>>();

/**
 * Behind a proxy, DNS often never answers for public names. With this cache only one connection a minute waits, and
 * briefly.
 */
function resolveWithTimeout(name: string, resolve: GuardContext['resolve']): Promise<string[]> {
  const known = lookups.get(name);
  if (known) return known;
  const looking = resolve(name).catch(() => []);
  const answer = settlesWithin(looking, LOOKUP_TIMEOUT_MS).then((inTime) => (inTime ? looking : []));
  lookups.set(name, answer);
  // A late answer still counts for later connections.
  void looking.then(() => {
    lookups.set(name, looking);
    setTimeout(() => lookups.delete(name), LOOKUP_CACHE_MS).unref();
  });
  return answer;
}

/** Connects from the host to a target, through the host's proxy if it has one. */
export async function connectUpstream(
  target: NetworkTarget,
  asTunnel: boolean,
  facts: GuardContext,
): Promise<Upstream> {
  const url = `${asTunnel ? 'https' : 'http'}://${target.host}:${target.port}`;
  const proxy = isLoopback(target.host) ? '' : getProxyForUrl(url);
  if (!proxy) {
    return dialChecked(target, facts, async (address, port) => ({
      socket: await waitForConnect(connect({ host: address, port })),
      proxyHeaders: null,
      address,
    }));
  }
  // `new URL` would throw an error that quotes the proxy's URL, with its password.
  const address = URL.parse(proxy);
  if (!address) throw new Error("this computer's proxy setting is not an address");
  const checked = await checkProxiedTarget(target, {
    ...facts,
    resolve: (name) => resolveWithTimeout(name, facts.resolve),
  });
  const upstream = await dialProxy(address);
  return { ...(asTunnel ? await openProxyTunnel(upstream, target) : upstream), address: checked };
}
