import { canSignIn } from '../../../../protocol/mcp.ts';
import { unlessAborted } from '../../../base/abort.ts';
import type { Gate } from '../../../gate/gate.ts';
import { findToolRules } from '../../../gate/verdict/pattern.ts';
import { toServerToolPrefix } from '../../../gate/verdict/tool-names.ts';
import { computeVerdict } from '../../../gate/verdict/verdict.ts';
import type { Database } from '../../../store/database.ts';
import type { Secrets } from '../../../store/secrets/secrets.ts';
import { findTask } from '../../../store/tables/tasks.ts';
import type { ToolContext } from '../tool.ts';
import { toGateSubject } from './catalog.ts';
import { McpRegistry } from './registry.ts';
import { McpSession } from './session.ts';
import { SignIns } from './sign-in/sign-ins.ts';
import type { StoredMcpServer } from './stored-servers.ts';

interface OpenSession {
  task: string | null;
  server: StoredMcpServer;
  session: McpSession;
  /** Whether the policy allowed one of the server's tools when that was last checked. */
  wasAllowed?: boolean;
}

/**
 * The user's MCP servers and the sessions with them. Each task has its own sessions, so tasks share no server state.
 */
export class McpServers {
  readonly registry: McpRegistry;
  readonly signIns: SignIns;
  /** The notices that each task has been shown since the engine started. */
  readonly #shownNotices = new Map<string, Set<string>>();
  readonly #gate: Gate;
  readonly #calls = new Set<{ task: string; check(): void }>();
  readonly #closings = new Set<Promise<void>>();
  #sessions: OpenSession[] = [];

  constructor(db: Database, secrets: Secrets, gate: Gate, ownPorts: Set<number> = new Set()) {
    this.#gate = gate;
    this.registry = new McpRegistry(db, secrets, gate, ownPorts);
    this.signIns = new SignIns(this.registry, {
      closeAll: ({ revision }) => this.#close((open) => open.server.revision === revision),
      listTools: (server, signal) => this.test(null, server, null, signal),
    });
    db.listen((event) => {
      if (event.type === 'mcp/updated') this.signIns.cancelForRemovedServers();
      if (event.type === 'task/removed') this.#shownNotices.delete(event.task);
      if (!['task/removed', 'mcp/updated', 'permissions/updated'].includes(event.type)) return;
      const isThere = (task: string | null): boolean => task === null || findTask(db, task) !== undefined;
      for (const { task, check } of this.#calls) if (isThere(task)) check();
      void this.#close((open) => !isThere(open.task) || !this.#shouldStayOpen(open));
    });
  }

  /** Returns a signal that aborts when a running call loses its permission or its server. */
  watchPermission(task: string, action: string, revision: string): Disposable & { signal: AbortSignal } {
    const revoked = new AbortController();
    const check = (): void => {
      const isInForce = this.registry.listEnabled(task).some((server) => server.revision === revision);
      if (!isInForce || !this.#gate.mayContinue(action)) revoked.abort();
    };
    const call = { task, check };
    this.#calls.add(call);
    return { signal: revoked.signal, [Symbol.dispose]: () => void this.#calls.delete(call) };
  }

  /**
   * Closes the session of a call that has lost its permission, unless a rule or another call still needs the session.
   */
  closeAfterRevocation(action: string, session: McpSession): void {
    void this.#close((open) => open.session === session && !this.#isAllowed(open) && !this.#isInUse(open, action));
  }

  /** Resolves once the sessions that are being closed have finished closing. */
  async waitForClosings(): Promise<void> {
    await Promise.all(this.#closings);
  }

  /** Returns the task's session with a server, opening one if need be. The session may still be starting. */
  getOrOpenSession(task: string | null, server: StoredMcpServer, toolContext: ToolContext | null): McpSession {
    const running = this.findSession(task, server);
    if (running) return running;
    const session = new McpSession({
      name: server.name,
      toolContext,
      tokens: canSignIn(server) ? this.registry.signIns.getTokens(server.revision) : null,
      open: () => this.registry.prepareLaunch(server, task),
      onCatalog: (catalog) => this.registry.statuses.save(server, task, catalog),
      onProblem: (problem) => this.registry.statuses.save(server, task, problem),
    });
    this.#sessions.push({ task, server, session });
    return session;
  }

  findSession(task: string | null, { revision }: StoredMcpServer): McpSession | undefined {
    this.#sessions = this.#sessions.filter(({ session }) => session.isOpen);
    return this.#sessions.find((open) => open.task === task && open.server.revision === revision)?.session;
  }

  /** Restarts a server, unless the task is using it now. Its tools or its problem are saved in the registry. */
  async test(
    task: string | null,
    server: StoredMcpServer,
    toolContext: ToolContext | null,
    signal: AbortSignal,
  ): Promise<void> {
    await this.#close((open) => open.task === task && open.server.id === server.id && open.session.isIdle);
    const session = this.getOrOpenSession(task, server, toolContext);
    await unlessAborted(session.started, signal);
    if (task === null || !server.enabled) await session.close();
  }

  /** Closes a task's sessions that no call is using. */
  closeIdleSessions(task: string): Promise<void> {
    return this.#close((open) => open.task === task && open.session.isIdle);
  }

  /** Records that a task was shown a notice. Returns true the first time. */
  markNoticeShown(task: string, notice: string): boolean {
    const told = this.#shownNotices.get(task) ?? new Set();
    return !told.has(notice) && Boolean(this.#shownNotices.set(task, told.add(notice)));
  }

  /** Lets a notice be shown again, once what it was about is over. */
  forgetNotice(task: string, notice: string): void {
    this.#shownNotices.get(task)?.delete(notice);
  }

  /** A remote session closes when its last allow rule goes. A session that runs on single approvals stays open. */
  #shouldStayOpen(open: OpenSession): boolean {
    const { task, server, wasAllowed } = open;
    const servers = task === null ? this.registry.all() : this.registry.listForTask(task);
    const now = servers.find(({ revision }) => revision === server.revision);
    // A session that was opened while its server was off is a test, and may go on.
    if (now === undefined || (!now.enabled && server.enabled)) return false;
    if (task === null || !server.remote) return true;
    if (
      findToolRules(toServerToolPrefix(server.name), this.#gate.getPolicy(task)).some(({ effect }) => effect === 'deny')
    )
      return false;
    open.wasAllowed = this.#isAllowed(open);
    return open.wasAllowed || !wasAllowed || this.#isInUse(open);
  }

  #isAllowed({ task, server, session }: OpenSession): boolean {
    const policy = task === null ? null : this.#gate.getPolicy(task);
    const tools = session.catalog?.tools ?? [];
    return (
      policy !== null && tools.some((tool) => computeVerdict(toGateSubject(server, tool), policy).effect === 'allow')
    );
  }

  /** Whether a call to the session's server is approved or running. */
  #isInUse({ task, server }: OpenSession, except?: string): boolean {
    const calls = task === null ? [] : this.#gate.actions.listOpen(task);
    return calls.some(
      ({ id, state, subject }) =>
        id !== except && state !== 'pending' && subject?.class === 'server' && subject.revision === server.revision,
    );
  }

  async #close(which: (open: OpenSession) => boolean): Promise<void> {
    const closing = this.#sessions
      .filter((open) => open.session.isOpen && which(open))
      .map(({ session }) => session.close());
    for (const each of closing) this.#closings.add(each);
    await Promise.all(closing).finally(() => {
      for (const each of closing) this.#closings.delete(each);
    });
  }
}
