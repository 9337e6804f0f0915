import type { Chat } from '../agent/chat.ts';
import type { Conventions } from '../agent/conventions.ts';
import type { Servers } from '../agent/mcp/servers.ts';
import type { Models } from '../agent/models.ts';
import type { Folders } from '../folders/folders.ts';
import type { Gate } from '../gate/gate.ts';
import type { Isolations } from '../sandbox/isolations.ts';
import type { MachineLog } from '../sandbox/log.ts';
import type { Backend } from '../sandbox/sandbox.ts';
import type { Database } from '../store/database.ts';
import type { Secrets } from '../store/secrets.ts';

/** The parts of the engine that every task uses. */
export interface Services {
  db: Database;
  secrets: Secrets;
  gate: Gate;
  servers: Servers;
  chat: Chat;
  models: Models;
  folders: Folders;
  /** That of the virtual machines. */
  vmBackend: Backend;
  isolations: Isolations;
  machineLog: MachineLog;
  builtInSkills: Conventions['skills'];
  /** Holds a folder for each task's disk. */
  tasksDirectory: string;
  idleMs: number;
  /** How long a connection waits for a person. */
  connectTimeoutMs: number;
  /** The TCP ports on which the engine listens. */
  ownPorts: Set<number>;
}
