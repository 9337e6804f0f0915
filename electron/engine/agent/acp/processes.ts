import { isDeepStrictEqual } from 'node:util';
import { chooseFormat, findModelMismatch } from '../../../protocol/agent-models.ts';
import { getAgentLabel, isVendorAgent } from '../../../protocol/agents.ts';
import { Failure } from '../../../protocol/failure.ts';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import { getLayout } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Database } from '../../store/database.ts';
import type { Chat } from '../history/chat.ts';
import { type Model, parseModelId } from '../llm/models.ts';
import type { Turn } from '../runner.ts';
import type { ToolContext } from '../tools/tool.ts';
import { type AgentProcess, deleteHistory, SessionLoadError, type StartOptions, startAgent } from './agent-process.ts';
import type { AgentProfile } from './profiles/profile.ts';
import type { AgentPrograms } from './programs/programs.ts';
import { ModelRelay } from './relay/relay.ts';
import { findSession, forgetSession } from './session-table.ts';

export interface ProcessServices {
  db: Database;
  chat: Chat;
  programs: Pick<AgentPrograms, 'provide'>;
  /** How long an agent may send nothing before it counts as hung. */
  silenceMs: number;
}

export interface AgentRequest {
  turn: Turn;
  name: string;
  profile: AgentProfile;
  /** Null when the engine relays nothing. */
  model: Model | null;
  toolContext: ToolContext;
  signal: AbortSignal;
}

export interface RunningAgent extends AgentProcess {
  sandbox: Sandbox;
  relay: ModelRelay | null;
  /** The id of the model that the relay was opened for. */
  model: string | null;
  programs: string;
  cwd: string;
}

/** The agents' processes, one for each task at most. A process outlives its turn, and ends with its sandbox. */
export class AgentProcesses {
  readonly #services: ProcessServices;
  readonly #running = new Map<string, RunningAgent>();

  constructor(services: ProcessServices) {
    this.#services = services;
  }

  /** Returns the task's process if it still fits the task. Otherwise it starts another. */
  async ensure(request: AgentRequest): Promise<RunningAgent> {
    const { task, onWait } = request.turn;
    const running = this.#running.get(task);
    if (running && this.#fits(running, request)) return running;
    await this.end(task);
    try {
      const started = await this.#start(request);
      const { closed } = started.connection;
      const forget = (): void => {
        started.relay?.[Symbol.dispose]();
        if (this.#running.get(task) === started) this.#running.delete(task);
      };
      this.#running.set(task, started);
      if (closed.aborted) forget();
      else closed.addEventListener('abort', forget);
      return started;
    } finally {
      onWait(MAIN_AGENT, null);
    }
  }

  /** Ends the task's process, with all that it started. */
  async end(task: string): Promise<void> {
    await this.#running.get(task)?.connection.close();
  }

  #fits(running: RunningAgent, request: AgentRequest): boolean {
    const { turn, model, toolContext } = request;
    return (
      running.sandbox === toolContext.sandbox &&
      running.cwd === toolContext.cwd &&
      running.model === (model?.id ?? null) &&
      running.relay?.route.contextSize === model?.contextSize &&
      running.session === findSession(this.#services.db, turn.task)?.id &&
      isDeepStrictEqual(running.launch, planLaunch(request, running.programs, running.relay))
    );
  }

  async #start(request: AgentRequest): Promise<RunningAgent> {
    const { chat, silenceMs } = this.#services;
    const { turn, name, model, toolContext, signal } = request;
    const { sandbox } = toolContext;
    const label = getAgentLabel(name);
    const onProgress = (text: string): void => turn.onWait(MAIN_AGENT, signal.aborted ? null : { text, retryAt: null });
    const onNotice = (text: string): void => chat.addNotice(turn.task, 'notice', text);
    const programs = isVendorAgent(name)
      ? await this.#services.programs.provide(name, sandbox, { signal, onProgress, onNotice })
      : '';
    onProgress(`Starting ${label}`);
    const relay = model && (await this.#openRelay(name, sandbox, model));
    try {
      const options = { label, launch: planLaunch(request, programs, relay), toolContext, silenceMs, signal };
      return {
        ...(await this.#resumeOrBegin(request, options)),
        sandbox,
        relay,
        model: model?.id ?? null,
        programs,
        cwd: toolContext.cwd,
      };
    } catch (error) {
      relay?.[Symbol.dispose]();
      throw error;
    }
  }

  #openRelay(name: string, sandbox: Sandbox, model: Model): Promise<ModelRelay> {
    const format = chooseFormat(name, parseModelId(model.id).provider);
    if (!format) throw new Failure('usage', findModelMismatch(name, model.id) ?? '');
    return ModelRelay.open(this.#services, sandbox, model, format);
  }

  async #resumeOrBegin({ turn, profile }: AgentRequest, options: StartOptions): Promise<AgentProcess> {
    const { db, chat } = this.#services;
    const stored = findSession(db, turn.task);
    try {
      if (stored) return await startAgent(options, stored.id);
    } catch (error) {
      if (!(error instanceof SessionLoadError)) throw error;
      const notice = `${options.label} could not load its earlier session. It begins a new one, and is told the conversation so far.`;
      if (stored?.savedThrough) chat.addNotice(turn.task, 'notice', notice);
    }
    forgetSession(db, turn.task);
    await deleteHistory(options.toolContext.sandbox, profile, options.signal);
    return startAgent(options, null);
  }
}

function planLaunch(
  { profile, toolContext }: AgentRequest,
  programs: string,
  relay: ModelRelay | null,
): StartOptions['launch'] {
  const { home } = getLayout(toolContext.sandbox);
  const folders = toolContext.policy().roots.map(({ guestPath }) => guestPath);
  return profile.launch({ programs, home, folders, route: relay?.route ?? null });
}
