import { fromMarkdown } from 'mdast-util-from-markdown';
import type { Action } from './gate.ts';
import { isTangled } from './markdown.ts';
import { MAIN_AGENT, type Message, type Task } from './task.ts';
import { visibleLine, visibleProse } from './visible.ts';

interface Node {
  type: string;
  children?: Node[];
  position?: { start: { offset?: number }; end: { offset?: number } };
}

const MOST_ROUNDS = 5;
const BUSY_MS = 30;

function fenced(text: string): string {
  const fence = '`'.repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), 3));
  return `${fence}\n${visibleProse(text).replace(/\n$/, '')}\n${fence}`;
}

function escaped(text: string): string {
  return text.replaceAll('<', '&lt;').replaceAll('![', '!&#91;');
}

/**
 * Escapes everything but code. Inline code with a bar or a line break is escaped too, since viewers that support tables
 * do not treat it as code.
 */
function escapedOutsideCode(markdown: string): string {
  let result = '';
  let done = 0;
  const stack: Node[] = [fromMarkdown(markdown)];
  for (let node = stack.pop(); node; node = stack.pop()) {
    for (const child of [...(node.children ?? [])].reverse()) stack.push(child);
    const [start = 0, end = 0] = [node.position?.start.offset, node.position?.end.offset];
    if (node.type !== 'code' && (node.type !== 'inlineCode' || /[|\n]/.test(markdown.slice(start, end)))) continue;
    result += escaped(markdown.slice(done, start)) + markdown.slice(start, end);
    done = end;
  }
  return result + escaped(markdown.slice(done));
}

/** Disables images and HTML. A viewer would load them, and so send out whatever a model put in their addresses. */
export function inert(markdown: string): string {
  if (!/<|!\[|```|~~~/.test(markdown)) return markdown;
  let text = markdown;
  // Escaping can change where code begins and ends, so it is repeated until the text no longer changes.
  for (let round = 0; round < MOST_ROUNDS && !isTangled(text); round++) {
    const next = escapedOutsideCode(text);
    if (next !== text) text = next;
    // A code fence that is left open would swap code and text in all later messages.
    else if (fromMarkdown(`${text}\n\n# End`).children.at(-1)?.type === 'heading') return text;
    else break;
  }
  return fenced(markdown);
}

function section(item: Message | Action): string {
  if ('role' in item) {
    const text = visibleProse(item.text);
    if (item.role === 'user') return `## ${item.agent === MAIN_AGENT ? 'You' : "A subagent's brief"}\n\n${inert(text)}`;
    if (item.role === 'assistant') return `## ${item.agent === MAIN_AGENT ? 'Agent' : 'Subagent'}\n\n${inert(text)}`;
    return escaped(`(${item.role}) ${text}`).replace(/^/gm, '> ');
  }
  const values = Object.entries(item.arguments).map(
    ([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`,
  );
  const who = item.agent === MAIN_AGENT ? '' : `, ${visibleLine(item.agentName)}`;
  return [
    escaped(`**${item.tool}** (${item.state}${who})`),
    fenced(values.join('\n')),
    item.output && fenced(item.output),
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** Renders a task's whole conversation as Markdown. It yields regularly, so that the window stays responsive. */
export async function exportMarkdown(read: { task: Task; messages: Message[]; actions: Action[] }): Promise<string> {
  const { title, folders, model, createdAt } = read.task;
  const facts = [
    `- Started: ${new Date(createdAt).toISOString().slice(0, 10)}`,
    `- Folders: ${visibleLine(folders.map(({ name }) => name).join(', ')) || 'none'}`,
    `- Model: ${visibleLine(model ?? 'none')}`,
  ];
  const items = [
    ...read.messages,
    ...read.actions.filter(({ kind, state }) => kind !== 'apply' || state !== 'superseded'),
  ];
  const sections = [escaped(`# ${visibleProse(title) || 'Untitled task'}\n\n${facts.join('\n')}`)];
  let rested = Date.now();
  for (const item of items.sort((a, b) => a.position - b.position)) {
    sections.push(section(item));
    if (Date.now() - rested < BUSY_MS) continue;
    await new Promise((resolve) => setTimeout(resolve));
    rested = Date.now();
  }
  return `${sections.join('\n\n')}\n`;
}
