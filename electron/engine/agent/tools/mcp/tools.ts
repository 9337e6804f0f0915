import * as z from 'zod';
import { hasFullAccess } from '../../../../protocol/isolation.ts';
import { MCP_LIMITS } from '../../../../protocol/mcp.ts';
import { MODES } from '../../../../protocol/modes.ts';
import { settlesWithin, unlessAborted, whileAbortable } from '../../../base/abort.ts';
import { getOrCreate } from '../../../base/collections.ts';
import type { StoredAction } from '../../../gate/actions.ts';
import { type ActionExecutor, type ActionOutcome, type Gate, WITHDRAWN_OUTPUT } from '../../../gate/gate.ts';
import type { ServerSubject } from '../../../gate/subject.ts';
import { findToolRules } from '../../../gate/verdict/pattern.ts';
import { toServerToolPrefix } from '../../../gate/verdict/tool-names.ts';
import { computeVerdict } from '../../../gate/verdict/verdict.ts';
import type { Chat } from '../../history/chat.ts';
import type { ToolContext, ToolRun, ToolSpec } from '../tool.ts';
import type { ToolDeclaration } from '../validate.ts';
import { type McpTool, selectToolsThatFit, toGateSubject } from './catalog.ts';
import { SERVER_CHANGED_MESSAGE, type StoredMcpServer } from './registry.ts';
import { describeWithheldSecrets } from './secrets/launch.ts';
import type { McpServers } from './servers.ts';
import type { McpSession } from './session.ts';

/**
 * How long a request waits for a server that has never answered. After that the server keeps starting in the
 * background.
 */
const FIRST_START_WAIT_MS = { remote: 15_000, sandbox: 60_000 };
const REMOTE_CATALOG_TTL_MS = 3_600_000;
/** The server validates the arguments against its own schema. */
const AnyArguments = z.looseObject({});

export interface McpToolsOptions {
  task: string;
  servers: McpServers;
  gate: Gate;
  chat: Chat;
  signal: AbortSignal;
  openToolContext(): Promise<ToolContext>;
}

/** The tools of a task's MCP servers, for one turn. Only the dispatcher may import this file. */
export class McpTools {
  readonly #options: McpToolsOptions;
  /** Each server is discovered once per turn. The key is its revision. */
  readonly #discoveries = new Map<string, Promise<unknown>>();

  constructor(options: McpToolsOptions) {
    this.#options = options;
  }

  /**
   * Returns the tools from cached catalogs, so that only a server's first use delays a request. Denied tools are left
   * out.
   */
  async listDeclarations(context: number): Promise<ToolDeclaration[]> {
    const { task, servers, gate, signal } = this.#options;
    await unlessAborted(servers.registry.upgradeOldCommands(), signal);
    await unlessAborted(
      Promise.all(servers.registry.listEnabled(task).map((server) => this.#discoverOnce(server))),
      signal,
    );
    const policy = gate.getPolicy(task);
    const byServer = servers.registry.listEnabled(task).map((server) => {
      const withheld = describeWithheldSecrets(server.secrets);
      if (withheld) {
        const advice = `Decide that under Settings, or with "guesthouse mcp secrets ${server.name}".`;
        this.#showNoticeOnce(`The MCP server "${server.name}" is not started.`, `${withheld} ${advice}`);
        return [];
      }
      const { catalog, problem } = servers.registry.statuses.get(server, task);
      if (!catalog && problem)
        this.#showNoticeOnce(`The MCP server "${server.name}" does not work, so the agent lacks its tools.`, problem);
      else if (!catalog)
        this.#showNoticeOnce(
          `The MCP server "${server.name}" is still starting. The agent gets its tools once it answers.`,
        );
      return (catalog?.tools ?? []).filter(
        (tool) => computeVerdict(toGateSubject(server, tool), policy).effect !== 'deny',
      );
    });
    const fitting = selectToolsThatFit(byServer, context);
    const { length } = byServer.flat();
    if (fitting.length < length) {
      this.#showNoticeOnce(
        `Your MCP servers have ${length} tools, and only ${fitting.length} fit a request (${MCP_LIMITS.declaredTools} at most).`,
        'To choose which, turn a server off or add deny rules for the tools that you do not need.',
      );
    }
    return fitting;
  }

  listSpecs(): ToolSpec<unknown>[] {
    const { task, servers } = this.#options;
    return servers.registry.listEnabled(task).flatMap((server) =>
      (servers.registry.statuses.get(server, task).catalog?.tools ?? []).map((tool) => ({
        name: tool.name,
        description: tool.description,
        parameters: AnyArguments,
        inspect: async () => ({ subject: toGateSubject(server, tool) }),
      })),
    );
  }

  /** The server is started before the call counts as running, so a crash during the start leaves no unknown outcome. */
  createExecutor(subject: ServerSubject, onOutput: ToolRun['onOutput']): ActionExecutor {
    const { task, servers, signal } = this.#options;
    const current = (): StoredMcpServer | undefined =>
      servers.registry.listEnabled(task).find(({ revision }) => revision === subject.revision);
    let session: McpSession | undefined;
    let toolContext: ToolContext | null = null;
    const prepare = async (): Promise<void> => {
      if (!subject.server.remote) toolContext = await this.#options.openToolContext();
      const known = current();
      const earlier = known && servers.findSession(task, known);
      // A remote server may have forgotten the session, or changed its tools without notice.
      if (earlier?.catalog && (subject.server.remote || earlier.isStale))
        await unlessAborted(earlier.refresh(), signal);
      const server = current();
      session = server && (await this.#start(server, toolContext));
    };
    const run = async (action: StoredAction): Promise<ActionOutcome> => {
      const notRun = (why: string): ActionOutcome => ({
        state: 'failed',
        output: `Not run: the MCP server "${subject.server.name}" ${why}`,
      });
      if (!session || !current()) return { state: 'failed', output: SERVER_CHANGED_MESSAGE };
      if (!session.isOpen) return notRun(`does not work. ${session.problem}`);
      const tool = session.catalog?.tools.find(({ name }) => name === subject.tool);
      if (!tool) return notRun('no longer has this tool.');
      if (tool.digest !== subject.digest)
        return notRun('now describes this tool differently. Read that, and call it again if it still fits.');
      using permission = servers.watchPermission(task, action.id, subject.revision);
      const outcome = await this.#call(session, tool, action, toolContext, onOutput, permission.signal);
      if (!permission.signal.aborted) return outcome;
      servers.closeAfterRevocation(action.id, session);
      return outcome.state === 'stopped' ? { ...outcome, output: WITHDRAWN_OUTPUT } : outcome;
    };
    return { prepare, run };
  }

  async #call(
    session: McpSession,
    tool: McpTool,
    action: StoredAction,
    toolContext: ToolContext | null,
    onOutput: ToolRun['onOutput'],
    revoked: AbortSignal,
  ): Promise<ActionOutcome> {
    const { signal } = this.#options;
    using network = toolContext?.watchNetwork();
    const working = toolContext?.markBusy();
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
      ...(toolContext?.sandbox.isAlive && !signal.aborted ? await toolContext.collectChanges() : []),
    ];
    if (session.isStale) await unlessAborted(session.refresh(), signal).catch(() => {});
    return { ...outcome, output: [outcome.output, ...notes].join('\n') };
  }

  async #start(server: StoredMcpServer, toolContext: ToolContext | null): Promise<McpSession> {
    const { task, servers, signal } = this.#options;
    signal.throwIfAborted();
    const session = servers.getOrOpenSession(task, server, toolContext);
    await whileAbortable(signal, () => void session.close(), session.started);
    return session;
  }

  #discoverOnce(server: StoredMcpServer): Promise<unknown> {
    return getOrCreate(this.#discoveries, server.revision, () => this.#discover(server));
  }

  async #discover(server: StoredMcpServer): Promise<void> {
    const { task, servers } = this.#options;
    const { catalog, checkedAt } = servers.registry.statuses.get(server, task);
    if (describeWithheldSecrets(server.secrets)) return;
    if (catalog && !(server.remote && Date.now() - (checkedAt ?? 0) > REMOTE_CATALOG_TTL_MS)) return;
    // The server's program may lie in the copy, where the agent can change it. So in a mode that asks before commands,
    // only the very first start happens unasked, and only where commands are confined.
    const policy = this.#options.gate.getPolicy(task);
    const needsNoApproval = server.remote || (!policy.planning && MODES[policy.mode].runs.includes('command'));
    const mayStart = needsNoApproval || (checkedAt === null && !hasFullAccess(policy.isolation));
    if (!mayStart && checkedAt === null)
      this.#showNoticeOnce(
        `With full access, the MCP server ${server.name} is not started unasked. Test it in Settings, or with "guesthouse mcp test".`,
      );
    if (!mayStart || findToolRules(toServerToolPrefix(server.name), policy).some(({ effect }) => effect === 'deny'))
      return;
    const wasStarting = servers.findSession(task, server) !== undefined;
    // A sandbox that cannot start fails the turn itself, so the error is not reported here.
    const toolContext = server.remote ? Promise.resolve(null) : this.#options.openToolContext();
    const starting = toolContext.then((ready) => this.#start(server, ready)).catch(() => {});
    if (checkedAt !== null || wasStarting) return;
    await toolContext.catch(() => {});
    await settlesWithin(starting, server.remote ? FIRST_START_WAIT_MS.remote : FIRST_START_WAIT_MS.sandbox);
  }

  #showNoticeOnce(notice: string, detail = ''): void {
    const { task, servers, chat } = this.#options;
    if (servers.markNoticeShown(task, notice)) chat.addNotice(task, 'notice', `${notice} ${detail}`.trim());
  }
}
