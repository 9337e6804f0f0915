import { parse } from 'yaml';
import * as z from 'zod';

const MAX_HEADER_LENGTH = 16_000;
const MAX_DESCRIPTION_LENGTH = 1024;
const MAX_HINT_LENGTH = 200;

/** A Markdown file that may begin with a YAML header: a skill's SKILL.md, or a command file. */
export interface PromptFile {
  name?: string;
  description: string;
  argumentHint: string;
  body: string;
  isForModel: boolean;
  isForUser: boolean;
}

const Switch = z.union([z.boolean(), z.stringbool()]).optional().catch(undefined);

/** A field that is not valid counts as absent. */
const Header = z
  .object({
    name: z.string().trim().min(1).max(64).optional().catch(undefined),
    description: z.string().optional().catch(undefined),
    'disable-model-invocation': Switch,
    'user-invocable': Switch,
  })
  .catch({});

function toLine(text: string, length: number): string {
  return text.trim().replace(/\s+/g, ' ').slice(0, length).toWellFormed();
}

/** Reads each `key: value` line as plain text. */
function readPlainFields(header: string): Record<string, string> {
  const lines = [...header.matchAll(/^([\w-]+):(.*)$/gm)];
  return Object.fromEntries(lines.map(([, key, value = '']) => [key, value.trim().replace(/^(["'])(.*)\1$/, '$2')]));
}

export function parsePromptFile(text: string): PromptFile {
  const [whole = '', header = ''] = /^---[ \t]*\r?\n(.*?)\r?\n---/s.exec(text.slice(0, MAX_HEADER_LENGTH)) ?? [];
  const plain = readPlainFields(header);
  let parsed: unknown;
  try {
    parsed = parse(header, { maxAliasCount: 0, logLevel: 'error' });
  } catch {
    // Many files have an unquoted colon in their description, which is invalid YAML but works in other agents.
    parsed = plain;
  }
  const fields = Header.parse(parsed);
  return {
    name: fields.name?.replace(/\s+/g, ' '),
    description: toLine(fields.description ?? '', MAX_DESCRIPTION_LENGTH),
    // YAML would read the usual hint, such as `[message]`, as a list.
    argumentHint: toLine(plain['argument-hint'] ?? '', MAX_HINT_LENGTH),
    body: text.slice(whole.length).trim(),
    isForModel: fields['disable-model-invocation'] !== true,
    isForUser: fields['user-invocable'] !== false,
  };
}
