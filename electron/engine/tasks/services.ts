import type { ModelVariables } from '../../protocol/models.ts';
import type { AgentPrograms } from '../agent/acp/programs/programs.ts';
import type { SlashCommands } from '../agent/commands/slash-commands.ts';
import type { Chat } from '../agent/history/chat.ts';
import type { Models } from '../agent/llm/models.ts';
import type { Conventions } from '../agent/prompt/conventions.ts';
import type { AgentRunner } from '../agent/runner.ts';
import type { McpServers } from '../agent/tools/mcp/servers.ts';
import type { Folders } from '../folders/folders.ts';
import type { Gate } from '../gate/gate.ts';
import type { Containers } from '../sandbox/container/containers.ts';
import type { Isolations } from '../sandbox/isolations.ts';
import type { MachineLog } from '../sandbox/machine-log.ts';
import type { Backend } from '../sandbox/sandbox.ts';
import type { Database } from '../store/database.ts';
import type { Secrets } from '../store/secrets/secrets.ts';

/** The parts of the engine that all tasks share. A module picks the ones that it needs. */
export interface Services {
  db: Database;
  secrets: Secrets;
  gate: Gate;
  servers: McpServers;
  chat: Chat;
  models: Models;
  agent: AgentRunner;
  agentPrograms: AgentPrograms;
  folders: Folders;
  vmBackend: Backend;
  containers: Pick<Containers, 'isBusy' | 'cleanUp' | 'cleanUpSoon' | 'prepare' | 'tryChanges'>;
  isolations: Isolations;
  machineLog: MachineLog;
  builtInSkills: Conventions['skills'];
  commands: SlashCommands;
  /** Holds a directory for each task, with its disk and its attachments. */
  tasksDirectory: string;
  /** How long an unused sandbox stays awake. */
  idleMs: number;
  /** How long a connection from a sandbox waits for a person to approve it. */
  approvalTimeoutMs: number;
  /** After an install that takes this long, a project is offered a template. */
  longInstallMs: number;
  /** The TCP ports on which the engine listens, which no sandbox may reach. */
  ownPorts: Set<number>;
}

/** The client that a request comes from. */
export interface Caller {
  /** Its name in the audit log. */
  client: string;
  variables: ModelVariables;
}
