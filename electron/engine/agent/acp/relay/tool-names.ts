import { isObject } from '../../../base/json.ts';
import type { RequestBody } from './request.ts';

function listNames(tools: unknown): string[] {
  if (!Array.isArray(tools)) return [];
  return tools.filter(isObject).flatMap((tool) => {
    const group = tool.tools ?? tool.functionDeclarations ?? tool.function_declarations;
    return group ? listNames(group) : [String(isObject(tool.function) ? tool.function.name : (tool.name ?? tool.type))];
  });
}

/** Lists the tools that a request offers, in any format. Codex may declare them in its input. */
export function listToolNames({ tools, input }: RequestBody): string[] {
  const added = Array.isArray(input) ? input.filter((item) => isObject(item) && item.type === 'additional_tools') : [];
  return [...listNames(tools), ...listNames(added)];
}
