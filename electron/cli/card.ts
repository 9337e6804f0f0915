import { ApplyArguments } from '../protocol/changes.ts';
import type { Action } from '../protocol/gate.ts';
import { networkCaution, serverCaution } from '../protocol/modes.ts';
import { visible, visibleLine } from '../protocol/visible.ts';

/** Every line of a value is marked, so that none can pass for a line of the card. */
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
  return Object.entries(action.arguments).flatMap(([name, value]) => [
    `  ${visibleLine(name)}:`,
    ...quoted(typeof value === 'string' ? value : JSON.stringify(value)),
  ]);
}

/** An approval in full, for a terminal. */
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

/** One line for the account of a turn. */
export function headline({ agentName, tool, arguments: args, kind }: Action): string {
  const subject =
    kind === 'apply'
      ? ''
      : String((kind === 'network' ? `${args.host}:${args.port}` : args.command) ?? args.path ?? args.prompt ?? '');
  const short = subject.length > 120 ? `${subject.slice(0, 119)}…` : subject;
  return `${agentName === 'main' ? '' : `[${agentName}] `}${tool} ${visibleLine(short)}`.trimEnd();
}
