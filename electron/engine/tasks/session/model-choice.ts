import { Failure } from '../../../protocol/failure.ts';
import { type ModelVariables, providerOf, type ServerChoice } from '../../../protocol/models.ts';
import { serverLabel } from '../../../protocol/usage.ts';
import type { Place } from '../../agent/addresses.ts';
import { parseModel } from '../../agent/models.ts';
import type { Services } from '../services.ts';
import { recordOf } from '../policy.ts';

type ModelServices = Pick<Services, 'db' | 'chat' | 'models'>;
type Choice = ServerChoice & { model?: string };

/** A server that is chosen without a model brings the one last used on it, unless `current` is of its provider. */
function resolveModelName({ models }: ModelServices, { model, server: name }: Choice, current: string | null): string | null {
  if (model !== undefined || name === undefined) return model ?? current;
  const server = models.servers.get(name);
  const chosen = providerOf(current) === server.provider ? current : server.model;
  if (chosen === null) throw new Failure('usage', `Name a model for "${server.name}" too, as ${server.provider}/NAME.`);
  return chosen;
}

/** The model and the server that a new task gets. */
export function chooseFirstModel(
  parts: ModelServices,
  choice: Choice,
  variables: ModelVariables,
): { model: string | null; place: Place | null } {
  const { servers, destinations, preferred } = parts.models;
  const last = choice.server === undefined ? null : servers.get(choice.server).model;
  const model = resolveModelName(parts, choice, last ?? preferred);
  return {
    model,
    place: model === null ? null : destinations.forNewTask(parseModel(model).provider, choice, variables),
  };
}

/** Gives a task another model or server. If its conversation will go to another address, the chat says so. */
export function changeModel(parts: ModelServices, task: string, choice: Choice, variables: ModelVariables): void {
  const { db, chat, models } = parts;
  const before = { ...recordOf(db, task), server: models.destinations.view(task) };
  const model = resolveModelName(parts, choice, before.model);
  if (model === null) throw new Failure('usage', 'The task has no model yet. Name one too, as PROVIDER/NAME.');
  const place = models.destinations.forChoice(task, parseModel(model).provider, choice, variables);
  if (choice.url && !place) throw new Failure('usage', `${model} has no address to change.`);
  const hasConversation = chat.lastRequestAt(task) > 0;
  // Left without an address, it would take whichever came next, and nobody would have been told.
  if (!place && hasConversation && providerOf(model) !== 'local')
    throw new Failure('model_not_configured', `No server is set for ${model}. Name one, or give its address.`);
  db.transaction(() => {
    db.run('UPDATE tasks SET model = ? WHERE id = ?', model, task);
    models.destinations.set(task, place);
    const server = models.destinations.view(task);
    if (server && hasConversation && server.url !== before.server?.url)
      chat.addNotice(task, 'notice', `This conversation, with all its history, now goes to ${serverLabel(server)}.`);
    db.emit({ type: 'model/updated' });
  });
}
