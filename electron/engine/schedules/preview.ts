import type { Params } from '../../protocol/methods.ts';
import type { ModelVariables } from '../../protocol/models.ts';
import type { SchedulePreview } from '../../protocol/schedules.ts';
import type { Problem } from '../../protocol/task.ts';
import { getSchedule, type RunSettings } from '../store/tables/schedules.ts';
import { toProblem } from '../tasks/session/turn-ending.ts';
import { findCeiling, isPriceUnknown } from './ceiling.ts';
import { findServerName, keepDestination, pinModel, requireStoredModel } from './run-model.ts';
import type { ScheduleServices } from './services.ts';

/** Returns the model, the address and the ceiling that saving these choices would give a schedule. */
export async function previewSchedule(
  services: ScheduleServices,
  { id, limits, ...choice }: Params<'schedule/preview'>,
  variables: ModelVariables,
): Promise<SchedulePreview> {
  const { db } = services;
  let settings: RunSettings = { folders: [], limits, model: choice.model };
  let obstacle: Problem | null = null;
  try {
    settings = { ...settings, ...pinModel(services, choice, variables) };
    if (id) settings = keepDestination(getSchedule(db, id).settings, settings, choice.server);
    requireStoredModel(services, settings);
  } catch (error) {
    obstacle = toProblem(error);
  }
  return {
    model: settings.model,
    server: findServerName(services, settings),
    serverUrl: settings.destination?.url ?? null,
    obstacle,
    isPriceUnknown: await isPriceUnknown(services, settings),
    ceiling: await findCeiling(db, settings),
  };
}
