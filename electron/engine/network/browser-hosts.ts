import { getPort } from '../base/urls.ts';
import { canonicalHost } from '../gate/verdict/hosts.ts';
import { formatTarget, type NetworkTarget } from './address-guard.ts';
import type { NetworkPermissions, PermissionStatus } from './permissions.ts';

/** The browser has a proxy of its own on the sandbox's loopback, so that its connections can be told apart. */
export const BROWSER_PROXY_PORT = 3127;
/** A card lists no more hosts than this. A page's further hosts come on a later card. */
const MAX_HOSTS = 100;
const MAX_REMEMBERED = 2000;
const MAX_NAMED_IN_NOTE = 8;
const MAX_PAGE_LENGTH = 300;
const NOW_ALLOWED = 'blocked, and now allowed.';

/** How an approval card ended, with a note about it for the model. */
export interface HostsAnswer {
  /** Whether any of the hosts may now be reached. */
  allowed: boolean;
  note: string;
}

export type AwaitDecision = (
  target: NetworkTarget,
  status: PermissionStatus,
  signal: AbortSignal,
) => Promise<PermissionStatus>;

function findEndpoint(address: string): string {
  const url = URL.parse(address);
  return url ? `${canonicalHost(url.hostname)}:${getPort(url)}` : '';
}

function describeHosts(targets: readonly NetworkTarget[], outcome: string): string {
  const more = targets.length - MAX_NAMED_IN_NOTE;
  const names = targets.slice(0, MAX_NAMED_IN_NOTE).map(formatTarget).join(', ');
  return `[Network: ${names}${more > 0 ? ` and ${more} more` : ''} ${targets.length === 1 ? 'was' : 'were'} ${outcome}]`;
}

/**
 * Notes the hosts that the browser wanted and that need an approval, so that a page's hosts share one card. Their
 * connections are refused at once: while some wait, Chromium holds the others back, and they would come in many batches.
 */
export class BrowserHosts {
  readonly #permissions: NetworkPermissions;
  readonly #awaitDecision: AwaitDecision;
  /** The hosts that any of the browser's pages was refused, by endpoint, the oldest first. */
  readonly #refused = new Map<string, NetworkTarget>();

  constructor(permissions: NetworkPermissions, awaitDecision: AwaitDecision) {
    this.#permissions = permissions;
    this.#awaitDecision = awaitDecision;
  }

  /** Notes a host if it needs an approval, and returns whether it does. Package sources have a card of their own. */
  gather(target: NetworkTarget): boolean {
    if (this.#permissions.packageSources.includes(formatTarget(target))) return false;
    if (!['asks', 'waiting'].includes(this.#getState(target))) return false;
    this.#refused.set(formatTarget(target), target);
    if (this.#refused.size > MAX_REMEMBERED) this.#refused.delete(this.#refused.keys().next().value ?? '');
    return true;
  }

  /** Whether any of a page's origins was refused, and is on no card yet. */
  hasUnasked(origins: readonly string[]): boolean {
    return this.#findRefused(origins, 'asks').length > 0;
  }

  /** Asks about the host of the page's own address. Resolves to null if that host needs no decision. */
  async askAboutPage(address: string, signal: AbortSignal): Promise<HostsAnswer | null> {
    return this.#ask(
      [...this.#findRefused([address], 'asks'), ...this.#findRefused([address], 'waiting')],
      address,
      signal,
    );
  }

  /** Asks on one card about those of a page's origins that are on no card yet. Resolves to null if the page lacks none. */
  async askAboutRest(address: string, origins: readonly string[], signal: AbortSignal): Promise<HostsAnswer | null> {
    const answer = await this.#ask(this.#findRefused(origins, 'asks').slice(0, MAX_HOSTS), address, signal);
    // The user has seen the card of a waiting host already, so the page is not held up for it again.
    return answer ?? this.#describeOutcome(this.#findRefused(origins, 'waiting'));
  }

  #getState(target: NetworkTarget): string {
    return this.#permissions.describeAccess(target).state;
  }

  #findRefused(addresses: readonly string[], state: 'asks' | 'waiting'): NetworkTarget[] {
    const endpoints = [...new Set(addresses.map(findEndpoint))].sort();
    return endpoints
      .flatMap((endpoint) => this.#refused.get(endpoint) ?? [])
      .filter((target) => this.#getState(target) === state);
  }

  async #ask(targets: NetworkTarget[], address: string, signal: AbortSignal): Promise<HostsAnswer | null> {
    const [first, second] = targets;
    if (!first) return null;
    const command = `(the browser) ${address.slice(0, MAX_PAGE_LENGTH)}`;
    const status = this.#permissions.propose(first, command, second && targets.map(formatTarget));
    await this.#awaitDecision(first, status, signal);
    return this.#describeOutcome(targets);
  }

  /** The hosts of one card can fare differently, if a rule was added while it waited. */
  #describeOutcome(targets: readonly NetworkTarget[]): HostsAnswer | null {
    if (targets.length === 0) return null;
    for (const target of targets) this.#refused.delete(formatTarget(target));
    const groups = Map.groupBy(targets, (target) => {
      const { state, reason } = this.#permissions.describeAccess(target);
      if (state === 'allowed') return NOW_ALLOWED;
      const status = this.#permissions.getStatus(target);
      return `blocked. ${status && !status.allowed ? status.reason : reason}`;
    });
    const notes = [...groups].map(([outcome, group]) => describeHosts(group, outcome));
    return { allowed: groups.has(NOW_ALLOWED), note: notes.join('\n') };
  }
}
