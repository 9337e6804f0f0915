import { setGlobalProxyFromEnv } from 'node:http';
import { getProxyForUrl } from 'proxy-from-env';
import { Failure } from '../../../protocol/failure.ts';
import { parseHttpUrl } from '../../base/urls.ts';
import { readDesktopProxy } from './desktop-proxy.ts';

let isProxyValid = true;
let proxySource: 'variables' | 'desktop' | 'script' = 'variables';

/** Normalises the proxy variables as curl reads them. Servers on this computer always bypass the proxy. */
export function normalizeProxyVariables(env: NodeJS.ProcessEnv): Record<string, string> {
  const read = (name: string): string => env[name] || env[name.toUpperCase()] || '';
  const address = (name: string): string => {
    const text = read(name) || read('all_proxy');
    return text && !text.includes('://') ? `http://${text}` : text.replace(/^socks5h:/, 'socks5:');
  };
  const exceptions = read('no_proxy') === '*' ? ['*'] : [read('no_proxy'), 'localhost', '127.0.0.1', '[::1]'];
  return {
    http_proxy: address('http_proxy'),
    https_proxy: address('https_proxy'),
    no_proxy: exceptions.filter(Boolean).join(),
  };
}

/** Makes `fetch` use the host's proxy. An invalid setting must not keep the engine from starting. */
export function applyProxySettings(): void {
  let variables = normalizeProxyVariables(process.env);
  if (!variables.http_proxy && !variables.https_proxy && variables.no_proxy !== '*') {
    const desktop = readDesktopProxy();
    const exceptions = [desktop.variables.no_proxy, variables.no_proxy].filter(Boolean).join();
    variables = normalizeProxyVariables({ ...desktop.variables, no_proxy: exceptions });
    proxySource = desktop.isScripted ? 'script' : 'desktop';
  }
  for (const [name, value] of Object.entries(variables)) {
    process.env[name] = value;
    process.env[name.toUpperCase()] = value;
  }
  try {
    setGlobalProxyFromEnv();
  } catch {
    isProxyValid = false;
  }
}

/** Reports on the proxy settings for `doctor`, without ever showing a proxy's password. */
export function diagnoseProxy(): { ok: boolean; detail: string } {
  const advice = 'Set https_proxy and http_proxy like http://host:port, then restart Guesthouse.';
  if (proxySource === 'script') {
    const detail = "Your desktop's automatic proxy configuration is not read, so connections are direct.";
    return { ok: true, detail: `${detail} If they fail: ${advice}` };
  }
  const addresses = [process.env.https_proxy, process.env.http_proxy].flatMap((text) =>
    text ? [parseHttpUrl(text)] : [],
  );
  if (addresses.length === 0) return { ok: true, detail: 'None is set, so connections are direct.' };
  if (!isProxyValid || addresses.includes(null))
    return { ok: false, detail: `The sandbox cannot use the proxy that is set. ${advice}` };
  const hosts = [...new Set(addresses.map((url) => url?.host))].join(' and ');
  return {
    ok: true,
    detail: `${hosts}, from ${proxySource === 'desktop' ? "your desktop's settings" : 'the environment'}.`,
  };
}

/** Throws if the user's proxy setting is invalid and a request to this URL would therefore bypass the proxy. */
export function assertProxyUsable(url: string): void {
  if (isProxyValid || !getProxyForUrl(url)) return;
  throw new Failure(
    'model_unreachable',
    'The proxy in http_proxy or https_proxy cannot be used. Write it like http://host:port, then restart Guesthouse.',
  );
}
