import { jsonSchema, type ToolSet } from 'ai';
import * as z from 'zod';
import { LIMITS } from '../../../protocol/limits.ts';
import type { ToolTerms } from './tool.ts';

const DEEPEST = 32;
const MOST_NAMED = 120;

/** A call in the form that is saved. `refusal` is set if the call is invalid, and so is denied without being judged. */
export interface Admission {
  tool: string;
  arguments: Record<string, unknown>;
  refusal: string | null;
}

/** A tool as it is described to a model or an outside agent. */
export interface Declaration {
  name: string;
  description: string;
  schema: Record<string, unknown>;
}

/**
 * A JSON.stringify replacer that drops `null` from types, since many servers cannot handle unions. A null is still
 * accepted.
 */
function plainly(key: string, value: unknown): unknown {
  if (key === 'maximum' && value === Number.MAX_SAFE_INTEGER) return undefined;
  if (key === 'type' && Array.isArray(value)) return value.find((type) => type !== 'null');
  const { anyOf, ...rest } = (value ?? {}) as { anyOf?: { type?: string }[] };
  return anyOf?.length === 2 && anyOf[1]?.type === 'null' ? { ...anyOf[0], ...rest } : value;
}

export function declarationOf({ name, description, parameters }: ToolTerms<unknown>): Declaration {
  const { $schema: _dialect, ...schema } = z.toJSONSchema(parameters, { target: 'draft-7', io: 'input' });
  return { name, description, schema: JSON.parse(JSON.stringify(schema, plainly)) };
}

/** The SDK only passes these schemas on. It neither validates nor runs a call. */
export function declare(tools: readonly (ToolTerms<unknown> | Declaration)[]): ToolSet {
  return Object.fromEntries(
    tools.map((tool) => {
      const { name, description, schema } = 'schema' in tool ? tool : declarationOf(tool);
      return [name, { description, inputSchema: jsonSchema(schema as never) }];
    }),
  );
}

export function isTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth > DEEPEST || Object.values(value).some((inner) => isTooDeep(inner, depth + 1));
}

/** Checks a call's tool name, size and arguments. Every call by a model passes through here. */
export function admit(name: string, input: unknown, tools: readonly ToolTerms<unknown>[]): Admission {
  const tool = name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed';
  const unreadable = (text: string, refusal: string): Admission => ({
    tool,
    arguments: { unreadable: text.slice(0, 2000).toWellFormed() },
    refusal,
  });
  if (isTooDeep(input)) return unreadable('', `The arguments are nested more than ${DEEPEST} deep.`);
  const json = typeof input === 'string' ? input : (JSON.stringify(input) ?? '');
  if (Buffer.byteLength(json) > LIMITS.toolArguments) {
    return unreadable(
      json,
      `The arguments are larger than ${LIMITS.toolArguments / 1024 / 1024} MB. Do the work in smaller pieces.`,
    );
  }
  if (typeof input !== 'object' || input === null || Array.isArray(input)) {
    return unreadable(json, 'The arguments are not a complete JSON object. Make the call again.');
  }
  const admission = { tool, arguments: input as Record<string, unknown> };
  const terms = tools.find((candidate) => candidate.name === name);
  if (!terms)
    return {
      ...admission,
      refusal: `There is no tool "${tool}". The tools are ${tools
        .slice(0, MOST_NAMED)
        .map((known) => known.name)
        .join(', ')}.`,
    };
  const issues = terms.parameters.safeParse(input).error?.issues;
  return {
    ...admission,
    refusal: issues
      ? `The arguments are not valid. ${issues.map((issue) => `${issue.path.join('.')}: ${issue.message}`).join('; ')}.`
      : null,
  };
}
