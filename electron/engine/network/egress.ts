import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import type { HostAccess, Traffic } from '../../protocol/gate.ts';
import type { Route } from '../../protocol/network.ts';
import { getOrCreate } from '../base/collections.ts';
import { describeConnectionError } from '../base/connection-errors.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import type { Secrets } from '../store/secrets/secrets.ts';
import {
  BlockedError,
  findAddressRefusal,
  formatTarget,
  type GuardContext,
  type NetworkTarget,
  PrivateAddressError,
  toLiteralAddress,
} from './address-guard.ts';
import { BrowserHosts } from './browser-hosts.ts';
import { type CardWaitOptions, CardWaits } from './card-waits.ts';
import { FailureNotes, type NetworkWatch } from './failure-notes.ts';
import { type FindCommand, MAX_CONNECTIONS, SandboxListeners } from './listeners.ts';
import { NetworkPermissions, type PermissionStatus, UNDECIDED_REASON } from './permissions.ts';
import { GuestPorts } from './previews/ports.ts';
import { describePrivateAddress, findAddressRules } from './private-addresses.ts';
import { isReadRequest } from './routes/request.ts';
import { Routes } from './routes/routes.ts';
import { listTaskRoutes } from './routes/table.ts';
import { toNetworkTarget } from './routes/terms.ts';
import { RouteWriteAudit } from './routes/write-audit.ts';
import { getHostPackageSettings, type HostPackageSettings, toEndpoints } from './settings/package-sources.ts';
import { type LoggedTraffic, OTHER_HOSTS, TrafficLog } from './traffic.ts';
import { connectUpstream, getHostNetwork, startTls, type Upstream } from './upstream.ts';

/** After any of these events, an open connection may no longer be allowed. */
const POLICY_EVENTS = ['permissions/updated', 'routes/updated', 'task/rewound'];
const WITHDRAWN_REASON = 'Its card was withdrawn. A new connection asks again.';
const PERMISSION_ENDED_REASON = 'Its permission ended, so the connection was cut.';

export interface EgressOptions extends CardWaitOptions {
  secrets: Secrets;
  ownPorts: ReadonlySet<number>;
  onNotice(text: string): void;
}

/**
 * A task's only way to the network. It serves the proxy and the credential routes to the sandbox, puts each destination
 * before the gate, connects from this computer, logs the traffic, and cuts connections whose permission has ended.
 */
export class Egress {
  readonly traffic: TrafficLog;
  readonly ports: GuestPorts;
  readonly permissions: NetworkPermissions;
  readonly #options: EgressOptions;
  readonly #cardWaits: CardWaits;
  readonly #notes = new FailureNotes();
  readonly #connections = new Map<Upstream, NetworkTarget>();
  readonly #commandLookups = new Map<string, Promise<string | null>>();
  readonly #writeAudit: RouteWriteAudit;
  /** Maps each endpoint to the address that its name last resolved to. */
  readonly #addresses = new Map<string, string>();
  /** What belongs to the sandbox that is running now. */
  #running: { listeners: SandboxListeners; browserHosts: BrowserHosts | null } | null = null;
  #hasShownSettingsNotices = false;
  #hasShownPrivateNotice = false;
  /** Requests are counted as well as connections, because one connection can pipeline any number of them. */
  #requests = 0;

  constructor(options: EgressOptions) {
    this.#options = options;
    this.#cardWaits = new CardWaits(options);
    this.#writeAudit = new RouteWriteAudit(options.gate.audit, options.task);
    this.permissions = new NetworkPermissions(options.gate, options.task);
    this.traffic = new TrafficLog(options.db, options.task);
    this.ports = new GuestPorts(() => options.db.emit({ type: 'previews/updated', task: options.task }));
  }

  /** Whether any connection is waiting for a person's decision. */
  get isAwaitingApproval(): boolean {
    return this.#cardWaits.isAnyWaiting;
  }

  watchFailures(): NetworkWatch {
    return this.#notes.watch();
  }

  /** Lists the hosts that the task has tried to reach, each with the access that a new connection would get now. */
  listTraffic(): Traffic[] {
    const known = new Map<string, HostAccess>();
    return this.traffic.list().map((entry) => {
      if (entry.host === OTHER_HOSTS.host && entry.port === OTHER_HOSTS.port)
        return {
          ...entry,
          now: { state: 'allowed', reason: 'The log is full, so further allowed hosts share this row.' },
        };
      const key = `${entry.host}:${entry.port} ${entry.route}`;
      return { ...entry, now: getOrCreate(known, key, () => this.#describeAccess(entry)) };
    });
  }

  /** Starts the proxy and the routes for a sandbox. They stop when the sandbox ends. */
  async serve(sandbox: Sandbox): Promise<void> {
    const { sources, notices } = await getHostPackageSettings();
    this.permissions.packageSources = toEndpoints([...sandbox.packageSources, ...sources]);
    this.#showSettingsNotices(notices);
    const { db, task } = this.#options;
    const listeners = new SandboxListeners(sandbox, {
      connect: (...args) => this.#connect(...args),
      getTunnelOptions: (target) => ({
        target,
        isPackageSource: this.permissions.packageSources.includes(formatTarget(target)),
        onRefused: ({ message }) => this.#recordCut(target, message),
      }),
      listRoutes: () => listTaskRoutes(db, task),
      openRoute: (...args) => this.#openRoute(...args),
    });
    await listeners.serveProxy();
    this.#running = { listeners, browserHosts: null };
    let project: string | undefined;
    const stopListening = db.listen((event) => {
      const isOwnTask = event.type === 'task/updated' && event.task.id === task;
      if (isOwnTask || POLICY_EVENTS.includes(event.type)) this.#closeForbidden();
      if (event.type === 'routes/updated') void listeners.routes.update();
      if (!isOwnTask || event.task.project === project) return;
      project = event.task.project;
      void listeners.routes.update();
    });
    void sandbox.ended.then(() => {
      stopListening();
      this.#running = null;
      listeners.closeConnections();
      for (const { socket } of this.#connections.keys()) socket.destroy();
      this.traffic.save();
    });
    void this.ports.watch(sandbox);
    await this.updateRoutes();
  }

  /** Starts the browser's proxy in the running sandbox, unless it has been started. Calls must not overlap. */
  async serveBrowser(): Promise<BrowserHosts> {
    const running = this.#running;
    if (!running) throw new Error('The sandbox is not running.');
    if (running.browserHosts) return running.browserHosts;
    const hosts = new BrowserHosts(this.permissions, (...args) => this.#awaitDecision(...args));
    await running.listeners.serveBrowserProxy((target) => this.#screenForBrowser(hosts, target));
    running.browserHosts = hosts;
    return hosts;
  }

  /** Updates a running sandbox's ports and settings to match the task's routes. */
  async updateRoutes(): Promise<void> {
    for (const problem of (await this.#running?.listeners.routes.update()) ?? []) this.#options.onNotice(problem);
  }

  /** Shows the notices once per task, and only for a package manager that no route serves. */
  #showSettingsNotices(notices: HostPackageSettings['notices']): void {
    const { db, task, onNotice } = this.#options;
    if (this.#hasShownSettingsNotices) return;
    this.#hasShownSettingsNotices = true;
    for (const manager of ['npm', 'pip'] as const)
      if (listTaskRoutes(db, task).every((route) => route[manager] === null)) notices[manager].forEach(onNotice);
    notices.others.forEach(onNotice);
  }

  #describeAccess({ host, port, route: name }: Pick<LoggedTraffic, 'host' | 'port' | 'route'>): HostAccess {
    const route = name
      ? listTaskRoutes(this.#options.db, this.#options.task).find((each) => each.name === name)
      : undefined;
    const target = route ? toNetworkTarget(route) : { host, port };
    if (name && (!route || target.host !== host || target.port !== port))
      return { state: 'removed', reason: 'The task no longer has this route.' };
    const address = toLiteralAddress(host) ?? this.#addresses.get(formatTarget(target));
    const refusal = address && findAddressRefusal(address, port, this.#getGuardContext(target));
    const access = this.permissions.describeAccess(target);
    if (!refusal || access.state === 'refused') return access;
    const { gate, task, ownPorts } = this.#options;
    if (ownPorts.has(port)) return { state: 'refused', reason: refusal };
    return describePrivateAddress(gate.rules.listInForce(task), target, address);
  }

  async #openRoute(
    route: Route,
    request: IncomingMessage,
    signal: AbortSignal,
    findCommand: FindCommand,
  ): Promise<{ socket: Socket; secret: string }> {
    const target = toNetworkTarget(route);
    let secret = '';
    const { socket } = await this.#connect(target, true, signal, findCommand, async () => {
      secret = await new Routes(this.#options).readSecret(route);
      if (!isReadRequest(request)) this.#writeAudit.record(route, request);
    });
    return { socket, secret };
  }

  /** Refuses a host that needs an approval, which is then asked for together with the page's other hosts. */
  #screenForBrowser(hosts: BrowserHosts, target: NetworkTarget): void {
    if (this.#findLiteralRefusal(target) || !hosts.gather(target)) return;
    this.traffic.add(target, 'blocked', { connections: 1 }, 'The browser wanted it before it was approved.');
    throw new BlockedError(UNDECIDED_REASON);
  }

  /** An address that is given as a number can be refused before the gate is asked. */
  #findLiteralRefusal(target: NetworkTarget): string | null {
    const literal = toLiteralAddress(target.host);
    return (literal && findAddressRefusal(literal, target.port, this.#getGuardContext(target))) || null;
  }

  async #connect(
    target: NetworkTarget,
    asTunnel: boolean,
    signal: AbortSignal,
    findCommand: FindCommand,
    onAllowed?: () => Promise<void>,
  ): Promise<Upstream> {
    const endpoint = formatTarget(target);
    try {
      if (++this.#requests + this.#connections.size > MAX_CONNECTIONS)
        throw new BlockedError('Too many requests are under way.');
      const refusal = this.#findLiteralRefusal(target);
      if (refusal) throw new PrivateAddressError(toLiteralAddress(target.host) ?? '', refusal);
      const known = this.permissions.getStatus(target);
      // The note is made before the wait, because the command may time out first and must still learn why.
      if (!known?.allowed) this.#noteBlocked(target, known?.reason ?? UNDECIDED_REASON);
      const status = await this.#awaitDecision(
        target,
        known ?? this.permissions.propose(target, await this.#findCommandOnce(endpoint, findCommand)),
        signal,
      );
      if (!status.allowed) throw new BlockedError(status.reason);
      this.#notes.delete(endpoint);

      await onAllowed?.();
      const upstream = await connectUpstream(target, asTunnel, this.#getGuardContext(target));
      if (target.route?.upstream.startsWith('https:')) upstream.socket = await startTls(upstream.socket, target);
      if (!this.#isStillAllowed(target, upstream.address)) {
        upstream.socket.destroy();
        throw new BlockedError('It is no longer allowed.');
      }
      if (upstream.address) this.#addresses.set(endpoint, upstream.address);
      this.#trackConnection(upstream, target);
      return upstream;
    } catch (error) {
      this.#recordFailure(target, error);
      throw error;
    } finally {
      this.#requests--;
    }
  }

  /**
   * Shares one look-up per endpoint, because each starts a process in the guest and connections often come in bursts.
   */
  #findCommandOnce(endpoint: string, findCommand: FindCommand): Promise<string | null> {
    return getOrCreate(this.#commandLookups, endpoint, () =>
      findCommand().finally(() => this.#commandLookups.delete(endpoint)),
    );
  }

  async #awaitDecision(
    target: NetworkTarget,
    status: PermissionStatus,
    signal: AbortSignal,
  ): Promise<PermissionStatus> {
    if (status.allowed || !status.waitsFor) return status;
    await this.#cardWaits.waitFor(status.waitsFor, signal);
    if (this.#hasRouteChanged(target)) return { allowed: false, reason: 'The route was changed or removed.' };
    // The connection of a stopped command may linger, and must not raise its card again.
    if (this.#options.gate.actions.get(status.waitsFor).state === 'cancelled')
      return { allowed: false, reason: WITHDRAWN_REASON };
    return this.permissions.getStatus(target) ?? this.permissions.propose(target, null);
  }

  #getGuardContext(target: NetworkTarget): GuardContext {
    const { gate, task, ownPorts } = this.#options;
    const isRouteOrPackageSource =
      target.route !== undefined || this.permissions.packageSources.includes(`${target.host}:${target.port}`);
    const isAllowedByUser = (address: string): boolean => {
      const rules = findAddressRules(gate.rules.listInForce(task), target, address);
      // Routes and package sources need no rule, since a company's mirror or git server is usually on a private
      // network.
      return (
        rules.every(({ effect }) => effect !== 'deny') &&
        (isRouteOrPackageSource || rules.some(({ effect }) => effect === 'allow'))
      );
    };
    return { ...getHostNetwork(), ownPorts, isAllowedByUser };
  }

  #trackConnection(upstream: Upstream, target: NetworkTarget): void {
    const { socket } = upstream;
    const counted = { sent: 0, received: 0 };
    const count = (): void => {
      const [sent, received] = [socket.bytesWritten ?? 0, socket.bytesRead];
      if (sent + received === counted.sent + counted.received) return;
      this.traffic.add(target, 'allowed', { sent: sent - counted.sent, received: received - counted.received });
      Object.assign(counted, { sent, received });
    };
    const timer = setInterval(count, 2000).unref();
    this.traffic.add(target, 'allowed', { connections: 1 });
    this.#connections.set(upstream, target);
    socket.once('close', () => {
      clearInterval(timer);
      this.#connections.delete(upstream);
      count();
    });
  }

  /** A request is checked against its route's terms only when it begins, so any change to the route must end it. */
  #hasRouteChanged({ route }: NetworkTarget): boolean {
    const { db, task } = this.#options;
    return route !== undefined && !listTaskRoutes(db, task).some((each) => isDeepStrictEqual(each, route));
  }

  #isStillAllowed(target: NetworkTarget, address: string | undefined): boolean {
    if (
      this.#hasRouteChanged(target) ||
      (address && findAddressRefusal(address, target.port, this.#getGuardContext(target)))
    )
      return false;
    return this.permissions.describeAccess(target).state === 'allowed';
  }

  /** Cuts the open connections that are no longer allowed after a revocation, a route change or a stricter mode. */
  #closeForbidden(): void {
    for (const group of Map.groupBy(
      this.#connections,
      ([{ address }, target]) => `${formatTarget(target)} ${address}`,
    ).values()) {
      const [first] = group;
      if (!first || this.#isStillAllowed(first[1], first[0].address)) continue;
      for (const [{ socket }, target] of group) {
        if (!socket.destroyed) this.#recordCut(target, PERMISSION_ENDED_REASON);
        socket.destroy();
      }
    }
  }

  /** The note has its own key, so that a later successful connection to the same host does not clear it. */
  #recordCut(target: NetworkTarget, reason: string): void {
    this.traffic.add(target, 'blocked', { connections: 1 }, reason);
    this.#notes.set(`${formatTarget(target)} cut`, () => `${formatTarget(target)} was blocked. ${reason}`);
  }

  #recordFailure(target: NetworkTarget, error: unknown): void {
    const [endpoint, reason, isBlocked] = [
      formatTarget(target),
      describeConnectionError(error),
      error instanceof BlockedError,
    ];
    // The traffic log is read much later, when the approval may have been decided.
    const logged = reason === UNDECIDED_REASON ? 'It was not decided in time.' : reason;
    this.traffic.add(target, isBlocked ? 'blocked' : 'failed', { connections: 1 }, logged);
    if (error instanceof PrivateAddressError) this.#onPrivateAddress(target, error.address);
    if (isBlocked) this.#noteBlocked(target, reason);
    else this.#notes.set(endpoint, () => `${endpoint} could not be reached: ${reason}`);
  }

  /** Such a refusal raises no card, so the user is told once where to lift it. */
  #onPrivateAddress(target: NetworkTarget, address: string): void {
    if (!toLiteralAddress(target.host)) this.#addresses.set(formatTarget(target), address);
    if (this.#hasShownPrivateNotice || target.route) return;
    if (!this.#describeAccess({ ...target, route: '' }).allowingRule) return;
    this.#hasShownPrivateNotice = true;
    this.#options.onNotice(
      `${formatTarget(target)} was refused, because it is on your own computer or network. To allow it, open "Network by approval" in the status bar, or see "guesthouse network ${this.#options.task}".`,
    );
  }

  #noteBlocked(target: NetworkTarget, reason: string): void {
    const endpoint = formatTarget(target);
    this.#notes.set(endpoint, () => {
      const now = reason === UNDECIDED_REASON ? this.permissions.getStatus(target) : null;
      if (now?.allowed) return `${endpoint} was blocked until the user had decided. It is allowed now.`;
      return `${endpoint} was blocked. ${now?.reason ?? reason}`;
    });
  }
}
