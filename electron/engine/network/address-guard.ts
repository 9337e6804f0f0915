import { BlockList, isIP } from 'node:net';
import type { Route } from '../../protocol/network.ts';

/** Guesthouse refused a connection or a request. The message is for the agent and the traffic log. */
export class BlockedError extends Error {}

/** A host was refused because its address is on the user's own computer or network. */
export class PrivateAddressError extends BlockedError {
  readonly address: string;

  constructor(address: string, message: string) {
    super(message);
    this.address = address;
  }
}

const PRIVATE_RANGES = new BlockList();
for (const range of [
  // These cover this host, private networks, carrier NAT, link-local (where clouds serve credentials) and multicast.
  ...['0.0.0.0/8', '127.0.0.0/8', '10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '192.0.0.0/24', '100.64.0.0/10'],
  ...['169.254.0.0/16', '224.0.0.0/3', '::/96', 'fc00::/7', 'fe80::/10', 'fec0::/10', 'ff00::/8'],
  // These ranges can carry any IPv4 address inside an IPv6 address.
  ...['64:ff9b:1::/48', '2002::/16', '2001::/32'],
]) {
  const [address = '', bits] = range.split('/');
  const ipv4 = isIP(address) === 4;
  PRIVATE_RANGES.addSubnet(address, Number(bits), ipv4 ? 'ipv4' : 'ipv6');
  // An IPv6-only network reaches every IPv4 host through this NAT64 prefix, so only its private parts are blocked.
  if (ipv4) PRIVATE_RANGES.addSubnet(`64:ff9b::${address}`, 96 + Number(bits), 'ipv6');
}

export function isPublicAddress(address: string): boolean {
  const family = isIP(address);
  return family !== 0 && !PRIVATE_RANGES.check(address, family === 4 ? 'ipv4' : 'ipv6');
}

export interface NetworkTarget {
  /** The host as `canonicalHost` spells it, with an IPv6 address in brackets. */
  host: string;
  port: number;
  /** Set when the connection carries the user's credential through a route. */
  route?: Route;
}

export function formatTarget({ host, port, route }: NetworkTarget): string {
  return route ? `the route ${route.name}` : `${host}:${port}`;
}

export function formatAddress(address: string, port: number): string {
  return isIP(address) === 6 ? `[${address}]:${port}` : `${address}:${port}`;
}

/** What the guard needs in order to keep the sandbox away from the user's own computer and network. */
export interface GuardContext {
  resolve(name: string): Promise<string[]>;
  /** This computer's own addresses, which may be public. */
  ownAddresses: readonly string[];
  /** The ports on which the engine itself listens. */
  ownPorts: ReadonlySet<number>;
  /** Whether the user has allowed this private address, by a rule, as a package source or as a route's upstream. */
  isAllowedByUser(address: string, port: number): boolean;
}

/** Returns the address of an IP literal or a localhost name, or null for a name that needs a DNS look-up. */
export function toLiteralAddress(host: string): string | null {
  const address = host.replace(/^\[|\]$/g, '');
  if (isIP(address)) return address;
  return /(^|\.)localhost$/.test(host) ? '127.0.0.1' : null;
}

export function isLoopback(host: string): boolean {
  return /^(127\.|::1$)/.test(toLiteralAddress(host) ?? '');
}

/** Returns the reason why an address may not be dialled, or null if it may. */
export function findAddressRefusal(address: string, port: number, facts: GuardContext): string | null {
  if (isPublicAddress(address) && !facts.ownAddresses.includes(address)) return null;
  if (facts.ownPorts.has(port)) return "That is Guesthouse's own port.";
  if (facts.isAllowedByUser(address, port)) return null;
  const pattern = formatAddress(address, port);
  return `${address} is on the user's own computer or network, which needs a rule that allows the host ${pattern}.`;
}

function toRefusalError(address: string, { port }: NetworkTarget, facts: GuardContext): PrivateAddressError | null {
  const refusal = findAddressRefusal(address, port, facts);
  return refusal === null ? null : new PrivateAddressError(address, refusal);
}

/** No registrar hands out these names, so no stranger can point one at the user's network (RFC 6761). */
const RESERVED_NAME = /(^|\.)(test|example|invalid)$/;

/**
 * Checks a target that will be reached through the host's proxy. That proxy resolves the name again and may pick any of
 * its addresses, so all of them must pass. A name that this computer cannot resolve is left to the proxy. Returns the
 * private address that had to be allowed, if there is one.
 */
export async function checkProxiedTarget(target: NetworkTarget, facts: GuardContext): Promise<string | undefined> {
  const literal = toLiteralAddress(target.host);
  if (!literal && RESERVED_NAME.test(target.host)) return undefined;
  const addresses = literal ? [literal] : await facts.resolve(target.host).catch((): string[] => []);
  const [refusal] = addresses.flatMap((address) => toRefusalError(address, target, facts) ?? []);
  if (refusal) throw refusal;
  return addresses.find((address) => !isPublicAddress(address) || facts.ownAddresses.includes(address));
}

/**
 * Resolves a name once and dials only the addresses that passed the check, so that DNS rebinding cannot lead elsewhere.
 * Call this only for a host that the gate has allowed, since a DNS look-up can itself leak data.
 */
export async function dialChecked<S>(
  target: NetworkTarget,
  facts: GuardContext,
  dial: (address: string, port: number) => Promise<S>,
): Promise<S> {
  const literal = toLiteralAddress(target.host);
  const addresses = literal ? [literal] : await facts.resolve(target.host);
  const refusals = addresses.map((address) => toRefusalError(address, target, facts));
  let failure: unknown = refusals.find(Boolean) ?? new BlockedError('The name has no address.');
  for (const address of addresses.filter((_, index) => refusals[index] === null)) {
    try {
      return await dial(address, target.port);
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}
