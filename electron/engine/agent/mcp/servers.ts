import { unlessAborted } from '../../base/abort.ts';
import type { Gate } from '../../gate/gate.ts';
import { prefixOf } from '../../gate/verdict/naming.ts';
import { toolRules } from '../../gate/verdict/pattern.ts';
import { verdict } from '../../gate/verdict/verdict.ts';
import type { Database } from '../../store/database.ts';
import type { Secrets } from '../../store/secrets.ts';
import { findTask } from '../../store/tables/tasks.ts';
import type { Workbench } from '../tools/tool.ts';
import { subjectOf } from './catalog.ts';
import { Registry, type StoredServer } from './registry.ts';
import { Session } from './session.ts';

interface Open {
  task: string | null;
  server: StoredServer;
  session: Session;
  /** Whether the policy allowed one of the server's tools when that was last checked. */
  wasAllowed?: boolean;
}

/**
 * The user's MCP servers and the sessions with them. Each task has its own sessions, so tasks share no server state.
 */
export class Servers {
  readonly registry: Registry;
  /** The notices that each task has been shown since the engine started. */
  readonly #told = new Map<string, Set<string>>();
  readonly #gate: Gate;
  readonly #calls = new Set<{ task: string; check(): void }>();
  readonly #closings = new Set<Promise<void>>();
  #open: Open[] = [];

  constructor(db: Database, secrets: Secrets, gate: Gate) {
    this.#gate = gate;
    this.registry = new Registry(db, secrets, gate);
    db.listen((event) => {
      if (event.type === 'task/removed') this.#told.delete(event.task);
      if (!['task/removed', 'mcp/updated', 'permissions/updated'].includes(event.type)) return;
      const isThere = (task: string | null): boolean => task === null || findTask(db, task) !== undefined;
      for (const { task, check } of this.#calls) if (isThere(task)) check();
      void this.#close((open) => !isThere(open.task) || !this.#isKept(open));
    });
  }

  /** Returns a signal that aborts when a running call loses its permission or its server. */
  watch(task: string, action: string, revision: string): Disposable & { signal: AbortSignal } {
    const revoked = new AbortController();
    const check = (): void => {
      const isInForce = this.registry.inForce(task).some((server) => server.revision === revision);
      if (!isInForce || !this.#gate.mayContinue(action)) revoked.abort();
    };
    const call = { task, check };
    this.#calls.add(call);
    return { signal: revoked.signal, [Symbol.dispose]: () => void this.#calls.delete(call) };
  }

  /**
   * Closes the session of a call that has lost its permission, unless a rule or another call still needs the session.
   */
  endAfter(action: string, session: Session): void {
    void this.#close((open) => open.session === session && !this.#isAllowed(open) && !this.#isInUse(open, action));
  }

  /** Resolves once the sessions that are being closed have finished closing. */
  async settled(): Promise<void> {
    await Promise.all(this.#closings);
  }

  /** Returns the task's session with a server, opening one if need be. The session may still be starting. */
  sessionFor(task: string | null, server: StoredServer, bench: Workbench | null): Session {
    const running = this.running(task, server);
    if (running) return running;
    const session = new Session({
      name: server.name,
      bench,
      open: () => this.registry.open(server, task),
      onCatalog: (catalog) => this.registry.remember(server, task, catalog),
      onProblem: (problem) => this.registry.remember(server, task, problem),
    });
    this.#open.push({ task, server, session });
    return session;
  }

  running(task: string | null, { revision }: StoredServer): Session | undefined {
    this.#open = this.#open.filter(({ session }) => session.isOpen);
    return this.#open.find((open) => open.task === task && open.server.revision === revision)?.session;
  }

  /** Restarts a server, unless the task is using it now. Its tools or its problem are saved in the registry. */
  async test(task: string | null, server: StoredServer, bench: Workbench | null, signal: AbortSignal): Promise<void> {
    await this.#close((open) => open.task === task && open.server.id === server.id && open.session.isIdle);
    const session = this.sessionFor(task, server, bench);
    await unlessAborted(session.started, signal);
    if (task === null || !server.enabled) await session.close();
  }

  /** Closes a task's sessions that no call is using. */
  rest(task: string): Promise<void> {
    return this.#close((open) => open.task === task && open.session.isIdle);
  }

  /** Records that a task was shown a notice. Returns true the first time. */
  isNews(task: string, notice: string): boolean {
    const told = this.#told.get(task) ?? new Set();
    return !told.has(notice) && Boolean(this.#told.set(task, told.add(notice)));
  }

  /** A remote session closes when its last allow rule goes. A session that runs on single approvals stays open. */
  #isKept(open: Open): boolean {
    const { task, server, wasAllowed } = open;
    const servers = task === null ? this.registry.all() : this.registry.of(task);
    const now = servers.find(({ revision }) => revision === server.revision);
    // A session that was opened while its server was off is a test, and may go on.
    if (now === undefined || (!now.enabled && server.enabled)) return false;
    if (task === null || !server.remote) return true;
    if (toolRules(prefixOf(server.name), this.#gate.policy(task)).some(({ effect }) => effect === 'deny')) return false;
    open.wasAllowed = this.#isAllowed(open);
    return open.wasAllowed || !wasAllowed || this.#isInUse(open);
  }

  #isAllowed({ task, server, session }: Open): boolean {
    const policy = task === null ? null : this.#gate.policy(task);
    const tools = session.catalog?.tools ?? [];
    return policy !== null && tools.some((tool) => verdict(subjectOf(server, tool), policy).effect === 'allow');
  }

  /** Whether a call to the session's server is approved or running. */
  #isInUse({ task, server }: Open, except?: string): boolean {
    const calls = task === null ? [] : this.#gate.actions.open(task);
    return calls.some(
      ({ id, state, subject }) =>
        id !== except && state !== 'pending' && subject?.class === 'server' && subject.revision === server.revision,
    );
  }

  async #close(which: (open: Open) => boolean): Promise<void> {
    const closing = this.#open
      .filter((open) => open.session.isOpen && which(open))
      .map(({ session }) => session.close());
    for (const each of closing) this.#closings.add(each);
    await Promise.all(closing).finally(() => {
      for (const each of closing) this.#closings.delete(each);
    });
  }
}
