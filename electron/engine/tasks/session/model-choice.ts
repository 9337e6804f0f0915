import { findModelMismatch } from '../../../protocol/agent-models.ts';
import { Failure } from '../../../protocol/failure.ts';
import { getProvider, type ModelVariables, type ServerChoice } from '../../../protocol/models.ts';
import type { TaskAgent } from '../../../protocol/task.ts';
import { formatServerLabel } from '../../../protocol/usage.ts';
import { checkAgentModel } from '../../agent/acp/choice.ts';
import type { ServerLocation } from '../../agent/llm/addresses.ts';
import { parseModelId } from '../../agent/llm/models.ts';
import { getTask, updateTask } from '../../store/tables/tasks.ts';
import type { Services } from '../services.ts';

type ModelServices = Pick<Services, 'db' | 'chat' | 'models'>;
type Choice = ServerChoice & { model?: string };

/** If only a server is chosen, the current model stays if it is of that provider. Otherwise the server's last one is used. */
function resolveModelName(
  { models }: ModelServices,
  { model, server: name }: Choice,
  current: string | null,
): string | null {
  if (model !== undefined || name === undefined) return model ?? current;
  const server = models.servers.get(name);
  const chosen = getProvider(current) === server.provider ? current : server.model;
  if (chosen === null) throw new Failure('usage', `Name a model for "${server.name}" too, as ${server.provider}/NAME.`);
  return chosen;
}

/** The model that the user chose last, if the task's agent can use it. */
export function findDefaultModel({ models }: Pick<Services, 'models'>, agent: TaskAgent | null): string | null {
  const { preferred } = models;
  return agent && preferred && (agent.subscription || findModelMismatch(agent.name, preferred)) ? null : preferred;
}

/** The model and the server that a new task gets. */
export function chooseFirstModel(
  services: ModelServices,
  choice: Choice,
  variables: ModelVariables,
  agent: TaskAgent | null = null,
): { model: string | null; place: ServerLocation | null } {
  const { servers, destinations } = services.models;
  const last = choice.server === undefined ? null : servers.get(choice.server).model;
  const model = resolveModelName(services, choice, last ?? findDefaultModel(services, agent));
  if (model !== null) checkAgentModel(agent, model);
  return {
    model,
    place: model === null ? null : destinations.forNewTask(parseModelId(model).provider, choice, variables),
  };
}

/** Gives a task another model or server. If its conversation will go to another address, the chat says so. */
export function changeModel(services: ModelServices, task: string, choice: Choice, variables: ModelVariables): void {
  const { db, chat, models } = services;
  const before = { ...getTask(db, task), server: models.destinations.view(task) };
  const model = resolveModelName(services, choice, before.model);
  if (model === null) throw new Failure('usage', 'The task has no model yet. Name one too, as PROVIDER/NAME.');
  checkAgentModel(before.agent, model);
  const place = models.destinations.forChoice(task, parseModelId(model).provider, choice, variables);
  if (choice.url && !place) throw new Failure('usage', `${model} has no address to change.`);
  const hasConversation = chat.lastRequestAt(task) > 0;
  // A task with no address would send its conversation to whichever was set next, and nobody would be told.
  if (!place && hasConversation && getProvider(model) !== 'local')
    throw new Failure('model_not_configured', `No server is set for ${model}. Name one, or give its address.`);
  db.transaction(() => {
    updateTask(db, task, { model });
    models.destinations.set(task, place);
    const server = models.destinations.view(task);
    if (server && hasConversation && server.url !== before.server?.url)
      chat.addNotice(
        task,
        'notice',
        `This conversation, with all its history, now goes to ${formatServerLabel(server)}.`,
      );
    db.emit({ type: 'model/updated' });
  });
}
