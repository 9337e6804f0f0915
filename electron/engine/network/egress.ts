import type { IncomingMessage, Server } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../protocol/failure.ts';
import type { Access, Traffic } from '../../protocol/gate.ts';
import type { Route } from '../../protocol/network.ts';
import { GATE, type Gate } from '../gate/gate.ts';
import { canonicalHost, matchesHost } from '../gate/verdict/hosts.ts';
import { PROXY_PORT, type Sandbox } from '../sandbox/sandbox.ts';
import type { Database } from '../store/database.ts';
import type { Secrets } from '../store/secrets.ts';
import { Blocked, type GuardFacts, literalOf, PrivateAddress, refusalOf, type Target } from './guard.ts';
import { Permits, type Standing, UNDECIDED } from './permit.ts';
import { GuestPorts } from './previews/ports.ts';
import { createProxy } from './proxy.ts';
import { isRead } from './routes/request.ts';
import { Routes } from './routes/routes.ts';
import { ServedRoutes } from './routes/served.ts';
import { routesOf } from './routes/table.ts';
import { targetOf } from './routes/terms.ts';
import { endpointsOf, type HostSettings, hostSettings } from './sources.ts';
import { type LoggedTraffic, TrafficLog } from './traffic.ts';
import { hostFacts, reach, secured, type Upstream } from './upstream.ts';

const MOST_CONNECTIONS = 256;
const MOST_NAMED = 10;
/** Without this limit, a guest could fill the disk through the audit log. */
const MOST_AUDITED = 1000;
const AUDITED_PATH = 300;
/** After any of these events, an open connection may no longer be allowed. */
const POLICY_EVENTS = ['permissions/updated', 'routes/updated', 'task/rewound'];
const ENDED = 'Its permission ended, so the connection was cut.';

export interface EgressOptions {
  task: string;
  db: Database;
  gate: Gate;
  secrets: Secrets;
  ownPorts: ReadonlySet<number>;
  /** How long a connection waits for a person to decide on it. */
  patienceMs: number;
  onWaiting(): void;
  onNotice(text: string): void;
}

export interface NetworkWatch extends Disposable {
  /** Returns a line for each host that was blocked or unreachable since the watch began. */
  notes(): string[];
}

function labelOf({ host, port, route }: Target): string {
  return route ? `the route ${route.name}` : `${host}:${port}`;
}

/**
 * A task's only way to the network. It serves the proxy and the credential routes to the sandbox, puts each host before
 * the gate, connects from the host, logs the traffic, and cuts connections whose permission has ended.
 */
export class Egress {
  readonly traffic: TrafficLog;
  readonly ports: GuestPorts;
  readonly permits: Permits;
  readonly #options: EgressOptions;
  /** Holds an entry for each waiting connection, with the id of its pending action. */
  readonly #waiting = new Set<{ id: string }>();
  readonly #watches = new Set<Map<string, string>>();
  readonly #open = new Map<Upstream, Target>();
  readonly #askings = new Map<string, Promise<string | null>>();
  readonly #audited = new Set<string>();
  /** Maps each endpoint to the address that its name last resolved to. */
  readonly #addresses = new Map<string, string>();
  #routes: ServedRoutes | null = null;
  #hasToldOfSettings = false;
  /** Requests are counted as well as connections, because one connection can pipeline any number of them. */
  #requests = 0;

  constructor(options: EgressOptions) {
    this.#options = options;
    this.permits = new Permits(options.gate, options.task);
    this.traffic = new TrafficLog(options.db, options.task);
    this.ports = new GuestPorts(() => options.db.emit({ type: 'previews/updated', task: options.task }));
  }

  /** Whether any connection is waiting for a person's decision. */
  get isHeld(): boolean {
    return [...this.#waiting].some(({ id }) => this.#options.gate.actions.isPending(id));
  }

  /** Collects network failures for a command's result, because HTTPS clients hide why a proxy refused them. */
  watch(): NetworkWatch {
    const notes = new Map<string, string>();
    this.#watches.add(notes);
    return { notes: () => [...notes.values()], [Symbol.dispose]: () => void this.#watches.delete(notes) };
  }

  /** Lists the hosts that the task has tried to reach, each with the access that a new connection would get now. */
  log(): Traffic[] {
    const known = new Map<string, Access>();
    return this.traffic.list().map((entry) => {
      const key = `${entry.host}:${entry.port} ${entry.route}`;
      const now = known.get(key) ?? this.#accessTo(entry);
      known.set(key, now);
      return { ...entry, now };
    });
  }

  /** Starts the proxy and the routes for a sandbox. They stop when the sandbox ends. */
  async serve(sandbox: Sandbox): Promise<void> {
    const { sources, notices } = await hostSettings();
    this.permits.packageSources = endpointsOf([...sandbox.packageSources, ...sources]);
    this.#tellOfSettings(notices);
    const { db, task } = this.#options;
    const guests = new Map<Duplex, number>();
    const admit = (server: Server, guest: Duplex, from: number): void => {
      guest.on('error', () => {}).once('close', () => guests.delete(guest));
      if (guests.set(guest, from).size > MOST_CONNECTIONS) guest.destroy();
      else server.emit('connection', guest);
    };
    const askerOn = (guest: Duplex) => () => sandbox.commandOn(guests.get(guest) ?? 0);
    const proxy = createProxy(
      (target, asTunnel, guest, signal) => this.#connect(target, asTunnel, signal, askerOn(guest)),
      (target) => ({
        target,
        isPackageSource: this.permits.packageSources.includes(labelOf(target)),
        onRefused: ({ message }) => this.#recordCut(target, message),
      }),
    );
    await sandbox.listen(PROXY_PORT, (guest, from) => admit(proxy, guest, from));
    this.#routes = new ServedRoutes({
      sandbox,
      admit,
      routes: () => routesOf(db, task),
      open: (route, request, signal) => this.#openRoute(route, request, signal, askerOn(request.socket)),
    });
    let project: string | undefined;
    const stopListening = db.listen((event) => {
      const ours = event.type === 'task/updated' && event.task.id === task;
      if (ours || POLICY_EVENTS.includes(event.type)) this.#closeForbidden();
      if (event.type === 'routes/updated') void this.#routes?.update();
      if (!ours || event.task.project === project) return;
      project = event.task.project;
      void this.#routes?.update();
    });
    void sandbox.ended.then(() => {
      stopListening();
      this.#routes = null;
      for (const guest of guests.keys()) guest.destroy();
      for (const { socket } of this.#open.keys()) socket.destroy();
      this.traffic.save();
    });
    void this.ports.watch(sandbox);
    await this.updateRoutes();
  }

  /** Updates a running sandbox's ports and settings to match the task's routes. */
  async updateRoutes(): Promise<void> {
    for (const problem of (await this.#routes?.update()) ?? []) this.#options.onNotice(problem);
  }

  /** Shows the notices once per task, and only for a package manager that no route serves. */
  #tellOfSettings(notices: HostSettings['notices']): void {
    const { db, task, onNotice } = this.#options;
    if (this.#hasToldOfSettings) return;
    this.#hasToldOfSettings = true;
    for (const manager of ['npm', 'pip'] as const)
      if (routesOf(db, task).every((route) => route[manager] === null)) notices[manager].forEach(onNotice);
  }

  #accessTo({ host, port, route: name }: LoggedTraffic): Access {
    const route = name ? routesOf(this.#options.db, this.#options.task).find((each) => each.name === name) : undefined;
    const target = route ? targetOf(route) : { host, port };
    if (name && (!route || target.host !== host || target.port !== port))
      return { state: 'removed', reason: 'The task no longer has this route.' };
    const address = literalOf(host) ?? this.#addresses.get(labelOf(target));
    const refusal = address && refusalOf(address, port, this.#facts(target));
    return refusal ? { state: 'refused', reason: refusal } : this.permits.access(target);
  }

  async #openRoute(
    route: Route,
    request: IncomingMessage,
    signal: AbortSignal,
    whoAsks: () => Promise<string | null>,
  ): Promise<{ socket: Socket; secret: string }> {
    const target = targetOf(route);
    let secret = '';
    const { socket } = await this.#connect(target, true, signal, whoAsks, async () => {
      secret = await new Routes(this.#options).secretOf(route);
      if (!isRead(request)) this.#auditWrite(route, request);
    });
    return { socket, secret };
  }

  /** Audits each method and path once. The query string is left out, because it may hold anything. */
  #auditWrite(route: Route, { method, url = '' }: IncomingMessage): void {
    const { gate, task } = this.#options;
    const request = `${method} ${url.replace(/\?.*/, '').slice(0, AUDITED_PATH)}`;
    const key = `${route.id} ${request}`;
    if (this.#audited.has(key) || this.#audited.size > MOST_AUDITED) return;
    const last = this.#audited.size === MOST_AUDITED && { note: 'Further requests of this task are only counted.' };
    const detail = { change: 'used', id: route.id, name: route.name, request, ...last };
    gate.audit.append({ task, action: null, event: 'route', actor: GATE, tool: null, detail });
    this.#audited.add(key);
  }

  async #connect(
    target: Target,
    asTunnel: boolean,
    signal: AbortSignal,
    whoAsks: () => Promise<string | null>,
    onAllowed?: () => Promise<void>,
  ): Promise<Upstream> {
    const endpoint = labelOf(target);
    try {
      if (++this.#requests + this.#open.size > MOST_CONNECTIONS) throw new Blocked('Too many requests are under way.');
      const literal = literalOf(target.host);
      const refusal = literal && refusalOf(literal, target.port, this.#facts(target));
      if (refusal) throw new Blocked(refusal);
      const known = this.permits.standing(target);
      // The note is made before the wait, because the command may time out first and must still learn why.
      if (!known?.allowed) this.#note(endpoint, `[Network: ${endpoint} was blocked. ${known?.reason ?? UNDECIDED}]`);
      const standing = await this.#decided(
        target,
        known ?? this.permits.propose(target, await this.#askOnce(endpoint, whoAsks)),
        signal,
      );
      if (standing.allowed) this.#note(endpoint, null);
      if (!standing.allowed) throw new Blocked(standing.reason);

      await onAllowed?.();
      const upstream = await reach(target, asTunnel, this.#facts(target));
      if (target.route?.upstream.startsWith('https:')) upstream.socket = await secured(upstream.socket, target);
      if (!this.#mayStay(target, upstream.address)) {
        upstream.socket.destroy();
        throw new Blocked('It is no longer allowed.');
      }
      if (upstream.address) this.#addresses.set(endpoint, upstream.address);
      this.#count(upstream, target);
      return upstream;
    } catch (error) {
      const blocked = error instanceof Blocked;
      // The traffic log is read much later, when the approval may have been decided.
      const reason = messageOf(error) === UNDECIDED ? 'It was not decided in time.' : messageOf(error);
      this.traffic.add(target, blocked ? 'blocked' : 'failed', { connections: 1 }, reason);
      if (error instanceof PrivateAddress) this.#addresses.set(endpoint, error.address);
      this.#note(
        endpoint,
        `[Network: ${endpoint} ${blocked ? 'was blocked.' : 'could not be reached:'} ${messageOf(error)}]`,
      );
      throw error;
    } finally {
      this.#requests--;
    }
  }

  /**
   * Shares one look-up per endpoint, because each starts a process in the guest and connections often come in bursts.
   */
  #askOnce(endpoint: string, whoAsks: () => Promise<string | null>): Promise<string | null> {
    const asking = this.#askings.get(endpoint) ?? whoAsks().finally(() => this.#askings.delete(endpoint));
    this.#askings.set(endpoint, asking);
    return asking;
  }

  async #decided(target: Target, standing: Standing, signal: AbortSignal): Promise<Standing> {
    if (standing.allowed || !standing.waitsFor) return standing;
    const { db, gate, patienceMs, onWaiting } = this.#options;
    const waiter = { id: standing.waitsFor };
    this.#waiting.add(waiter);
    onWaiting();
    const giveUp = new AbortController();
    const timer = setTimeout(() => giveUp.abort(), patienceMs);
    await db
      .until(
        () => (gate.actions.get(waiter.id).state === 'pending' ? undefined : true),
        AbortSignal.any([signal, giveUp.signal]),
      )
      .catch(() => {});
    clearTimeout(timer);
    this.#waiting.delete(waiter);
    onWaiting();
    if (this.#isGone(target)) return { allowed: false, reason: 'The route was changed or removed.' };
    return this.permits.standing(target) ?? this.permits.propose(target, null);
  }

  #facts(target: Target): GuardFacts {
    const { gate, task, ownPorts } = this.#options;
    const isChosen =
      target.route !== undefined || this.permits.packageSources.includes(`${target.host}:${target.port}`);
    const isNamed = (address: string, port: number): boolean => {
      const names = [
        canonicalHost(address) ?? '',
        ...(address === '127.0.0.1' && target.host === 'localhost' ? ['localhost'] : []),
      ];
      const rules = gate.rules
        .inForce(task)
        .filter((rule) => rule.kind === 'host' && names.some((name) => matchesHost(rule.pattern, name, port)));
      // Routes and package sources need no rule, since a company's mirror or git server is usually on a private
      // network.
      return (
        rules.every(({ effect }) => effect !== 'deny') && (isChosen || rules.some(({ effect }) => effect === 'allow'))
      );
    };
    return { ...hostFacts(), ownPorts, isNamed };
  }

  #count(upstream: Upstream, target: Target): void {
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
    this.#open.set(upstream, target);
    socket.once('close', () => {
      clearInterval(timer);
      this.#open.delete(upstream);
      count();
    });
  }

  /** A request is checked against its route's terms only when it begins, so any change to the route must end it. */
  #isGone({ route }: Target): boolean {
    const { db, task } = this.#options;
    return route !== undefined && !routesOf(db, task).some((each) => isDeepStrictEqual(each, route));
  }

  #mayStay(target: Target, address: string | undefined): boolean {
    if (this.#isGone(target) || (address && refusalOf(address, target.port, this.#facts(target)))) return false;
    return this.permits.access(target).state === 'allowed';
  }

  /** Cuts the open connections that are no longer allowed after a revocation, a route change or a stricter mode. */
  #closeForbidden(): void {
    for (const group of Map.groupBy(this.#open, ([{ address }, target]) => `${labelOf(target)} ${address}`).values()) {
      const [first] = group;
      if (!first || this.#mayStay(first[1], first[0].address)) continue;
      for (const [{ socket }, target] of group) {
        if (!socket.destroyed) this.#recordCut(target, ENDED);
        socket.destroy();
      }
    }
  }

  /** The note has its own key, so that a later successful connection to the same host does not clear it. */
  #recordCut(target: Target, reason: string): void {
    this.traffic.add(target, 'blocked', { connections: 1 }, reason);
    this.#note(`${labelOf(target)} cut`, `[Network: ${labelOf(target)} was blocked. ${reason}]`);
  }

  #note(endpoint: string, note: string | null): void {
    for (const notes of this.#watches) {
      if (note === null) notes.delete(endpoint);
      else if (notes.size < MOST_NAMED || notes.has(endpoint)) notes.set(endpoint, note);
    }
  }
}
