import { type AgentList, VENDOR_AGENT_NAMES } from '../../../protocol/agents.ts';
import { listCustomAgents, removeCustomAgent, saveCustomAgent } from '../../agent/acp/custom-agents.ts';
import { countTasksOfAgent } from '../../store/tables/tasks.ts';
import { openSignIn } from '../../tasks/operations/sign-in.ts';
import type { Engine } from '../engine.ts';
import type { Handlers, MethodsOf } from './handler.ts';

function listAgents({ db, agentPrograms }: Pick<Engine, 'db' | 'agentPrograms'>): AgentList {
  return {
    vendors: VENDOR_AGENT_NAMES.map((name) => ({ name, installed: agentPrograms.isInstalled(name) })),
    custom: listCustomAgents(db).map((agent) => ({ ...agent, tasks: countTasksOfAgent(db, agent.name) })),
  };
}

export const agentHandlers: Handlers<MethodsOf<'agent'>, 'db' | 'chat' | 'tasks' | 'agentPrograms'> = {
  'agent/list': (_params, services) => listAgents(services),
  'agent/add': ({ name, command, replace }, services) => {
    saveCustomAgent(services.db, { name, command }, replace ?? false);
    return listAgents(services);
  },
  'agent/remove': ({ name }, services) => {
    removeCustomAgent(services.db, name);
    return listAgents(services);
  },
  'agent/signIn': ({ task, cols = 80, rows = 24 }, services) =>
    openSignIn(services, services.tasks.get(task), { cols, rows }).view,
};
