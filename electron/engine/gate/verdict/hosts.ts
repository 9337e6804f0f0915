import { isIPv4, isIPv6 } from 'node:net';

export interface HostPattern {
  /** The host as `canonicalHost` spells it. */
  host: string;
  /** The pattern matches the subdomains of `host`, and not `host` itself. */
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

/**
 * Normalises a host to a lower-case ASCII name, dotted IPv4 or bracketed IPv6. Returns null if the text is not a host.
 */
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
