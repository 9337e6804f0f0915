import {
  AppWindow,
  Bot,
  CalendarClock,
  ClipboardList,
  FileOutput,
  FilePen,
  FilePlus,
  FileText,
  FileX,
  FolderInput,
  FolderSearch,
  Globe,
  Image,
  ListTodo,
  type LucideIcon,
  MessageCircleQuestion,
  NotebookPen,
  Plug,
  Search,
  SquareTerminal,
  Undo2,
  Wrench,
} from 'lucide-react';
import { getApplyChanges } from '../../electron/protocol/changes.ts';
import { plural } from '../../electron/protocol/format.ts';
import type { Action, ActionState } from '../../electron/protocol/gate.ts';
import { parsePlan } from '../../electron/protocol/plans-and-questions.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';

export const ACTION_STATES: Record<ActionState, { words: string; tone: string; explanation?: string }> = {
  pending: { words: 'Waiting for you', tone: 'accent' },
  approved: { words: 'About to start', tone: 'muted' },
  running: { words: 'Running', tone: 'muted' },
  done: { words: 'Done', tone: 'muted' },
  failed: { words: 'Failed', tone: 'bad' },
  stopped: { words: 'Stopped', tone: 'warn' },
  unknown: {
    words: 'Outcome unknown',
    tone: 'warn',
    explanation: 'Guesthouse was interrupted while this ran. It may or may not have finished, and was not run again.',
  },
  rejected: { words: 'Rejected', tone: 'warn' },
  denied: { words: 'Not allowed', tone: 'bad' },
  cancelled: { words: 'Cancelled', tone: 'muted' },
  superseded: { words: 'Replaced by newer changes', tone: 'muted' },
};

interface ActionLabels {
  icon: LucideIcon;
  /** The label of the action's row in the chat. */
  verb: string;
  /** The heading of the action's approval card. */
  request: string;
  /** The name of the argument that best summarises the action. */
  mainArgument?: string;
}

const TOOL_LABELS = new Map<string, ActionLabels>([
  ['bash', { icon: SquareTerminal, verb: 'Run', request: 'Run a command', mainArgument: 'command' }],
  ['job_output', { icon: SquareTerminal, verb: "Read a job's output", request: "Read a job's output" }],
  ['job_stop', { icon: SquareTerminal, verb: 'Stop a job', request: 'Stop a job' }],
  ['read_file', { icon: FileText, verb: 'Read', request: 'Read a file', mainArgument: 'path' }],
  ['write_file', { icon: FilePlus, verb: 'Write', request: 'Write a file', mainArgument: 'path' }],
  ['edit_file', { icon: FilePen, verb: 'Edit', request: 'Edit a file', mainArgument: 'path' }],
  ['delete_file', { icon: FileX, verb: 'Delete', request: 'Delete a file', mainArgument: 'path' }],
  ['list_files', { icon: FolderSearch, verb: 'List', request: 'List files', mainArgument: 'path' }],
  ['search', { icon: Search, verb: 'Search', request: 'Search in files', mainArgument: 'pattern' }],
  ['view_image', { icon: Image, verb: 'Look at', request: 'Look at a picture', mainArgument: 'path' }],
  ['fetch_page', { icon: Globe, verb: 'Fetch', request: 'Fetch a page', mainArgument: 'url' }],
  ['web_search', { icon: Globe, verb: 'Search the web', request: 'Search the web', mainArgument: 'query' }],
  ['offer_file', { icon: FileOutput, verb: 'Offer', request: 'Offer you a file', mainArgument: 'path' }],
  ['plan', { icon: ListTodo, verb: 'Plan', request: 'Show a plan' }],
  ['propose_plan', { icon: ClipboardList, verb: 'Propose a plan', request: 'A plan for you', mainArgument: 'plan' }],
  ['ask_user', { icon: MessageCircleQuestion, verb: 'Ask', request: 'A question for you', mainArgument: 'question' }],
  ['search_mcp_tools', { icon: Plug, verb: 'Look for a tool', request: 'Search MCP tools', mainArgument: 'query' }],
  [
    'edit_notes',
    { icon: NotebookPen, verb: 'Change the notes', request: "Change the project's notes", mainArgument: 'new_text' },
  ],
  [
    'propose_schedule',
    { icon: CalendarClock, verb: 'Propose a schedule', request: 'Propose a schedule', mainArgument: 'name' },
  ],
  ['finish', { icon: FolderInput, verb: 'Hand over the changes', request: 'Hand over the changes' }],
  ['delegate', { icon: Bot, verb: 'Subagent', request: 'Start a subagent', mainArgument: 'name' }],
]);

/** An ACP agent gives each of its own tools one of the protocol's kinds, and a title that says the rest. */
const AGENT_TOOL_LABELS = new Map<unknown, ActionLabels>([
  ['read', { icon: FileText, verb: 'Read', request: 'Read something' }],
  ['edit', { icon: FilePen, verb: 'Edit', request: 'Edit something' }],
  ['delete', { icon: FileX, verb: 'Delete', request: 'Delete something' }],
  ['move', { icon: FileOutput, verb: 'Move', request: 'Move a file' }],
  ['search', { icon: Search, verb: 'Search', request: 'Search' }],
  ['execute', { icon: SquareTerminal, verb: 'Run', request: 'Run something' }],
  ['fetch', { icon: Globe, verb: 'Fetch', request: 'Fetch something' }],
]);
const OTHER_AGENT_TOOL: ActionLabels = { icon: Wrench, verb: 'Use a tool', request: "Use one of the agent's tools" };

export function getActionLabels(action: Action): ActionLabels {
  if (action.kind === 'network' && 'route' in action.arguments)
    return { icon: Globe, verb: 'Sign in to', request: 'Use your credential', mainArgument: 'upstream' };
  if (action.kind === 'network' && Array.isArray(action.arguments.hosts)) {
    const hosts = plural(action.arguments.hosts.length, 'host');
    return { icon: Globe, verb: `Connect to ${hosts}`, request: `Reach ${hosts} for a page`, mainArgument: 'command' };
  }
  if (action.kind === 'network')
    return { icon: Globe, verb: 'Connect', request: 'Reach the network', mainArgument: 'host' };
  if (action.kind === 'schedule')
    return { icon: CalendarClock, verb: 'Save a schedule', request: 'Save a schedule', mainArgument: 'name' };
  if (action.kind === 'apply') {
    const changes = plural(getApplyChanges(action).length, 'change');
    return action.tool === 'undo'
      ? { icon: Undo2, verb: `Undo ${changes} in your folder`, request: `Undo ${changes}` }
      : { icon: FolderInput, verb: `Apply ${changes} to your folder`, request: `${changes} to review` };
  }
  if (action.tool === 'bash' && action.arguments.background === true)
    return {
      icon: SquareTerminal,
      verb: 'Start job',
      request: 'Run a command in the background',
      mainArgument: 'command',
    };
  const { edits } = action.arguments;
  if (action.tool === 'edit_file' && Array.isArray(edits) && edits.length > 1) {
    const request = `Make ${edits.length} edits to a file`;
    return { icon: FilePen, verb: `Make ${edits.length} edits to`, request, mainArgument: 'path' };
  }
  if (action.tool === 'browser') {
    const { arguments: args } = action;
    const mainArgument = ['url', 'path', 'text', 'ref'].find((key) => typeof args[key] === 'string');
    const verb = typeof args.action === 'string' ? `Browser: ${escapeLine(args.action.slice(0, 20))}` : 'Browser';
    return { icon: AppWindow, verb, request: 'Use the browser', mainArgument };
  }
  if (action.tool === 'agent_tool')
    return { ...(AGENT_TOOL_LABELS.get(action.arguments.kind) ?? OTHER_AGENT_TOOL), mainArgument: 'title' };
  if (action.server) {
    const verb = `${action.server.name}: ${escapeLine(action.server.tool)}`;
    const mainArgument = Object.keys(action.arguments).find((key) => typeof action.arguments[key] === 'string');
    return { icon: Plug, verb, request: `Use ${verb}`, mainArgument };
  }
  const name = escapeLine(action.tool);
  return TOOL_LABELS.get(action.tool) ?? { icon: Wrench, verb: name, request: `Use ${name}` };
}

const MAX_SUMMARY_LENGTH = 200;

/** Returns a one-line reminder of an action. It may be cut short, so it must never be all that a user decides on. */
export function summariseAction(action: Action): string {
  const { mainArgument } = getActionLabels(action);
  const value =
    parsePlan(action)?.find(({ status }) => status === 'active')?.text ??
    (mainArgument && action.arguments[mainArgument]);
  if (typeof value !== 'string') return '';
  const line = value.slice(0, MAX_SUMMARY_LENGTH).split('\n', 1)[0] ?? '';
  return line.length < value.length ? `${line} …` : line;
}
