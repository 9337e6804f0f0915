import * as z from 'zod';
import { hasFullAccess } from '../../../protocol/isolation.ts';
import { MCP_LIMITS } from '../../../protocol/mcp.ts';
import { MODES } from '../../../protocol/modes.ts';
import { settlesWithin, unlessAborted, whileAbortable } from '../../base/abort.ts';
import type { StoredAction } from '../../gate/actions.ts';
import { type Executor, type Gate, type Outcome, WITHDRAWN } from '../../gate/gate.ts';
import type { ServerSubject } from '../../gate/subject.ts';
import { prefixOf } from '../../gate/verdict/naming.ts';
import { toolRules } from '../../gate/verdict/pattern.ts';
import { verdict } from '../../gate/verdict/verdict.ts';
import type { Chat } from '../chat.ts';
import type { Declaration } from '../tools/admit.ts';
import type { ToolRun, ToolTerms, Workbench } from '../tools/tool.ts';
import { type ServedTool, subjectOf, thoseThatFit } from './catalog.ts';
import { CHANGED, type StoredServer } from './registry.ts';
import { withholding } from './secrets/launch.ts';
import type { Servers } from './servers.ts';
import type { Session } from './session.ts';

/**
 * How long a request waits for a server that has never answered. After that the server keeps starting in the
 * background.
 */
const PATIENCE_MS = { remote: 15_000, sandbox: 60_000 };
const REMOTE_MEMORY_MS = 3_600_000;
/** The server validates the arguments against its own schema. */
const AnyArguments = z.looseObject({});

export interface ServerToolsOptions {
  task: string;
  servers: Servers;
  gate: Gate;
  chat: Chat;
  signal: AbortSignal;
  bench(): Promise<Workbench>;
}

/** The tools of a task's MCP servers, for one turn. Only the dispatcher may import this file. */
export class ServerTools {
  readonly #options: ServerToolsOptions;
  /** Each server is discovered once per turn. The key is its revision. */
  readonly #sought = new Map<string, Promise<unknown>>();

  constructor(options: ServerToolsOptions) {
    this.#options = options;
  }

  /**
   * Returns the tools from cached catalogs, so that only a server's first use delays a request. Denied tools are left
   * out.
   */
  async declarations(context: number): Promise<Declaration[]> {
    const { task, servers, gate, signal } = this.#options;
    await unlessAborted(servers.registry.upgrade(), signal);
    await unlessAborted(Promise.all(servers.registry.inForce(task).map((server) => this.#seek(server))), signal);
    const policy = gate.policy(task);
    const byServer = servers.registry.inForce(task).map((server) => {
      const withheld = withholding(server.secrets);
      if (withheld) {
        const advice = `Decide that under Settings, or with "guesthouse mcp secrets ${server.name}".`;
        this.#tell(`The MCP server "${server.name}" is not started.`, `${withheld} ${advice}`);
        return [];
      }
      const { catalog, problem } = servers.registry.memoryOf(server, task);
      if (!catalog && problem)
        this.#tell(`The MCP server "${server.name}" does not work, so the agent lacks its tools.`, problem);
      else if (!catalog)
        this.#tell(`The MCP server "${server.name}" is still starting. The agent gets its tools once it answers.`);
      return (catalog?.tools ?? []).filter((tool) => verdict(subjectOf(server, tool), policy).effect !== 'deny');
    });
    const fitting = thoseThatFit(byServer, context);
    const { length } = byServer.flat();
    if (fitting.length < length) {
      this.#tell(
        `Your MCP servers have ${length} tools, and only ${fitting.length} fit a request (${MCP_LIMITS.declaredTools} at most).`,
        'To choose which, turn a server off or add deny rules for the tools that you do not need.',
      );
    }
    return fitting;
  }

  terms(): ToolTerms<unknown>[] {
    const { task, servers } = this.#options;
    return servers.registry.inForce(task).flatMap((server) =>
      (servers.registry.memoryOf(server, task).catalog?.tools ?? []).map((tool) => ({
        name: tool.name,
        description: tool.description,
        parameters: AnyArguments,
        inspect: async () => ({ subject: subjectOf(server, tool) }),
      })),
    );
  }

  /** The server is started before the call counts as running, so a crash during the start leaves no unknown outcome. */
  executor(subject: ServerSubject, onOutput: ToolRun['onOutput']): Executor {
    const { task, servers, signal } = this.#options;
    const current = (): StoredServer | undefined =>
      servers.registry.inForce(task).find(({ revision }) => revision === subject.revision);
    let session: Session | undefined;
    let bench: Workbench | null = null;
    const prepare = async (): Promise<void> => {
      if (!subject.server.remote) bench = await this.#options.bench();
      const known = current();
      const earlier = known && servers.running(task, known);
      // A remote server may have forgotten the session, or changed its tools without notice.
      if (earlier?.catalog && (subject.server.remote || earlier.isStale))
        await unlessAborted(earlier.refresh(), signal);
      const server = current();
      session = server && (await this.#start(server, bench));
    };
    const run = async (action: StoredAction): Promise<Outcome> => {
      const notRun = (why: string): Outcome => ({
        state: 'failed',
        output: `Not run: the MCP server "${subject.server.name}" ${why}`,
      });
      if (!session || !current()) return { state: 'failed', output: CHANGED };
      if (!session.isOpen) return notRun(`does not work. ${session.problem}`);
      const tool = session.catalog?.tools.find(({ name }) => name === subject.tool);
      if (!tool) return notRun('no longer has this tool.');
      if (tool.digest !== subject.digest)
        return notRun('now describes this tool differently. Read that, and call it again if it still fits.');
      using permission = servers.watch(task, action.id, subject.revision);
      const outcome = await this.#call(session, tool, action, bench, onOutput, permission.signal);
      if (!permission.signal.aborted) return outcome;
      servers.endAfter(action.id, session);
      return outcome.state === 'stopped' ? { ...outcome, output: WITHDRAWN } : outcome;
    };
    return { prepare, run };
  }

  async #call(
    session: Session,
    tool: ServedTool,
    action: StoredAction,
    bench: Workbench | null,
    onOutput: ToolRun['onOutput'],
    revoked: AbortSignal,
  ): Promise<Outcome> {
    const { signal } = this.#options;
    using network = bench?.watchNetwork();
    const working = bench?.working();
    let progress = '';
    const show = (text: string): void => {
      progress = text;
      onOutput(() => progress);
    };
    const outcome = await session
      .call(tool.own, action.arguments, AbortSignal.any([signal, revoked]), show)
      .finally(() => working?.[Symbol.dispose]());
    const notes = [
      ...(network?.notes() ?? []),
      ...(bench?.sandbox.isAlive && !signal.aborted ? await bench.collect() : []),
    ];
    if (session.isStale) await unlessAborted(session.refresh(), signal).catch(() => {});
    return { ...outcome, output: [outcome.output, ...notes].join('\n') };
  }

  async #start(server: StoredServer, bench: Workbench | null): Promise<Session> {
    const { task, servers, signal } = this.#options;
    signal.throwIfAborted();
    const session = servers.sessionFor(task, server, bench);
    await whileAbortable(signal, () => void session.close(), session.started);
    return session;
  }

  #seek(server: StoredServer): Promise<unknown> {
    const sought = this.#sought.get(server.revision) ?? this.#discover(server);
    this.#sought.set(server.revision, sought);
    return sought;
  }

  async #discover(server: StoredServer): Promise<void> {
    const { task, servers } = this.#options;
    const { catalog, checkedAt } = servers.registry.memoryOf(server, task);
    if (withholding(server.secrets)) return;
    if (catalog && !(server.remote && Date.now() - (checkedAt ?? 0) > REMOTE_MEMORY_MS)) return;
    // The server's program may lie in the copy, where the agent can change it. So in a mode that asks before commands,
    // only the very first start happens unasked, and only where commands are confined.
    const policy = this.#options.gate.policy(task);
    const isFree = server.remote || MODES[policy.mode].runs.includes('command');
    const mayRetry = isFree || (checkedAt === null && !hasFullAccess(policy.isolation));
    if (!mayRetry && checkedAt === null)
      this.#tell(
        `With full access, the MCP server ${server.name} is not started unasked. Test it in Settings, or with "guesthouse mcp test".`,
      );
    if (!mayRetry || toolRules(prefixOf(server.name), policy).some(({ effect }) => effect === 'deny')) return;
    const wasStarting = servers.running(task, server) !== undefined;
    // A sandbox that cannot start fails the turn itself, so the error is not reported here.
    const bench = server.remote ? Promise.resolve(null) : this.#options.bench();
    const starting = bench.then((ready) => this.#start(server, ready)).catch(() => {});
    if (checkedAt !== null || wasStarting) return;
    await bench.catch(() => {});
    await settlesWithin(starting, server.remote ? PATIENCE_MS.remote : PATIENCE_MS.sandbox);
  }

  #tell(notice: string, detail = ''): void {
    const { task, servers, chat } = this.#options;
    if (servers.isNews(task, notice)) chat.addNotice(task, 'notice', `${notice} ${detail}`.trim());
  }
}
