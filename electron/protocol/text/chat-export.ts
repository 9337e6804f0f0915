import { fromMarkdown } from 'mdast-util-from-markdown';
import { getAgentLabel } from '../agents.ts';
import { type Action, isUnasked } from '../gate.ts';
import { MAIN_AGENT, type Message, type Task } from '../task.ts';
import { formatActionArguments } from './action-arguments.ts';
import { escapeLine, escapeProse } from './hidden-characters.ts';
import { isTooComplexToParse } from './markdown.ts';

interface MarkdownNode {
  type: string;
  children?: MarkdownNode[];
  position?: { start: { offset?: number }; end: { offset?: number } };
}

const MAX_ESCAPE_ROUNDS = 5;
const YIELD_AFTER_MS = 30;

function toCodeBlock(text: string): string {
  const fence = '`'.repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), 3));
  return `${fence}\n${escapeProse(text).replace(/\n$/, '')}\n${fence}`;
}

function escapeHtmlAndImages(text: string): string {
  return text.replaceAll('<', '&lt;').replaceAll('![', '!&#91;');
}

/**
 * Escapes everything but code. Inline code with a bar or a line break is escaped too, since viewers that support tables
 * do not treat it as code.
 */
function escapeOutsideCode(markdown: string): string {
  let result = '';
  let done = 0;
  const stack: MarkdownNode[] = [fromMarkdown(markdown)];
  for (let node = stack.pop(); node; node = stack.pop()) {
    for (const child of [...(node.children ?? [])].reverse()) stack.push(child);
    const [start = 0, end = 0] = [node.position?.start.offset, node.position?.end.offset];
    if (node.type !== 'code' && (node.type !== 'inlineCode' || /[|\n]/.test(markdown.slice(start, end)))) continue;
    result += escapeHtmlAndImages(markdown.slice(done, start)) + markdown.slice(start, end);
    done = end;
  }
  return result + escapeHtmlAndImages(markdown.slice(done));
}

/** Disables images and HTML. A viewer would load them, and so send out whatever a model put in their addresses. */
export function sanitiseMarkdown(markdown: string): string {
  if (!/<|!\[|```|~~~/.test(markdown)) return markdown;
  let text = markdown;
  // Escaping can change where code begins and ends, so it is repeated until the text no longer changes.
  for (let round = 0; round < MAX_ESCAPE_ROUNDS && !isTooComplexToParse(text); round++) {
    const next = escapeOutsideCode(text);
    if (next !== text) text = next;
    // A code fence that is left open would swap code and text in all later messages.
    else if (fromMarkdown(`${text}\n\n# End`).children.at(-1)?.type === 'heading') return text;
    else break;
  }
  return toCodeBlock(markdown);
}

function formatSection(item: Message | Action): string {
  if ('role' in item) {
    const text = escapeProse(item.text);
    if (item.expansion)
      return `## You\n\n${sanitiseMarkdown(text)}\n\nThe agent was sent:\n\n${toCodeBlock(item.expansion)}`;
    if (item.role === 'user')
      return `## ${item.agent === MAIN_AGENT ? 'You' : "A subagent's brief"}\n\n${sanitiseMarkdown(text)}`;
    if (item.role === 'assistant')
      return `## ${item.agent === MAIN_AGENT ? 'Agent' : 'Subagent'}\n\n${sanitiseMarkdown(text)}`;
    return escapeHtmlAndImages(`(${item.role}) ${text}`).replace(/^/gm, '> ');
  }
  const values = formatActionArguments(item);
  const who = item.agent === MAIN_AGENT ? '' : `, ${escapeLine(item.agentName)}`;
  const unasked = isUnasked(item) ? ', without asking' : '';
  return [
    escapeHtmlAndImages(`**${item.tool}** (${item.state}${who}${unasked})`),
    values && toCodeBlock(values),
    item.output && toCodeBlock(item.output),
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** Renders a task's whole conversation as Markdown. It yields regularly, so that the window stays responsive. */
export async function exportMarkdown(read: { task: Task; messages: Message[]; actions: Action[] }): Promise<string> {
  const { title, folders, agent, model, createdAt } = read.task;
  const facts = [
    `- Started: ${new Date(createdAt).toISOString().slice(0, 10)}`,
    `- Folders: ${escapeLine(folders.map(({ name }) => name).join(', ')) || 'none'}`,
    ...(agent ? [`- Agent: ${getAgentLabel(agent.name)}`] : []),
    `- Model: ${escapeLine(model ?? (agent?.subscription ? "the agent's own choice" : 'none'))}`,
  ];
  const items = [
    ...read.messages,
    ...read.actions.filter(({ kind, state }) => kind !== 'apply' || state !== 'superseded'),
  ];
  const sections = [escapeHtmlAndImages(`# ${escapeProse(title) || 'Untitled task'}\n\n${facts.join('\n')}`)];
  let lastYieldAt = Date.now();
  for (const item of items.sort((a, b) => a.position - b.position)) {
    sections.push(formatSection(item));
    if (Date.now() - lastYieldAt < YIELD_AFTER_MS) continue;
    await new Promise((resolve) => setTimeout(resolve));
    lastYieldAt = Date.now();
  }
  return `${sections.join('\n\n')}\n`;
}
