import type { FetchLike } from '@modelcontextprotocol/client';
import { getPort, parseHttpUrl } from '../../../../base/urls.ts';
import { quoteUntrusted } from '../../../../gate/verdict/wording.ts';
import { type GuardContext, isLoopback, isPublicAddress, toLiteralAddress } from '../../../../network/address-guard.ts';
import { assertProxyUsable } from '../../../../network/settings/host-proxy.ts';

const TIMEOUT_MS = 30_000;
const MAX_ANSWER_BYTES = 1024 * 1024;
/** Besides loopback, these spellings reach this computer or its own link, where clouds serve credentials. */
const LOCAL_ADDRESS = /^(0\.|169\.254\.|::|fe[89ab])/i;

export type HostNetwork = Pick<GuardContext, 'resolve' | 'ownAddresses' | 'ownPorts'>;

/** This is a TypeError, like fetch's own failures, because the SDK's discovery swallows every other error. */
class RefusedAddressError extends TypeError {}

/** A name that this computer cannot resolve has no addresses here, and is left to the user's proxy. */
function listAddresses({ hostname }: URL, network: HostNetwork): Promise<string[]> {
  const literal = toLiteralAddress(hostname);
  return literal ? Promise.resolve([literal]) : network.resolve(hostname).catch((): string[] => []);
}

export function isEncryptedOrLocal(url: URL): boolean {
  return url.protocol === 'https:' || isLoopback(url.hostname);
}

async function findRefusal(url: URL, server: URL, network: HostNetwork): Promise<string | null> {
  if (url.username || url.password) return 'holds a user name';
  if (!isEncryptedOrLocal(url)) return 'is not encrypted';
  if (url.origin === server.origin) return null;
  const addresses = await listAddresses(url, network);
  const isLocal = (address: string): boolean =>
    isLoopback(address) || LOCAL_ADDRESS.test(address) || network.ownAddresses.includes(address);
  if (addresses.some(isLocal)) {
    if (!isLoopback(server.hostname) || !isLoopback(url.hostname)) return 'is on this computer or its link';
    return network.ownPorts.has(getPort(url)) ? "is Guesthouse's own port" : null;
  }
  if (addresses.every(isPublicAddress)) return null;
  const own = await listAddresses(server, network);
  return own.length === 0 || own.some(isPublicAddress) ? 'is on a private network, and the server is not' : null;
}

/**
 * Checks an address from a server's metadata, before the engine fetches it or the user's browser is given it. It may be
 * no closer to the user than the server that the user chose. The name is resolved again when it is fetched, but a name
 * that has been pointed at another machine by then fails the check of its certificate.
 */
export async function checkSignInAddress(address: string | URL, server: URL, network: HostNetwork): Promise<URL> {
  const url = parseHttpUrl(String(address));
  const refusal = url ? await findRefusal(url, server, network) : 'is not a web address';
  if (url && refusal === null) return url;
  const shown = quoteUntrusted(url?.origin ?? String(address).replace(/\?.*/s, ''));
  throw new RefusedAddressError(`It names ${shown} for signing in, which is refused because it ${refusal}.`);
}

/** Returns the fetch for discovery, registration and tokens. It adds none of the server's headers. */
export function createSignInFetch(server: URL, network: HostNetwork, signal: AbortSignal): FetchLike {
  return async (address, init) => {
    const url = await checkSignInAddress(address, server, network);
    assertProxyUsable(url.href);
    // The SDK follows a redirect within the origin by calling this function again.
    const response = await fetch(url, {
      ...init,
      redirect: 'manual',
      signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
    });
    if (!response.body) return response;
    let bytes = 0;
    const bounded = new TransformStream<Uint8Array, Uint8Array>({
      transform(data, next) {
        bytes += data.length;
        if (bytes > MAX_ANSWER_BYTES) next.error(new TypeError('Its sign-in service sent more than 1 MB.'));
        else next.enqueue(data);
      },
    });
    return new Response(response.body.pipeThrough(bounded), response);
  };
}
