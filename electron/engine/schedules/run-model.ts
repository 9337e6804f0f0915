import { Failure } from '../../protocol/failure.ts';
import type { ModelVariables } from '../../protocol/models.ts';
import type { ScheduleInput } from '../../protocol/schedules.ts';
import { chooseAgent } from '../agent/acp/choice.ts';
import { parseModelId } from '../agent/llm/models.ts';
import type { RunSettings } from '../store/tables/schedules.ts';
import type { Services } from '../tasks/services.ts';
import { chooseFirstModel } from '../tasks/session/model-choice.ts';

// Nobody's terminal is there when a run starts, so it has only the model servers and the keys that are stored.

type ModelServices = Pick<Services, 'db' | 'chat' | 'models'>;

const HOW_TO_STORE = 'in Settings, or with "guesthouse models use"';

/** Returns the model and the address that a new task would get now. A schedule keeps them when the defaults change. */
export function pinModel(
  services: ModelServices,
  choice: Pick<ScheduleInput, 'model' | 'server' | 'agent'>,
  variables: ModelVariables,
): Pick<RunSettings, 'model' | 'destination'> {
  const { model, place } = chooseFirstModel(services, choice, variables, chooseAgent(services.db, choice));
  return {
    model: model ?? undefined,
    destination: place ? { server: place.server?.id ?? null, url: place.url } : undefined,
  };
}

/** Fills in the model or the address of a schedule that was made without one, if one is stored now. */
export function completeModel(services: ModelServices, settings: RunSettings): RunSettings {
  return settings.destination ? settings : { ...settings, ...pinModel(services, settings, {}) };
}

/** An edit that names no other model or server must not move the schedule to whichever server is the default now. */
export function keepDestination(before: RunSettings, edited: RunSettings, server: string | undefined): RunSettings {
  const isSame = server === undefined && before.destination && edited.model === before.model;
  return isSame ? { ...edited, destination: before.destination } : edited;
}

/** Returns the stored server's name, or undefined if none has the schedule's address now. */
export function findServerName({ models }: ModelServices, { model, destination }: RunSettings): string | undefined {
  if (!model || !destination) return undefined;
  const own = models.servers.findById(destination.server);
  return (own?.url === destination.url ? own : models.servers.findByUrl(parseModelId(model).provider, destination.url))
    ?.name;
}

/** Returns what a run's task is made with, or throws with what has to be stored first. */
export function requireStoredModel(services: ModelServices, settings: RunSettings): { model: string; server?: string } {
  const { model, destination } = settings;
  if (!model)
    throw new Failure('model_not_chosen', `No model is stored, and a schedule needs one. Choose one ${HOW_TO_STORE}.`);
  if (parseModelId(model).provider === 'local') return { model };
  const server = findServerName(services, settings);
  if (server !== undefined && services.models.hasAllStored(server)) return { model, server };
  const missing = server === undefined ? `No server is stored for ${model}` : `No key is stored for ${model}`;
  throw new Failure(
    'model_not_configured',
    `${missing}${destination ? ` at ${destination.url}` : ''}, and a schedule cannot use a terminal's variables. Store it ${HOW_TO_STORE}, or give the schedule another model or server.`,
  );
}
