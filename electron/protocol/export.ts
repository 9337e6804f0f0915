import { fromMarkdown } from 'mdast-util-from-markdown';
import type { Action } from './gate.ts';
import { MAIN_AGENT, type Message, type Task } from './task.ts';
import { visible, visibleLine } from './visible.ts';

interface Node {
  type: string;
  value?: string;
  children?: Node[];
  position?: { start: { offset?: number }; end: { offset?: number } };
}

const MOST_ROUNDS = 5;

function fenced(text: string): string {
  const fence = '`'.repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), 3));
  return `${fence}\n${visible(text.replaceAll('\r\n', '\n')).replace(/\n$/, '')}\n${fence}`;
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
  let text = markdown;
  // Escaping can move the edges of code, so it is repeated until nothing is left.
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const next = escapedOutsideCode(text);
    if (next === text) return text;
    text = next;
  }
  return escaped(text);
}

function section(item: Message | Action): string {
  if ('role' in item) {
    const text = visible(item.text.replaceAll('\r\n', '\n'));
    if (item.role === 'user') return `## ${item.agent === MAIN_AGENT ? 'You' : "A subagent's brief"}\n\n${text}`;
    if (item.role === 'assistant') return `## ${item.agent === MAIN_AGENT ? 'Agent' : 'Subagent'}\n\n${text}`;
    return `(${item.role}) ${text}`.replace(/^/gm, '> ');
  }
  const values = Object.entries(item.arguments).map(
    ([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`,
  );
  const who = item.agent === MAIN_AGENT ? '' : `, ${visibleLine(item.agentName)}`;
  return [`**${item.tool}** (${item.state}${who})`, fenced(values.join('\n')), item.output && fenced(item.output)]
    .filter(Boolean)
    .join('\n\n');
}

/** A task's whole conversation, for the window and the CLI alike. */
export function exportMarkdown(read: { task: Task; messages: Message[]; actions: Action[] }): string {
  const { title, folders, model, createdAt } = read.task;
  const facts = [
    `- Started: ${new Date(createdAt).toISOString().slice(0, 10)}`,
    `- Folders: ${visibleLine(folders.map(({ name }) => name).join(', ')) || 'none'}`,
    `- Model: ${visibleLine(model ?? 'none')}`,
  ];
  const items = [...read.messages, ...read.actions.filter(({ state }) => state !== 'superseded')];
  const sections = items.sort((a, b) => a.position - b.position).map(section);
  return inert(`${[`# ${visibleLine(title) || 'Untitled task'}`, facts.join('\n'), ...sections].join('\n\n')}\n`);
}
