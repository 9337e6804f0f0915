import { MCP_LIMITS } from '../../../../protocol/mcp.ts';
import { isObject } from '../../../base/json.ts';
import { sanitizeText } from './schema.ts';

const MAX_NAME_LENGTH = 200;
const MAX_DESCRIPTION_LENGTH = 300;
const MAX_ARGUMENTS = 20;

export interface McpPrompt {
  /** The name as a user can type it, without the server's. */
  name: string;
  /** The server's own name for the prompt. */
  own: string;
  description: string;
  arguments: { name: string; required: boolean }[];
}

function isNamed(value: unknown): value is Record<string, unknown> & { name: string } {
  return isObject(value) && typeof value.name === 'string' && value.name !== '' && value.name.length <= MAX_NAME_LENGTH;
}

/** Validates a server's list of prompts. Entries without a usable name are dropped. */
export function parsePrompts(listed: readonly unknown[], redact: (text: string) => string): McpPrompt[] {
  const prompts = new Map<string, McpPrompt>();
  for (const entry of listed.slice(0, MCP_LIMITS.promptsPerServer).filter(isNamed)) {
    const name = entry.name.replace(/[^\p{L}\p{N}_.-]+/gu, '-');
    const said = [entry.description, entry.title].find((text) => typeof text === 'string') ?? '';
    const parameters: unknown[] = Array.isArray(entry.arguments) ? entry.arguments : [];
    if (prompts.has(name)) continue;
    prompts.set(name, {
      name,
      own: entry.name,
      description: sanitizeText(redact(said), MAX_DESCRIPTION_LENGTH).replace(/\s+/g, ' ').trim(),
      arguments: parameters
        .slice(0, MAX_ARGUMENTS)
        .filter(isNamed)
        .map((parameter) => ({ name: parameter.name, required: parameter.required === true })),
    });
  }
  return [...prompts.values()];
}
