import { isObject } from '../../../base/json.ts';

/**
 * llama.cpp compiles the tools' schemas into a grammar, and refuses the whole request over a pattern that it cannot
 * read or a length that is too great. We validate the arguments ourselves, so the model loses only hints.
 */
const DROPPED_KEYWORDS = /^(pattern|patternProperties|propertyNames|format|(min|max)(Length|Items))$/;
/** The keys under these keywords are names, not keywords, and a tool may well have an argument called "pattern". */
const NAME_MAP_KEYWORDS = /^(properties|\$defs|definitions)$/;
const DATA_KEYWORDS = /^(const|enum|default|examples)$/;

function loosenSchema(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(loosenSchema);
  if (!isObject(schema)) return schema;
  const entries = Object.entries(schema).flatMap(([key, value]): [string, unknown][] => {
    if (DROPPED_KEYWORDS.test(key) || (key === '$ref' && !String(value).startsWith('#/'))) return [];
    if (!NAME_MAP_KEYWORDS.test(key) || !isObject(value))
      return [[key, DATA_KEYWORDS.test(key) ? value : loosenSchema(value)]];
    return [[key, Object.fromEntries(Object.entries(value).map(([name, each]) => [name, loosenSchema(each)]))]];
  });
  return Object.fromEntries(entries);
}

/** Removes from an OpenAI-format request the schema keywords that llama.cpp may refuse. */
export function loosenToolSchemas(body: Record<string, unknown>): Record<string, unknown> {
  return { ...body, tools: loosenSchema(body.tools) };
}
