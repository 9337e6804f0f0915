import { join, posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { Failure } from '../../protocol/failure.ts';
import type { Verdict } from '../../protocol/gate.ts';
import { getScheduleProposal, SCHEDULE_TOOL, type ScheduleProposal } from '../../protocol/schedule-proposal.ts';
import { MAX_TITLE_LENGTH } from '../../protocol/settings.ts';
import { MAIN_AGENT } from '../../protocol/task.ts';
import { type EngineTool, Line, Text } from '../agent/tools/tool.ts';
import { quoteExactly } from '../base/quote.ts';
import { HostFolder } from '../folders/host/folder.ts';
import { listOverrides } from '../folders/host/withholding/overrides.ts';
import { WithholdingRules } from '../folders/host/withholding/rules.ts';
import { computeFingerprint, type StoredAction } from '../gate/actions.ts';
import type { ApprovalDecision } from '../gate/gate.ts';
import { locateInRoots } from '../gate/verdict/paths.ts';
import type { ScheduleTerms } from '../store/tables/schedules.ts';
import { getTaskDestination } from '../store/tables/tasks.ts';
import { findCeiling } from './ceiling.ts';
import { findServerName } from './run-model.ts';
import { saveSchedule } from './schedules.ts';
import type { ScheduleServices } from './services.ts';
import { resolveTerms } from './terms.ts';
import { describeTimes } from './times.ts';

// A schedule that the agent wants is an action of its own, apart from the tool call that made it, so that the turn goes on
// while it waits. It has no subject, and so no rule or mode is ever applied to it, and its card offers no rule. Only
// `decideScheduleProposal` saves it.

const MAX_WAITING_PER_TASK = 3;
/** The user has to read all of it on a card. */
const MAX_PROMPT_LENGTH = 10_000;

const ALWAYS_ASKS: Verdict = {
  effect: 'ask',
  source: 'always',
  rules: [],
  reason: 'A schedule starts tasks while you are away, so it always waits for you. Work goes on meanwhile.',
};

const OUTDATED =
  'Not saved: a folder, the server or the default ceiling has changed since this was proposed, so the schedule would not be what ' +
  'the card shows. Reject it, and ask the agent to propose it again.';

const Request = z.strictObject({
  name: Line.pipe(z.string().max(MAX_TITLE_LENGTH)),
  prompt: Text.pipe(z.string().max(MAX_PROMPT_LENGTH)).describe('The whole request. A run does not see this chat'),
  cron: Text.pipe(z.string().max(200)).nullish().describe('Five fields in local time, such as "0 9 * * 1-5"'),
  watch: Text.nullish().describe('A folder. Files that arrive in it start a run'),
});
type Request = z.infer<typeof Request>;

/** Every refusal is worded alike, so that it tells nothing of what is withheld or where a link leads. */
async function toRealFolder({ db, gate }: ScheduleServices, task: string, written: string): Promise<string> {
  const policy = gate.getPolicy(task);
  const place = policy.roots.length > 0 ? locateInRoots(posix.resolve(policy.cwd, written), policy) : null;
  if (place) {
    const host = new HostFolder(place.root.path);
    const isFolder = (await host.findNonDirectoryParent(`${place.path}/x`).catch(() => '')) === null;
    const rules = await WithholdingRules.load(host, listOverrides(db, host.root));
    if (!place.path || (isFolder && !rules.getReason(place.path, true))) return join(host.root, place.path);
  }
  throw new Failure(
    'usage',
    `${quoteExactly(written)} cannot be watched. Name a connected folder, or a folder inside one that the user already has.`,
  );
}

/** A run sends its conversation to the address that the task uses, whichever server is the default. */
async function resolveProposal(
  services: ScheduleServices,
  proposal: Omit<ScheduleProposal, 'when' | 'ceiling'>,
): Promise<ScheduleTerms> {
  const terms = await resolveTerms(services, proposal, {});
  const { server, serverUrl: url } = proposal;
  if (server === undefined) terms.settings.destination = url === null ? undefined : { server: null, url };
  return terms;
}

async function draftProposal(services: ScheduleServices, task: string, request: Request): Promise<ScheduleProposal> {
  const { db, gate, tasks } = services;
  const { folders, mode, isolation, planning, model, effort } = tasks.get(task).view();
  const { url, server } = getTaskDestination(db, task);
  const settings = {
    folders: folders.map(({ path, readOnly }) => ({ path, readOnly })),
    mode,
    isolation,
    planning,
    model: model ?? undefined,
    effort: effort.isDefault ? undefined : effort.level,
  };
  const draft = {
    ...settings,
    name: request.name,
    prompt: request.prompt,
    // Models often give an empty text for an argument that they do not need.
    cron: request.cron || undefined,
    watch: request.watch ? await toRealFolder(services, task, request.watch) : undefined,
    server: url === null ? undefined : findServerName(services, { ...settings, destination: { server, url } }),
    serverUrl: url,
    rules: gate.rules
      .listInForce(task)
      .flatMap(({ effect, kind, pattern, scope }) =>
        effect !== 'allow' && (scope === 'task' || scope === 'schedule') ? { effect, kind, pattern } : [],
      ),
  };
  const terms = await resolveProposal(services, draft);
  const when = terms.cron === null ? null : describeTimes(terms.cron, Date.now()).words;
  return {
    ...draft,
    name: terms.name,
    cron: terms.cron ?? undefined,
    when,
    ceiling: await findCeiling(db, terms.settings),
  };
}

/** The call itself changes nothing. It only leaves a card for the user, and returns at once. */
export function createScheduleTool(getServices: () => ScheduleServices): EngineTool<Request> {
  return {
    name: SCHEDULE_TOOL,
    description:
      "Proposes a schedule, when the user wants work to recur. Give cron, watch or both. Each run is a new task with this one's " +
      'folders and settings, and is told which files are new.',
    parameters: Request,
    inspect: async () => ({ subject: { class: 'internal', tool: SCHEDULE_TOOL } }),
    answer: async (request, { action: { task, agent, agentName }, signal }) => {
      const services = getServices();
      const draft = await draftProposal(services, task, request);
      signal.throwIfAborted();
      const proposal = { kind: 'schedule', tool: SCHEDULE_TOOL, arguments: { ...draft } } as const;
      const waiting = services.gate.actions.listOpen(task).filter(({ kind }) => kind === 'schedule');
      if (!waiting.some(({ fingerprint }) => fingerprint === computeFingerprint(proposal))) {
        if (waiting.length >= MAX_WAITING_PER_TASK)
          throw new Failure(
            'usage',
            `${waiting.length} of your schedules already wait for the user. Propose no more now.`,
          );
        const origin = { task, agent, agentName, message: null, subject: null, preview: null };
        services.gate.propose({ ...origin, ...proposal }, ALWAYS_ASKS);
      }
      const when = draft.when === null ? '' : ` (${draft.when})`;
      return { state: 'done', output: `Proposed${when}. It exists only once the user approves. Do not wait for that.` };
    },
  };
}

/** Checks a proposal again, since it may have waited for days. */
async function confirmTerms(services: ScheduleServices, proposal: ScheduleProposal): Promise<ScheduleTerms> {
  const terms = await resolveProposal(services, proposal);
  const { settings, watch } = terms;
  const now = [settings.folders, watch, settings.destination?.url ?? null, await findCeiling(services.db, settings)];
  const shown = [proposal.folders, proposal.watch ?? null, proposal.serverUrl, proposal.ceiling];
  if (isDeepStrictEqual(now, shown)) return terms;
  throw new Failure('fingerprint_mismatch', OUTDATED);
}

/** Records a person's decision. An approved schedule is saved in the same transaction, and so exactly once. */
export async function decideScheduleProposal(
  services: ScheduleServices,
  decision: ApprovalDecision,
  actor: string,
): Promise<StoredAction> {
  const { db, gate, chat, arrivals } = services;
  const card = gate.actions.get(decision.id);
  const proposal = getScheduleProposal(card);
  const subject = `the schedule ${quoteExactly(proposal.name)}`;
  // The gate refuses a second decision, so that needs no checks.
  const terms = decision.decision === 'approve' && card.state === 'pending' && (await confirmTerms(services, proposal));
  const { action, schedule } = db.transaction(() => {
    const { action } = gate.decide(decision, actor);
    if (!terms) {
      const reason = action.reason ? ` Their reason: ${action.reason}` : '';
      chat.tellAgent(action.task, MAIN_AGENT, `The user rejected ${subject} that you proposed.${reason}`);
      return { action, schedule: null };
    }
    const schedule = saveSchedule(services, terms, actor);
    for (const rule of proposal.rules)
      gate.addRule({ ...rule, scope: 'schedule', schedule, origin: 'Taken from the task that proposed it' }, actor);
    chat.tellAgent(action.task, MAIN_AGENT, `The user approved ${subject} that you proposed.`);
    return { action: gate.runInTransaction(action, () => `Saved as the schedule ${schedule}.`), schedule };
  });
  if (schedule) await arrivals.waitUntilWatching(schedule);
  return action;
}
