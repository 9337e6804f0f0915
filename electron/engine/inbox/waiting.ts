import { plural } from '../../protocol/format.ts';
import type { WaitingItem } from '../../protocol/inbox.ts';
import { parseProposedPlan, parseQuestion } from '../../protocol/plans-and-questions.ts';
import { listItems } from '../folders/changes/review.ts';
import type { StoredAction } from '../gate/actions.ts';
import type { Subject } from '../gate/subject.ts';
import type { InboxServices } from './services.ts';

const MAX_DETAIL_LENGTH = 200;

/** These go by the gate's class of a call. The name of a tool could have come from a server or a model. */
const REQUESTS: Partial<Record<Subject['class'], string>> = {
  read: 'Read a file',
  edit: 'Change a file',
  command: 'Run a command',
  browse: 'Use the browser',
  delegate: 'Start a subagent',
  search: 'Search the web',
  server: 'Use a tool of an MCP server',
  network: 'Reach the network',
};

/** Returns the start of a text, on one line. */
export function toDetail(text: unknown): string {
  if (typeof text !== 'string') return '';
  const characters = [
    ...text
      .trim()
      .slice(0, MAX_DETAIL_LENGTH * 10)
      .replace(/\s+/g, ' '),
  ];
  const isCut = characters.length > MAX_DETAIL_LENGTH;
  return `${characters.slice(0, MAX_DETAIL_LENGTH - Number(isCut)).join('')}${isCut ? '…' : ''}`.toWellFormed();
}

/** The same for a reply or a plan, without the marks of Markdown's headings and bold text. */
export function toMarkdownDetail(markdown: string): string {
  return toDetail(
    markdown
      .trim()
      .slice(0, MAX_DETAIL_LENGTH * 10)
      .replace(/^#{1,6} +/gm, '')
      .replace(/(?<!\S)\*\*(?=[^\s/*])(.+?)\*\*/g, '$1'),
  );
}

function findMainArgument({ subject, tool, arguments: args }: StoredAction): unknown {
  if (subject?.class === 'command') return subject.command;
  if (subject?.class === 'network') return subject.route?.name ?? subject.host;
  if (subject?.class === 'server') return `${subject.server.name}: ${subject.server.tool}`;
  return args.path ?? args.url ?? args.query ?? args.title ?? args.name ?? tool;
}

function describe({ tasks }: InboxServices, action: StoredAction): Omit<WaitingItem, 'id' | 'fingerprint'> {
  const { id, task, kind, subject } = action;
  const next = `guesthouse approvals ${task}`;
  if (kind === 'apply') {
    const { length } = listItems(tasks.get(task).workspace.copies);
    const summary = `${plural(length, 'change waits', 'changes wait')} for your review.`;
    return { kind: 'changes', summary, detail: '', next: `guesthouse diff ${task}` };
  }
  if (kind === 'notes')
    return { kind: 'notes', summary: "A change to the project's notes waits for you.", detail: '', next };
  if (kind === 'schedule')
    return {
      kind: 'schedule_proposal',
      summary: 'A proposed schedule waits for you.',
      detail: toDetail(action.arguments.name),
      next,
    };
  const question = parseQuestion(action)?.question;
  if (question)
    return {
      kind: 'question',
      summary: 'A question waits for your answer.',
      detail: toDetail(question),
      next: `guesthouse answer ${id} TEXT`,
    };
  const plan = parseProposedPlan(action);
  if (plan)
    return {
      kind: 'plan',
      summary: 'A plan waits for you.',
      detail: toMarkdownDetail(plan),
      next: `guesthouse plan show ${task}`,
    };
  const request = (subject && REQUESTS[subject.class]) ?? 'Use a tool';
  return { kind: 'approval', summary: `Waiting for you: ${request}`, detail: toDetail(findMainArgument(action)), next };
}

/** Says what a pending action waits for. */
export function describeWaiting(services: InboxServices, action: StoredAction): WaitingItem {
  return { id: action.id, fingerprint: action.fingerprint, ...describe(services, action) };
}
