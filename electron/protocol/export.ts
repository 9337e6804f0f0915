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

/** A span with a bar or a line break in it is code for some viewers and not for others, which know tables. */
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

/** A viewer would load an image or run HTML, and so carry out whatever a model put in its address. */
export function inert(markdown: string): string {
  if (!/<|!\[|```|~~~/.test(markdown)) return markdown;
  let text = markdown;
  // Escaping can move the edges of code, so it is repeated until nothing is left.
  for (let round = 0; round < MOST_ROUNDS && !isTangled(text); round++) {
    const next = escapedOutsideCode(text);
    if (next !== text) text = next;
    // A fence that is left open would turn the code of later messages inside out.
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

/** A task's whole conversation, for the window and the CLI alike. */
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
