import { posix } from 'node:path';
import type { InitializeRequest } from '@agentclientprotocol/sdk';
import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { shellQuote } from '../../base/shell-quote.ts';
import { runGuestProgram } from '../../folders/guest/program.ts';
import { launchScript } from '../../sandbox/launcher.ts';
import { getLayout } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { ToolContext } from '../tools/tool.ts';
import { AgentConnection } from './connection.ts';
import { InitializeResult, NewSessionResult } from './messages.ts';
import type { AgentProfile, Launch } from './profiles/profile.ts';
import { Watchdog } from './watchdog.ts';

const PROTOCOL_VERSION = 1;
const MAX_HELPER_OUTPUT = 20_000;

/** No capability is offered. The agent is in the sandbox already, and uses its files and programs directly. */
const INITIALIZE: InitializeRequest = { protocolVersion: PROTOCOL_VERSION, clientCapabilities: {} };

export interface StartOptions {
  label: string;
  launch: Launch;
  toolContext: ToolContext;
  silenceMs: number;
  signal: AbortSignal;
}

/** An agent's process, with its one session open. */
export interface AgentProcess {
  connection: AgentConnection;
  session: string;
  launch: Launch;
  takesPictures: boolean;
}

/** The agent started, and could not load its earlier session. */
export class SessionLoadError extends Error {}

function buildScript({ command, variables, files = {} }: Launch): string {
  return [
    ...Object.entries(files).map(
      ([path, text]) =>
        `mkdir -p ${shellQuote(posix.dirname(path))} && printf %s ${shellQuote(text)} >${shellQuote(path)}`,
    ),
    ...Object.entries(variables).map(([name, value]) => `export ${name}=${shellQuote(value)}`),
    `exec ${command.map(shellQuote).join(' ')}`,
  ].join(' && ');
}

/** Starts the agent, and loads the session `earlier` or opens a new one. */
export async function startAgent(options: StartOptions, earlier: string | null): Promise<AgentProcess> {
  const { label, launch, toolContext, silenceMs, signal } = options;
  const { sandbox, cwd } = toolContext;
  // From here on the task has uncollected work, for as long as the process lives.
  using _working = toolContext.markBusy();
  const process = await launchScript(sandbox, buildScript(launch), cwd, `(${label})`);
  const connection = new AgentConnection(label, sandbox, process, toolContext.checkForSignIn);
  using _watchdog = new Watchdog(connection, () => silenceMs);
  try {
    const { protocolVersion, agentCapabilities } = await connection.request(
      'initialize',
      INITIALIZE,
      InitializeResult,
      signal,
    );
    if (protocolVersion !== PROTOCOL_VERSION)
      throw new Failure(
        'agent_failed',
        `${label} speaks version ${protocolVersion} of the Agent Client Protocol, and Guesthouse speaks version ${PROTOCOL_VERSION}.`,
      );
    if (launch.authenticate) await connection.request('authenticate', launch.authenticate, z.unknown(), signal);
    if (earlier !== null && !agentCapabilities?.loadSession) throw new SessionLoadError();
    const session = await openSession(connection, options, earlier);
    return { connection, session, launch, takesPictures: agentCapabilities?.promptCapabilities?.image ?? false };
  } catch (error) {
    await connection.close(error);
    throw error;
  }
}

async function openSession(
  connection: AgentConnection,
  { launch, toolContext, signal }: StartOptions,
  earlier: string | null,
): Promise<string> {
  const params = { cwd: toolContext.cwd, mcpServers: [], _meta: launch.sessionMeta };
  if (earlier === null) return (await connection.request('session/new', params, NewSessionResult, signal)).sessionId;
  try {
    await connection.request('session/load', { ...params, sessionId: earlier }, z.unknown(), signal);
    return earlier;
  } catch (error) {
    throw error instanceof Failure && error.code === 'agent_failed' ? new SessionLoadError() : error;
  }
}

async function runInHome(
  sandbox: Sandbox,
  argv: readonly string[],
  failure: string,
  signal: AbortSignal,
): Promise<void> {
  const cwd = getLayout(sandbox).home;
  await runGuestProgram(sandbox, argv, { cwd, limit: MAX_HELPER_OUTPUT, failure: ['agent_failed', failure], signal });
}

/** Deletes what the agent keeps of earlier sessions, so that a new one cannot learn from it what was rewound. */
export async function deleteHistory(
  sandbox: Sandbox,
  { historyPaths }: AgentProfile,
  signal: AbortSignal,
): Promise<void> {
  if (historyPaths.length === 0) return;
  await runInHome(
    sandbox,
    ['rm', '-rf', '--', ...historyPaths],
    "The agent's earlier session could not be deleted",
    signal,
  );
}

/** Writes the session's files to a virtual machine's disk. Until then, a crash of the engine would lose them. */
export function flushSession(sandbox: Sandbox, signal: AbortSignal): Promise<void> {
  return runInHome(sandbox, ['sync', '-f', '.'], "The agent's session could not be saved", signal);
}
