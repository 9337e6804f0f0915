import { isIPv4, isIPv6 } from 'node:net';

export interface HostPattern {
  /** Canonical, as `canonicalHost` gives it. */
  host: string;
  /** It stands for the names below `host`, and not for `host` itself. */
  wildcard: boolean;
  port: number | null;
}

function canonicalIPv6(address: string): string | null {
  const host = URL.parse(`http://[${address}]`)?.hostname ?? null;
  const mapped = /^\[::ffff:([\da-f]+):([\da-f]+)\]$/.exec(host ?? '');
  if (!mapped) return host;
  const halves = mapped.slice(1).map((half) => Number.parseInt(half, 16));
  return halves.flatMap((half) => [half >> 8, half & 255]).join('.');
}

/** One spelling for each host: lower-case ASCII names, dotted IPv4, bracketed IPv6. Null when it is no host. */
export function canonicalHost(text: string): string | null {
  const address = /^\[(.*)\]$/.exec(text)?.[1] ?? text;
  if (isIPv6(address)) return canonicalIPv6(address);
  if (/[\s/\\:@?#%]/.test(text)) return null;
  const host = URL.parse(`http://${text}`)?.hostname.replace(/\.$/, '') ?? '';
  return host.length <= 253 && /^[\w-]+(?:\.[\w-]+)*$/.test(host) ? host : null;
}

export function parseHostPattern(text: string): HostPattern | null {
  const parts = isIPv6(text) ? null : /^(.*):(\d+)$/.exec(text);
  const port = parts ? Number(parts[2]) : null;
  const name = parts?.[1] ?? text;
  const wildcard = name.startsWith('*.');
  const host = canonicalHost(wildcard ? name.slice(2) : name);
  if (host === null || (port !== null && (port < 1 || port > 65_535))) return null;
  return wildcard && (isIPv4(host) || host.startsWith('[')) ? null : { host, wildcard, port };
}

export function matchesHost(pattern: string, host: string, port: number): boolean {
  const parsed = parseHostPattern(pattern);
  if (parsed === null || (parsed.port !== null && parsed.port !== port)) return false;
  return parsed.wildcard ? host.endsWith(`.${parsed.host}`) : host === parsed.host;
}
