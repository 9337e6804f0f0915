import { jsonSchema, type ToolSet } from 'ai';
import * as z from 'zod';
import { formatBytes } from '../../../protocol/format.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { getOrCreate } from '../../base/collections.ts';
import { isObject } from '../../base/json.ts';
import type { ToolSpec } from './tool.ts';

const MAX_ARGUMENT_DEPTH = 32;
const MAX_LISTED_TOOLS = 120;

/** A call in the form that is saved. `refusal` is set if the call is invalid, and so is denied without being judged. */
export interface ValidatedCall {
  tool: string;
  arguments: Record<string, unknown>;
  refusal: string | null;
}

/** A tool as it is described to a model or an outside agent. */
export interface ToolDeclaration {
  name: string;
  description: string;
  schema: Record<string, unknown>;
}

/**
 * A JSON.stringify replacer that drops `null` from types, since many servers cannot handle unions. A null is still
 * accepted.
 */
function simplifySchema(key: string, value: unknown): unknown {
  if (key === 'maximum' && value === Number.MAX_SAFE_INTEGER) return undefined;
  if (key === 'type' && Array.isArray(value)) return value.find((type) => type !== 'null');
  const { anyOf, ...rest } = (value ?? {}) as { anyOf?: { type?: string }[] };
  return anyOf?.length === 2 && anyOf[1]?.type === 'null' ? { ...anyOf[0], ...rest } : value;
}

/** The tools are declared anew at each step of a turn, and converting their schemas takes several milliseconds. */
const schemaTexts = new WeakMap<z.ZodType, string>();

export function toDeclaration({ name, description, parameters }: ToolSpec<unknown>): ToolDeclaration {
  const text = getOrCreate(schemaTexts, parameters, () => {
    const { $schema: _dialect, ...schema } = z.toJSONSchema(parameters, { target: 'draft-7', io: 'input' });
    return JSON.stringify(schema, simplifySchema);
  });
  return { name, description, schema: JSON.parse(text) };
}

/** The SDK only passes these schemas on. It neither validates nor runs a call. */
export function toToolSet(tools: readonly (ToolSpec<unknown> | ToolDeclaration)[]): ToolSet {
  return Object.fromEntries(
    tools.map((tool) => {
      const { name, description, schema } = 'schema' in tool ? tool : toDeclaration(tool);
      return [name, { description, inputSchema: jsonSchema(schema as never) }];
    }),
  );
}

export function isTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth > MAX_ARGUMENT_DEPTH || Object.values(value).some((inner) => isTooDeep(inner, depth + 1));
}

/** Checks a call's tool name, size and arguments. Every call by a model passes through here. */
export function validateCall(name: string, input: unknown, tools: readonly ToolSpec<unknown>[]): ValidatedCall {
  const tool = name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed';
  const unreadable = (text: string, refusal: string): ValidatedCall => ({
    tool,
    arguments: { unreadable: text.slice(0, 2000).toWellFormed() },
    refusal,
  });
  if (isTooDeep(input)) return unreadable('', `The arguments are nested more than ${MAX_ARGUMENT_DEPTH} deep.`);
  const json = typeof input === 'string' ? input : (JSON.stringify(input) ?? '');
  if (Buffer.byteLength(json) > LIMITS.toolArguments) {
    return unreadable(
      json,
      `The arguments are larger than ${formatBytes(LIMITS.toolArguments)}. Do the work in smaller pieces.`,
    );
  }
  if (!isObject(input)) {
    return unreadable(json, 'The arguments are not a complete JSON object. Make the call again.');
  }
  const call = { tool, arguments: input };
  const spec = tools.find((candidate) => candidate.name === name);
  if (!spec)
    return {
      ...call,
      refusal: `There is no tool "${tool}". The tools are ${tools
        .slice(0, MAX_LISTED_TOOLS)
        .map((known) => known.name)
        .join(', ')}.`,
    };
  const issues = spec.parameters.safeParse(input).error?.issues;
  return {
    ...call,
    refusal: issues
      ? `The arguments are not valid. ${issues.map((issue) => `${issue.path.join('.')}: ${issue.message}`).join('; ')}.`
      : null,
  };
}
