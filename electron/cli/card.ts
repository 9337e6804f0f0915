import { ApplyArguments } from '../protocol/changes.ts';
import type { Action } from '../protocol/gate.ts';
import { networkCaution, serverCaution } from '../protocol/modes.ts';
import { planOf, questionOf } from '../protocol/talk.ts';
import { visible, visibleLine } from '../protocol/visible.ts';

/** Marks every line of an untrusted value, so that no line of it can pass for a line of the card. */
function quoted(text: string): string[] {
  return visible(text)
    .split('\n')
    .map((line) => `    | ${line}`);
}

function argumentLines(action: Action): string[] {
  if (action.kind === 'apply')
    return ApplyArguments.parse(action.arguments).changes.map(
      ({ kind, name }) => `    ${kind.padEnd(9)}${visibleLine(name)}`,
    );
  const asked = questionOf(action);
  if (asked)
    return [...quoted(asked.question), ...(asked.options ?? []).map((text, at) => `  ${at + 1}. ${visibleLine(text)}`)];
  return Object.entries(action.arguments).flatMap(([name, value]) => [
    `  ${visibleLine(name)}:`,
    ...quoted(typeof value === 'string' ? value : JSON.stringify(value)),
  ]);
}

/** Formats an approval card in full. */
export function card(action: Action): string {
  return [
    `${action.id}  ${action.tool}  (task ${action.task}, agent ${visibleLine(action.agentName)})`,
    `  why: ${visibleLine(action.verdict.reason)}`,
    ...(action.kind === 'network' ? [`  ${networkCaution(action)}`] : []),
    ...(action.server ? [`  ${serverCaution(action.server)} ${visibleLine(action.server.where)}`] : []),
    ...argumentLines(action),
    ...(action.target ? [`  leads to: ${visibleLine(action.target)}`] : []),
    ...(action.preview ? ['  diff:', ...quoted(action.preview.replace(/\n$/, ''))] : []),
    ...action.offers.map(
      ({ kind, pattern }) =>
        `  "always" would allow, in this project and until revoked: ${kind} ${visibleLine(pattern)}`,
    ),
    `  fingerprint: ${action.fingerprint}`,
  ].join('\n');
}

/** Summarises an action in one line, for the running log of a turn. */
export function headline({ agentName, tool, arguments: args, kind }: Action): string {
  const subject =
    kind === 'apply'
      ? ''
      : String(
          (kind === 'network' ? `${args.host}:${args.port}` : args.command) ??
            args.pattern ??
            args.path ??
            args.url ??
            args.question ??
            args.prompt ??
            '',
        );
  const short = subject.length > 120 ? `${subject.slice(0, 119)}…` : subject;
  return `${agentName === 'main' ? '' : `[${agentName}] `}${tool} ${visibleLine(short)}`.trimEnd();
}

const TICKS = { pending: '[ ]', active: '[>]', done: '[x]' };

/** Returns the action's headline and, for a plan, its steps below that. */
export function account(action: Action): string {
  const steps = (planOf(action) ?? []).map(({ status, text }) => `  ${TICKS[status]} ${visibleLine(text)}`);
  return [headline(action), ...steps].join('\n');
}
