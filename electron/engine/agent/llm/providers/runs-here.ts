import { once } from 'node:events';
import { connect } from 'node:net';
import { getPort } from '../../../base/urls.ts';
import { isLoopback } from '../../../network/address-guard.ts';
import { probeNativeApi, stripVersion } from './compatible.ts';
import { ModelInfoCache } from './model-info-cache.ts';
import { isInOllamaCloud } from './ollama.ts';

const productCache = new ModelInfoCache<string>();

function isListening(url: URL, signal: AbortSignal): Promise<boolean> {
  const socket = connect(getPort(url), url.hostname.replace(/^\[|\]$/g, ''));
  return once(socket, 'connect', { signal })
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/**
 * Whether Ollama, LM Studio or llama.cpp runs the model on this computer. A loopback address alone does not show that,
 * since it may be a proxy in front of a paid provider.
 */
export async function runsHere(name: string, url: string, signal: AbortSignal): Promise<boolean> {
  const address = new URL(url);
  if (!isLoopback(address.hostname)) return false;
  const server = { name: '', endpoint: { url, key: null }, omitOptions: false, signal, progress: () => {} };
  // A server that is off gives no answer to cache, so it is recognised as soon as it has been started.
  const probe = async (): Promise<string | null | undefined> =>
    (await isListening(address, signal)) ? ((await probeNativeApi(url, signal))?.product ?? null) : undefined;
  const product = await productCache.getOrFetch(server, probe);
  return product === 'Ollama' ? !(await isInOllamaCloud({ ...server, name }, stripVersion(url))) : product !== null;
}
