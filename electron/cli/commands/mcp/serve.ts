import { setTimeout as sleep } from 'node:timers/promises';
import {
  type CallToolResult,
  CLIENT_INFO_META_KEY,
  type Implementation,
  Server,
  type ServerContext,
  type Tool,
} from '@modelcontextprotocol/server';
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import manifest from '../../../../package.json' with { type: 'json' };
import { connectOrStartEngine } from '../../../client/engine.ts';
import { openSession, type Session } from '../../../client/session.ts';
import { failedWith, getErrorMessage } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import type { Params, Result } from '../../../protocol/methods.ts';
import { APP_ROOT } from '../../connection.ts';
import { printNote } from '../../output.ts';

/** MCP clients give up on a call after about a minute of silence, so progress is repeated this often. */
const HEARTBEAT_MS = 5000;
const UNKNOWN_OUTCOME =
  'Outcome unknown: Guesthouse was cut off during this call, so it may have taken effect in whole or in part. It was not run again.';

type CallResult = Result<'outside/call'>;

/** Relays tool calls to the engine. It reconnects after the engine has ended, so the MCP client does not have to. */
class EngineRelay {
  #session: Promise<Session> | null = null;
  #calls = 0;

  session(): Promise<Session> {
    const forget = (): void => {
      this.#session = null;
    };
    if (!this.#session) {
      // External calls use no model, so the model keys in this environment are not passed on.
      this.#session = connectOrStartEngine(APP_ROOT).then((socket) => openSession(socket, 'cli', {}));
      this.#session.then(({ closed }) => closed).then(forget, forget);
    }
    return this.#session;
  }

  async close(): Promise<void> {
    (await this.#session?.catch(() => null))?.close();
  }

  async call(
    request: Omit<Params<'outside/call'>, 'call'>,
    signal: AbortSignal,
    onProgress: (message: string) => void,
  ): Promise<CallResult> {
    const call = String(++this.#calls);
    const failed = (output: string): CallResult => ({ state: 'failed', output, pictures: [] });
    const session = await this.session().catch((error: unknown) => getErrorMessage(error));
    if (typeof session === 'string' || signal.aborted) return failed(`Not run. ${signal.aborted ? '' : session}`);
    const { peer } = session;
    let action: string | null = null;
    const unlisten = peer.on('outside/progress', (progress) => {
      if (progress.call !== call) return;
      action = progress.action;
      onProgress(progress.message);
    });
    const cancel = (): void => void peer.call('outside/cancel', { call }).catch(() => {});
    signal.addEventListener('abort', cancel);
    try {
      return await peer.call('outside/call', { ...request, call });
    } catch (error) {
      if (!failedWith(error, 'engine_unreachable'))
        return failed(`${action ? '' : 'Not run: '}${getErrorMessage(error)}`);
      await session.closed;
      const recorded =
        action === null || signal.aborted ? null : await this.#readRecordedResult(action).catch(() => null);
      return recorded ?? failed(UNKNOWN_OUTCOME);
    } finally {
      unlisten();
      signal.removeEventListener('abort', cancel);
    }
  }

  /** Asks the next engine for the outcome of a call that was cut off. */
  async #readRecordedResult(id: string): Promise<CallResult | null> {
    // An engine that is dying may still accept a connection, so this tries twice.
    const { peer } = await this.session().catch(() => sleep(200).then(() => this.session()));
    const { state, output } = await peer.call('action/read', { id });
    return output ? { state, output, pictures: [] } : null;
  }
}

/** Tells the MCP client what its call is waiting for, at each change and at every heartbeat. */
function startProgressReporter({ mcpReq }: ServerContext): { say(message: string): void; stop(): void } {
  const progressToken = mcpReq._meta?.progressToken;
  let [progress, message] = [0, 'Getting the sandbox ready.'];
  const send = (): void => {
    if (progressToken === undefined || mcpReq.signal.aborted) return;
    mcpReq
      .notify({ method: 'notifications/progress', params: { progressToken, progress: ++progress, message } })
      .catch(() => {});
  };
  const timer = setInterval(send, HEARTBEAT_MS);
  const say = (news: string): void => {
    message = news;
    send();
  };
  return { say, stop: () => clearInterval(timer) };
}

/** The server offers only tools. No message from the client can decide an approval, or change a rule or a mode. */
function createServer(relay: EngineRelay, task: string, { instructions, tools }: Result<'outside/describe'>): Server {
  const server = new Server(
    { name: 'guesthouse', version: manifest.version },
    { capabilities: { tools: {} }, instructions },
  );
  server.setRequestHandler('tools/list', () => ({
    tools: tools.map(({ name, description, schema }) => ({
      name,
      description,
      inputSchema: schema as Tool['inputSchema'],
    })),
  }));
  server.setRequestHandler('tools/call', async ({ params }, context): Promise<CallToolResult> => {
    // The newer protocol names the client in each request, and the older one names it in the handshake.
    const envelope = context.mcpReq.envelope as Record<string, Implementation | undefined> | undefined;
    const client = (envelope?.[CLIENT_INFO_META_KEY] ?? server.getClientVersion())?.name.slice(0, 200) ?? '';
    const { say, stop } = startProgressReporter(context);
    const request = { task, client, tool: params.name.slice(0, 200), arguments: params.arguments ?? {} };
    const { state, output, pictures } = await relay.call(request, context.mcpReq.signal, say).finally(stop);
    const images = pictures.map(({ mediaType, data }) => ({ type: 'image' as const, mimeType: mediaType, data }));
    return { content: [{ type: 'text', text: output }, ...images], isError: state !== 'done' };
  });
  return server;
}

/** MCP clients start their servers even if they never use them, and that should not fill the list of tasks. */
async function removeIfUnused({ peer }: Session, id: string): Promise<void> {
  const { task, messages, actions } = await peer.call('task/read', { task: id });
  if (messages.length + actions.length > 0 || task.sandbox.state !== 'off') return;
  await peer.call('task/remove', { task: id });
  await peer.call('trash/empty', { ids: [id], yes: true });
}

/** Serves an existing or a new task on standard input and output, until the client leaves. */
export async function serveTask(wanted: string | Params<'task/create'>): Promise<void> {
  const relay = new EngineRelay();
  try {
    const first = await relay.session();
    const task = typeof wanted === 'string' ? wanted : (await first.peer.call('task/create', wanted)).id;
    const description = await first.peer.call('outside/describe', { task });
    printNote(`Serving the task ${task} over MCP. Decide on its calls in the app, or with "guesthouse approvals".`);
    // The buffer is large, so that an oversized call is refused with a reason and does not end the connection.
    const transport = new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: LIMITS.rpcMessage / 2 });
    const served = serveStdio(() => createServer(relay, task, description), {
      transport,
      onerror: (error) => printNote(error.message),
    });
    await new Promise((leave) => {
      process.stdin.once('end', leave).once('close', leave).once('pause', leave);
      process.once('SIGTERM', leave).once('SIGINT', leave);
    });
    await served.close();
    if (typeof wanted !== 'string') await removeIfUnused(first, task).catch(() => {});
  } finally {
    await relay.close();
  }
}
