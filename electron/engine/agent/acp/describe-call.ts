import { posix } from 'node:path';
import { formatCommandLine } from '../../../protocol/text/format-command-line.ts';
import { isObject } from '../../base/json.ts';
import { OutputCapture } from '../tools/capture.ts';
import type { ContentBlock, Diff, ToolCall } from './messages.ts';

// An ACP agent's call is shown and judged as the built-in tool that does the same, so that the user's rules hold for it.

/** The tool's name for a call that no built-in tool stands for. */
export const OTHER_TOOL = 'agent_tool';

const SHELLS = ['sh', 'bash', 'zsh', 'dash'];
const PATH_FIELDS = ['path', 'file_path', 'filePath', 'filepath', 'notebook_path', 'dir_path'];
const READ_TOOLS: Record<string, string> = { read: 'read_file', search: 'search' };

/** One thing that a call does. A call that changes several files has an effect for each. */
export type Effect = { tool: string; arguments: Record<string, unknown> } & (
  | { class: 'command'; command: string }
  | { class: 'read'; path: string }
  | { class: 'edit'; path: string; diff?: Diff }
  /** `isUnclear` marks a command, edit or read that the agent does not spell out, so that no rule can be matched to it. */
  | { class: 'other'; isUnclear: boolean }
);

/** Takes a command line, or a program with its arguments. A shell's script is taken out of its wrapper. */
function readCommand(value: unknown): string | null {
  if (typeof value === 'string') return value.trim() ? value : null;
  if (!Array.isArray(value) || value.length === 0 || !value.every((word) => typeof word === 'string')) return null;
  const [program = '', flag = '', script = ''] = value as string[];
  const isWrapped =
    value.length === 3 && /^(\/usr)?\/bin$|^\.$/.test(posix.dirname(program)) && !program.startsWith('.');
  if (isWrapped && SHELLS.includes(posix.basename(program)) && /^-l?c$/.test(flag)) return script;
  return formatCommandLine(value, 'linux');
}

function listPaths({ locations }: ToolCall, input: Record<string, unknown>): string[] {
  const given = locations?.length ? locations.map(({ path }) => path) : PATH_FIELDS.map((field) => input[field]);
  return [...new Set(given.filter((path): path is string => typeof path === 'string' && path !== ''))];
}

function describeDiff(diff: Diff): Effect {
  const { path, oldText, newText, _meta } = diff;
  if (_meta?.kind === 'delete' && newText === '')
    return { class: 'edit', path, tool: 'delete_file', arguments: { path } };
  return oldText
    ? { class: 'edit', path, diff, tool: 'edit_file', arguments: { path, old_text: oldText, new_text: newText } }
    : { class: 'edit', path, diff, tool: 'write_file', arguments: { path, content: newText } };
}

/** Returns what a call says that it does: at least one effect. */
export function describeCall(call: ToolCall): Effect[] {
  const kind = call.kind ?? 'other';
  const input = isObject(call.rawInput) ? call.rawInput : {};
  const command = kind === 'execute' ? readCommand(input.command) : null;
  if (command !== null) return [{ class: 'command', command, tool: 'bash', arguments: { command } }];

  const paths = listPaths(call, input);
  const readTool = Object.hasOwn(READ_TOOLS, kind) ? READ_TOOLS[kind] : undefined;
  const searched = kind === 'search' && paths.length === 0 ? ['.'] : paths;
  const pattern = kind === 'search' ? { pattern: typeof input.pattern === 'string' ? input.pattern : call.title } : {};
  if (readTool && searched.length > 0)
    return searched.map((path) => ({ class: 'read', path, tool: readTool, arguments: { ...pattern, path } }));

  const diffs = (call.content ?? []).filter((item) => item.type === 'diff');
  const changesFiles = ['edit', 'delete', 'move'].includes(kind);
  const generic = { title: call.title ?? '', kind, input: call.rawInput ?? null };
  if (kind === 'delete' && paths.length > 0)
    return paths.map((path) => ({ class: 'edit', path, tool: 'delete_file', arguments: { path } }));
  const withoutDiff = changesFiles ? paths.filter((path) => !diffs.some((diff) => isSamePath(diff.path, path))) : [];
  const edits = [
    ...(kind === 'execute' ? [] : diffs.map(describeDiff)),
    ...withoutDiff.map((path): Effect => ({ class: 'edit', path, tool: OTHER_TOOL, arguments: { ...generic, path } })),
  ];
  if (edits.length > 0) return edits;
  const isUnclear = changesFiles || kind === 'execute' || kind === 'read';
  return [{ class: 'other', isUnclear, tool: OTHER_TOOL, arguments: generic }];
}

/** An agent may name one file both by its absolute path and by a relative one. */
function isSamePath(a: string, b: string): boolean {
  return a === b || a.endsWith(`/${b}`) || b.endsWith(`/${a}`);
}

export function getBlockText({ type, text, uri }: ContentBlock): string {
  return (text ?? uri ?? `[${type}]`).toWellFormed();
}

function readRawOutput(raw: unknown): string {
  if (!isObject(raw)) return typeof raw === 'string' ? raw : '';
  return [raw.formatted_output, raw.output, raw.error].find((text) => typeof text === 'string') ?? '';
}

/** Returns a call's output so far, cut to the length of a tool's result. */
export function getCallOutput({ content, rawOutput }: ToolCall): string {
  const text = (content ?? [])
    .flatMap((item) => (item.type === 'content' ? getBlockText(item.content) : []))
    .join('\n');
  const capture = new OutputCapture();
  // Agents put a command's output in a Markdown code block, and the chat shows output as it is.
  capture.add(Buffer.from(/^```+\w*\n([\s\S]*?)\n?```+\n?$/.exec(text)?.[1] ?? (text || readRawOutput(rawOutput))));
  return capture.text;
}

/** Some agents stream a command's output in an extension of the protocol. Returns the piece that one update adds. */
export function getOutputPiece({ _meta }: ToolCall): string {
  const piece = _meta?.terminal_output_delta;
  return isObject(piece) && typeof piece.data === 'string' ? piece.data : '';
}
