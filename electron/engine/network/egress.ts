import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { messageOf } from '../../protocol/failure.ts';
import type { Gate } from '../gate/gate.ts';
import { canonicalHost, matchesHost } from '../gate/verdict/hosts.ts';
import { PROXY_PORT, type Sandbox } from '../sandbox/sandbox.ts';
import type { Database } from '../store/database.ts';
import { Blocked, type GuardFacts, literalOf, refusalOf, type Target } from './guard.ts';
import { Permits, type Standing, UNDECIDED } from './permit.ts';
import { createProxy } from './proxy.ts';
import { endpointsOf, hostSettings } from './sources.ts';
import { TrafficLog } from './traffic.ts';
import { hostFacts, reach, type Upstream } from './upstream.ts';

const MOST_CONNECTIONS = 256;
const MOST_NAMED = 10;

export interface EgressOptions {
  task: string;
  db: Database;
  gate: Gate;
  ownPorts: ReadonlySet<number>;
  /** How long a connection waits for a person. */
  patienceMs: number;
  onWaiting(): void;
}

export interface NetworkWatch extends Disposable {
  /** A line for each host that was not reached since the watch began. */
  notes(): string[];
}

/** One task's only way out. */
export class Egress {
  readonly traffic: TrafficLog;
  readonly #options: EgressOptions;
  readonly #permits: Permits;
  /** The approval that each waiting connection waits for. */
  readonly #waiting = new Set<{ id: string }>();
  readonly #watches = new Set<Map<string, string>>();
  readonly #open = new Map<Socket, Target>();
  /** One connection can send any number of requests without waiting for answers. */
  #requests = 0;

  constructor(options: EgressOptions) {
    this.#options = options;
    this.#permits = new Permits(options.gate, options.task);
    this.traffic = new TrafficLog(options.db, options.task);
  }

  /** Whether a connection is waiting for a person. */
  get isHeld(): boolean {
    const sql = "SELECT 1 FROM actions WHERE id = ? AND state = 'pending'";
    return [...this.#waiting].some(({ id }) => this.#options.db.get(sql, id));
  }

  /** HTTPS clients hide why a proxy refused them, so a command's result has to say it. */
  watch(): NetworkWatch {
    const notes = new Map<string, string>();
    this.#watches.add(notes);
    return { notes: () => [...notes.values()], [Symbol.dispose]: () => void this.#watches.delete(notes) };
  }

  /** Serves a sandbox for as long as it runs. */
  async serve(sandbox: Sandbox): Promise<void> {
    this.#permits.packageSources = endpointsOf([...sandbox.packageSources, ...(await hostSettings()).sources]);
    const ports = new WeakMap<Duplex, number>();
    const proxy = createProxy((target, asTunnel, guest, signal) =>
      this.#connect(target, asTunnel, signal, () => sandbox.commandOn(ports.get(guest) ?? 0)),
    );
    const guests = new Set<Duplex>();
    await sandbox.listen(PROXY_PORT, (guest, port) => {
      guest.on('error', () => {}).once('close', () => guests.delete(guest));
      if (guests.add(guest).size > MOST_CONNECTIONS) return void guest.destroy();
      ports.set(guest, port);
      proxy.emit('connection', guest);
    });
    const stopListening = this.#options.db.listen((event) => {
      const ours = event.type === 'task/updated' && event.task.id === this.#options.task;
      if (ours || event.type === 'rules/updated') this.#closeForbidden();
    });
    void sandbox.ended.then(() => {
      stopListening();
      for (const stream of [...guests, ...this.#open.keys()]) stream.destroy();
      this.traffic.save();
    });
  }

  async #connect(
    target: Target,
    asTunnel: boolean,
    signal: AbortSignal,
    whoAsks: () => Promise<string | null>,
  ): Promise<Upstream> {
    const endpoint = `${target.host}:${target.port}`;
    try {
      if (++this.#requests > MOST_CONNECTIONS) throw new Blocked('Too many requests are waiting.');
      const literal = literalOf(target.host);
      const refusal = literal && refusalOf(literal, target.port, this.#facts(target));
      if (refusal) throw new Blocked(refusal);
      const known = this.#permits.standing(target);
      // The command may give up before we do, and must be told all the same.
      if (!known?.allowed) this.#note(endpoint, `[Network: ${endpoint} was blocked. ${known?.reason ?? UNDECIDED}]`);
      const standing = await this.#decided(target, known ?? this.#permits.propose(target, await whoAsks()), signal);
      if (standing.allowed) this.#note(endpoint, null);
      if (!standing.allowed) throw new Blocked(standing.reason);

      const upstream = await reach(target, asTunnel, this.#facts(target));
      this.#count(upstream.socket, target);
      return upstream;
    } catch (error) {
      const blocked = error instanceof Blocked;
      this.traffic.add(target, blocked ? 'blocked' : 'failed', { connections: 1 }, messageOf(error));
      this.#note(
        endpoint,
        `[Network: ${endpoint} ${blocked ? 'was blocked.' : 'could not be reached:'} ${messageOf(error)}]`,
      );
      throw error;
    } finally {
      this.#requests--;
    }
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
    return this.#permits.standing(target) ?? this.#permits.propose(target, null);
  }

  #facts(target: Target): GuardFacts {
    const { gate, task, ownPorts } = this.#options;
    const isSource = this.#permits.packageSources.includes(`${target.host}:${target.port}`);
    const isNamed = (address: string, port: number): boolean => {
      const names = [
        canonicalHost(address) ?? '',
        ...(address === '127.0.0.1' && target.host === 'localhost' ? ['localhost'] : []),
      ];
      const rules = gate.rules
        .inForce(task)
        .filter((rule) => rule.kind === 'host' && names.some((name) => matchesHost(rule.pattern, name, port)));
      // A company's mirror is usually on its own network.
      return (
        rules.every(({ effect }) => effect !== 'deny') && (isSource || rules.some(({ effect }) => effect === 'allow'))
      );
    };
    return { ...hostFacts(), ownPorts, isNamed };
  }

  #count(socket: Socket, target: Target): void {
    const counted = { sent: 0, received: 0 };
    const count = (): void => {
      const [sent, received] = [socket.bytesWritten ?? 0, socket.bytesRead];
      if (sent + received === counted.sent + counted.received) return;
      this.traffic.add(target, 'allowed', { sent: sent - counted.sent, received: received - counted.received });
      Object.assign(counted, { sent, received });
    };
    const timer = setInterval(count, 2000).unref();
    this.traffic.add(target, 'allowed', { connections: 1 });
    this.#open.set(socket, target);
    socket.once('close', () => {
      clearInterval(timer);
      this.#open.delete(socket);
      count();
    });
  }

  /** Revoking a rule or tightening the mode also ends the connections that it let through. */
  #closeForbidden(): void {
    for (const group of Map.groupBy(this.#open, ([, { host, port }]) => `${host}:${port}`).values()) {
      const target = group[0]?.[1];
      if (target && !this.#permits.standing(target)?.allowed) for (const [socket] of group) socket.destroy();
    }
  }

  #note(endpoint: string, note: string | null): void {
    for (const notes of this.#watches) {
      if (note === null) notes.delete(endpoint);
      else if (notes.size < MOST_NAMED || notes.has(endpoint)) notes.set(endpoint, note);
    }
  }
}
