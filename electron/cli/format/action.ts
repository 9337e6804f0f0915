import { describeSubject } from '../../protocol/action-subject.ts';
import { describeAgentRequest, findAskingAgent, UNASKED_LABEL } from '../../protocol/agent-cautions.ts';
import { formatChangeLine, getApplyChanges } from '../../protocol/changes.ts';
import { expandEdits } from '../../protocol/edit-arguments.ts';
import { type Action, isUnasked } from '../../protocol/gate.ts';
import { describeMcpCaution, describeNetworkCaution, MODES } from '../../protocol/modes.ts';
import { parsePlan, parseQuestion, STEP_MARKS } from '../../protocol/plans-and-questions.ts';
import { getScheduleProposal, type ScheduleProposal } from '../../protocol/schedule-proposal.ts';
import { describeCeiling } from '../../protocol/schedules.ts';
import { describeSearchCaution } from '../../protocol/search-services.ts';
import type { TaskAgent } from '../../protocol/task.ts';
import { escapeHidden, escapeLine } from '../../protocol/text/hidden-characters.ts';

/** Marks every line of an untrusted value, so that no line of it can pass for a line of the card. */
export function quoteLines(text: string): string[] {
  return escapeHidden(text)
    .split('\n')
    .map((line) => `    | ${line}`);
}

/** What the model wrote comes last, and what the schedule may do comes first. */
function formatScheduleProposal(proposal: ScheduleProposal): string[] {
  const { when, cron, watch, folders, mode, isolation, planning, model, server, serverUrl, effort, rules } = proposal;
  const facts = [
    when && `runs: ${when} (${cron})`,
    watch && `runs when files arrive in: ${watch}`,
    ...folders.map(({ path, readOnly }) => `${readOnly ? 'read-only folder' : 'folder'}: ${path}`),
    `mode: ${MODES[mode].label}. ${MODES[mode].summary}`,
    planning && 'plans first: yes',
    `isolation: ${isolation}`,
    `model: ${model ?? 'the default'}${serverUrl ? ` at ${serverUrl}` : ''}${server ? ` (${server})` : ''}`,
    effort && `effort: ${effort}`,
    ...rules.map(({ effect, kind, pattern }) => `rule: ${effect} ${kind} ${pattern}`),
    `ceiling: ${describeCeiling(proposal.ceiling)}`,
  ];
  return [
    ...facts.flatMap((fact) => (fact ? `  ${escapeLine(fact)}` : [])),
    ...['  name:', ...quoteLines(proposal.name)],
    ...['  prompt:', ...quoteLines(proposal.prompt)],
  ];
}

function formatArguments(action: Action): string[] {
  if (action.kind === 'schedule') return formatScheduleProposal(getScheduleProposal(action));
  if (action.kind === 'apply') return getApplyChanges(action).map((change) => `    ${formatChangeLine(change)}`);
  const asked = parseQuestion(action);
  if (asked)
    return [
      ...quoteLines(asked.question),
      ...(asked.options ?? []).map((text, at) => `  ${at + 1}. ${escapeLine(text)}`),
    ];
  return Object.entries(expandEdits(action)).flatMap(([name, value]) => [
    `  ${escapeLine(name)}:`,
    ...quoteLines(typeof value === 'string' ? value : JSON.stringify(value)),
  ]);
}

function describeOffers({ kind, offers }: Action): string[] {
  if (kind === 'network' && offers.length > 1) return [`each of the ${offers.length} hosts listed above`];
  return offers.map((offer) => `${offer.kind} ${escapeLine(offer.pattern)}`);
}

/** Returns the note on a card that an ACP agent raised. `agent` is that of the action's task. */
export function findAgentCaution(action: Action, agent: TaskAgent | null): string | undefined {
  const asking = findAskingAgent(action, agent);
  return asking ? describeAgentRequest(asking) : undefined;
}

/** The mode's own reason says that it asks before every such call, and an ACP agent cannot be held to that. */
export function explainCard(action: Action, agent: TaskAgent | null): string {
  const { source, reason } = action.verdict;
  return source === 'mode' && findAskingAgent(action, agent)
    ? 'The agent asked, and the mode leaves this to you.'
    : reason;
}

/** Formats an approval card in full. */
export function formatApprovalCard(action: Action, agent: TaskAgent | null): string {
  const caution = findAgentCaution(action, agent);
  return [
    `${action.id}  ${action.tool}  (task ${action.task}, agent ${escapeLine(action.agentName)})`,
    `  why: ${escapeLine(explainCard(action, agent))}`,
    ...(caution ? [`  ${caution}`] : []),
    ...(action.kind === 'network' ? [`  ${describeNetworkCaution(action)}`] : []),
    ...(action.server ? [`  ${describeMcpCaution(action.server)} ${escapeLine(action.server.where)}`] : []),
    ...(action.searchService ? [`  ${describeSearchCaution(action.searchService)}`] : []),
    ...formatArguments(action),
    ...(action.target ? [`  leads to: ${escapeLine(action.target)}`] : []),
    ...(action.preview ? ['  diff:', ...quoteLines(action.preview.replace(/\n$/, ''))] : []),
    ...describeOffers(action).map((offer) => `  "always" would allow, in this project and until revoked: ${offer}`),
    `  fingerprint: ${action.fingerprint}`,
  ].join('\n');
}

/** Summarises an action in one line, for the running log of a turn. */
export function formatHeadline({ agentName, tool, arguments: args, kind }: Action): string {
  const short = kind === 'apply' ? '' : describeSubject({ kind, arguments: args });
  const count = tool === 'edit_file' && Array.isArray(args.edits) ? args.edits.length : 0;
  return `${agentName === 'main' ? '' : `[${agentName}] `}${tool} ${escapeLine(short)}${count > 1 ? ` (${count} edits)` : ''}`.trimEnd();
}

/**
 * Returns the action's headline and, for a plan, its steps below that. The mark of an unasked call comes first, where no
 * text of the agent's can hide it.
 */
export function formatAction(action: Action): string {
  const steps = (parsePlan(action) ?? []).map(({ status, text }) => `  ${STEP_MARKS[status]} ${escapeLine(text)}`);
  const mark = isUnasked(action) && action.tool !== 'plan' ? `${UNASKED_LABEL}: ` : '';
  return [mark + formatHeadline(action), ...steps].join('\n');
}
