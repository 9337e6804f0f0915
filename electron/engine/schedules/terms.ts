import { Failure } from '../../protocol/failure.ts';
import { hasFullAccess } from '../../protocol/isolation.ts';
import type { ModelVariables } from '../../protocol/models.ts';
import { DEFAULT_MODE } from '../../protocol/modes.ts';
import type { ScheduleInput } from '../../protocol/schedules.ts';
import { isCompactCommand } from '../../protocol/slash-commands.ts';
import type { Folder } from '../../protocol/task.ts';
import { checkAgentIsolation, chooseAgent, requireBuiltInAgent } from '../agent/acp/choice.ts';
import { contains, nameFolder } from '../folders/connect.ts';
import { checkCanPlan } from '../gate/planning.ts';
import { findProject } from '../store/tables/projects.ts';
import type { ScheduleTerms } from '../store/tables/schedules.ts';
import { titleFromPrompt } from '../tasks/wording.ts';
import { pinModel } from './run-model.ts';
import type { ScheduleServices } from './services.ts';
import { parseCron } from './times.ts';

function refuse(message: string): never {
  throw new Failure('usage', message);
}

/** Refuses what cannot work, or is not safe, with nobody there. */
function checkUnattended({ prompt, cron, watch, isolation, subscription, limits }: ScheduleInput): void {
  if (!prompt.trim()) refuse('The request is empty.');
  if (isCompactCommand(prompt)) refuse('A new task has nothing to summarise.');
  if (cron === undefined && watch === undefined) refuse('A schedule needs set times, a folder to watch, or both.');
  if (hasFullAccess(isolation))
    refuse('A schedule cannot have full access, which you choose for one task at a time. Use a VM or a fence.');
  if (subscription)
    refuse('A schedule cannot use a subscription, since each run would need a sign-in and would have no ceiling.');
  if (limits?.cost === null && limits.tokens === null)
    refuse('A schedule needs a ceiling. Keep a limit on cost or on tokens.');
}

/** Checks all that the user has chosen, so that a mistake shows now and not at the first run. */
export async function resolveTerms(
  services: ScheduleServices,
  input: ScheduleInput,
  variables: ModelVariables,
): Promise<ScheduleTerms> {
  const { db, tasks, isolations } = services;
  const { mode = DEFAULT_MODE, isolation = 'vm', planning, limits, effort } = input;
  checkUnattended(input);
  const cron = input.cron === undefined ? null : parseCron(input.cron, Date.now());
  const agent = chooseAgent(db, input);
  checkAgentIsolation(agent, isolation);
  if (planning) checkCanPlan(agent);
  if (effort && effort !== 'default') requireBuiltInAgent(agent, 'A reasoning effort');
  const model = pinModel(services, input, variables);
  const project = findProject(db, await tasks.resolveFolders(input.folders.map(({ path }) => path)));
  await isolations.assertAvailable(isolation, { project });

  const named: Folder[] = [];
  for (const { path, readOnly = false } of input.folders)
    named.push(nameFolder(await tasks.admitFolder(path), readOnly, named));
  const folders = named.map(({ path, readOnly }) => ({ path, readOnly }));
  const watch = input.watch === undefined ? null : await tasks.resolveFolder(input.watch);
  if (watch !== null && !folders.some(({ path }) => contains(path, watch)))
    refuse(`The watched folder ${watch} is not in any folder of the schedule. Connect it too.`);

  const prompt = input.prompt.toWellFormed();
  return {
    name: input.name?.toWellFormed().replace(/\s+/g, ' ').trim() || titleFromPrompt(prompt),
    prompt,
    cron,
    watch,
    settings: { folders, mode, isolation, planning, agent: agent?.name, limits, effort, ...model },
  };
}
