import * as z from 'zod';
import { hasFullAccess } from '../../../../protocol/isolation.ts';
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
import type { ToolCall } from '../../llm/parts.ts';
import type { InspectedCall } from '../executor.ts';
import type { EngineTool, ToolContext, ToolRun, ToolSpec } from '../tool.ts';
import type { ToolDeclaration, ValidatedCall } from '../validate.ts';
import { type McpTool, selectSearchedServers, toGateSubject } from './catalog.ts';
import { SERVER_CHANGED_MESSAGE } from './registry.ts';
import { describeWithheldSecrets } from './secrets/launch.ts';
import { buildServerNotes, type ServerOffer } from './server-notes.ts';
import type { McpServers } from './servers.ts';
import type { McpSession } from './session.ts';
import { isSignInNeed } from './sign-in/errors.ts';
import type { StoredMcpServer } from './stored-servers.ts';
import { createCallSpec, createSearchTool, SEARCH_DECLARATIONS } from './tool-search.ts';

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

export interface ResolvedCall extends InspectedCall {
  /** The call as it stays in the conversation, if that differs from the call that is made. */
  written?: ValidatedCall;
}

/** The tools of a task's MCP servers, for one turn. Only the dispatcher may import this file. */
export class McpTools {
  readonly searchTool: EngineTool = createSearchTool(() => this.#listOffers().flatMap(({ tools }) => tools));
  readonly #options: McpToolsOptions;
  /** Each server is discovered once per turn. The key is its revision. */
  readonly #discoveries = new Map<string, Promise<unknown>>();

  constructor(options: McpToolsOptions) {
    this.#options = options;
  }

  /** Returns the tools to send to the model. If some do not fit, it also gets the tools to search and call those. */
  async listDeclarations(context: number): Promise<ToolDeclaration[]> {
    const offers = await this.#discoverOffers();
    const searched = selectSearchedServers(offers, context);
    const declared = offers.filter((offer) => !searched.includes(offer)).flatMap(({ tools }) => tools);
    return [...declared, ...(searched.length > 0 ? SEARCH_DECLARATIONS : [])];
  }

  /** Returns the paragraphs about the servers for the system prompt. */
  async describeServers(context: number): Promise<string> {
    const offers = await this.#discoverOffers();
    return buildServerNotes(offers, selectSearchedServers(offers, context), context);
  }

  /**
   * Inspects a model's call, to one of `others` or to an MCP tool. A valid `call_mcp_tool` becomes the call that it
   * names, and `written` keeps it as the model wrote it.
   */
  async inspect(
    { toolName, input }: Pick<ToolCall, 'toolName' | 'input'>,
    others: readonly ToolSpec<unknown>[],
    inspectAmong: (name: string, input: unknown, tools: readonly ToolSpec<unknown>[]) => Promise<InspectedCall>,
  ): Promise<ResolvedCall> {
    const specs = this.#listSpecs();
    const callSpec = createCallSpec(specs);
    const searchSpecs = specs.length > 0 ? [this.searchTool, callSpec] : [];
    const written = await inspectAmong(toolName, input, [...others, ...searchSpecs, ...specs]);
    if (written.tool !== callSpec.name || written.refusal) return written;
    const real = callSpec.parameters.parse(written.arguments);
    return { ...(await inspectAmong(real.name, real.arguments, specs)), written };
  }

  #listSpecs(): ToolSpec<unknown>[] {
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
      if (isSignInNeed(session.problem)) return notRun(`waits for the user. Tell them: ${session.problem}`);
      if (!session.isOpen) return notRun(`does not work. ${session.problem}`);
      const tool = session.catalog?.tools.find(({ name }) => name === subject.tool);
      if (!tool) return notRun('no longer has this tool.');
      if (tool.digest !== subject.digest)
        return notRun(
          'now describes this tool differently. Read that, in your list or by a search, and call it again if it still fits.',
        );
      using permission = servers.watchPermission(task, action.id, subject.revision);
      const outcome = await this.#call(session, tool, action, toolContext, onOutput, permission.signal);
      if (!permission.signal.aborted) return outcome;
      servers.closeAfterRevocation(action.id, session);
      return outcome.state === 'stopped' ? { ...outcome, output: WITHDRAWN_OUTPUT } : outcome;
    };
    return { prepare, run };
  }

  /** Catalogs are cached, so only a server's first use delays a request. */
  async #discoverOffers(): Promise<ServerOffer[]> {
    const { task, servers, signal } = this.#options;
    await unlessAborted(servers.registry.upgradeOldCommands(), signal);
    await unlessAborted(
      Promise.all(servers.registry.listEnabled(task).map((server) => this.#discoverOnce(server))),
      signal,
    );
    for (const server of servers.registry.listEnabled(task)) this.#showStatus(server);
    return this.#listOffers();
  }

  #listOffers(): ServerOffer[] {
    const { task, servers, gate } = this.#options;
    const policy = gate.getPolicy(task);
    const usable = servers.registry.listEnabled(task).filter(({ secrets }) => !describeWithheldSecrets(secrets));
    return usable.map((server) => {
      const { catalog, problem } = servers.registry.statuses.get(server, task);
      const tools = (catalog?.tools ?? []).filter(
        (tool) => computeVerdict(toGateSubject(server, tool), policy).effect !== 'deny',
      );
      return { name: server.name, tools, instructions: catalog?.instructions ?? '', problem };
    });
  }

  /** Tells the user, once, of a server that the agent cannot use. */
  #showStatus(server: StoredMcpServer): void {
    const { task, servers } = this.#options;
    const subject = `The MCP server "${server.name}"`;
    const withheld = describeWithheldSecrets(server.secrets);
    const { catalog, problem } = servers.registry.statuses.get(server, task);
    if (withheld) {
      const advice = `Decide that under Settings, or with "guesthouse mcp secrets ${server.name}".`;
      this.#showNoticeOnce(`${subject} is not started.`, `${withheld} ${advice}`);
    } else if (isSignInNeed(problem)) this.#showNoticeOnce(`${subject} waits for you.`, problem);
    else if (catalog) servers.forgetNotice(task, `${subject} waits for you.`);
    else if (problem) this.#showNoticeOnce(`${subject} does not work, so the agent lacks its tools.`, problem);
    else this.#showNoticeOnce(`${subject} is still starting. The agent gets its tools once it answers.`);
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
      .call(tool, action.arguments, AbortSignal.any([signal, revoked]), show)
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
