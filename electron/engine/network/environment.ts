import { setGlobalProxyFromEnv } from 'node:http';
import { getProxyForUrl } from 'proxy-from-env';
import { Failure } from '../../protocol/failure.ts';

let understood = true;

/** The proxy variables in one spelling, as curl reads them. A server on this computer is never reached through a proxy. */
export function proxyVariables(env: NodeJS.ProcessEnv): Record<string, string> {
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

/** Makes `fetch` use the host's proxy. A setting that cannot be read must not keep the engine from starting. */
export function adoptProxySettings(): void {
  for (const [name, value] of Object.entries(proxyVariables(process.env))) {
    process.env[name] = value;
    process.env[name.toUpperCase()] = value;
  }
  try {
    setGlobalProxyFromEnv();
  } catch {
    understood = false;
  }
}

/** Throws where a request would otherwise go round a proxy that the user has set. */
export function checkProxyFor(url: string): void {
  if (understood || !getProxyForUrl(url)) return;
  throw new Failure(
    'model_unreachable',
    'The proxy in http_proxy or https_proxy cannot be used. Write it like http://host:port, then restart Guesthouse.',
  );
}
