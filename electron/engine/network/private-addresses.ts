import type { HostAccess, Rule } from '../../protocol/gate.ts';
import { canonicalHost, matchesHost } from '../gate/verdict/hosts.ts';
import { formatAddress, type NetworkTarget } from './address-guard.ts';

/** Only the usual addresses of a computer, a home or an office are offered. Clouds serve credentials at some others. */
const OFFERED = /^(::1$|127\.|10\.|192\.168\.|172\.(1[6-9]|2\d|3[01])\.)/;

function isLocalhost({ host }: NetworkTarget, address: string): boolean {
  return address === '127.0.0.1' && host === 'localhost';
}

/** Returns the rules that name the private address to which a target leads. */
export function findAddressRules(rules: readonly Rule[], target: NetworkTarget, address: string): Rule[] {
  const names = [canonicalHost(address) ?? '', ...(isLocalhost(target, address) ? ['localhost'] : [])];
  return rules.filter(
    ({ kind, pattern }) => kind === 'host' && names.some((name) => matchesHost(pattern, name, target.port)),
  );
}

/** Tells the user why a private address is refused, with the rule that would allow it. */
export function describePrivateAddress(rules: readonly Rule[], target: NetworkTarget, address: string): HostAccess {
  const denial = findAddressRules(rules, target, address).find(({ effect }) => effect === 'deny');
  if (denial) return { state: 'refused', reason: `A rule denies the host "${denial.pattern}".` };
  const pattern = isLocalhost(target, address) ? `localhost:${target.port}` : formatAddress(address, target.port);
  const reason = `It is on your own computer or network, which needs a rule that allows the host ${pattern}.`;
  return { state: 'refused', reason, ...(OFFERED.test(address) && { allowingRule: pattern }) };
}
