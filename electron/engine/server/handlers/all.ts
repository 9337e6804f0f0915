import type { MethodName } from '../../../protocol/methods.ts';
import type { Engine } from '../engine.ts';
import { Connections } from '../rpc/connection.ts';
import { createDispatcher } from '../rpc/dispatcher.ts';
import { agentHandlers } from './agents.ts';
import { autostartHandlers } from './autostart.ts';
import { changeHandlers } from './changes.ts';
import { containerHandlers } from './containers.ts';
import { engineHandlers } from './engine.ts';
import { fileHandlers } from './files.ts';
import { folderHandlers } from './folders.ts';
import { gateHandlers } from './gate.ts';
import type { HandlerServices, Handlers } from './handler.ts';
import { inboxHandlers } from './inbox.ts';
import { maintenanceHandlers } from './maintenance.ts';
import { mcpHandlers } from './mcp.ts';
import { memoryHandlers } from './memory.ts';
import { modelHandlers } from './models.ts';
import { networkHandlers } from './network.ts';
import { processHandlers } from './processes.ts';
import { projectHandlers } from './projects.ts';
import { sandboxHandlers } from './sandbox.ts';
import { scheduleHandlers } from './schedules.ts';
import { slashCommandHandlers } from './slash-commands.ts';
import { storageHandlers } from './storage.ts';
import { taskHandlers } from './tasks.ts';
import { webSearchHandlers } from './web-search.ts';

/** The compiler checks that every method of the protocol has a handler here. */
const handlers: Handlers<MethodName, keyof HandlerServices> = {
  ...agentHandlers,
  ...autostartHandlers,
  ...changeHandlers,
  ...containerHandlers,
  ...engineHandlers,
  ...fileHandlers,
  ...folderHandlers,
  ...gateHandlers,
  ...inboxHandlers,
  ...maintenanceHandlers,
  ...mcpHandlers,
  ...memoryHandlers,
  ...modelHandlers,
  ...networkHandlers,
  ...processHandlers,
  ...projectHandlers,
  ...sandboxHandlers,
  ...scheduleHandlers,
  ...slashCommandHandlers,
  ...storageHandlers,
  ...taskHandlers,
  ...webSearchHandlers,
};

/** Returns the set of connections, whose requests the engine answers from now on. */
export function serveEngine(engine: Engine): Connections {
  const connections = new Connections(
    createDispatcher(engine.storage, (method, params, client) => handlers[method](params as never, services, client)),
  );
  const services: HandlerServices = { ...engine, connections };
  return connections;
}
