/**
 * llama.cpp compiles the tools' schemas into a grammar, and refuses the whole request over a pattern that it cannot
 * read or a length that is too great. We validate the arguments ourselves, so the model loses only hints.
 */
const DROPPED = /^(pattern|patternProperties|propertyNames|format|(min|max)(Length|Items))$/;
/** The keys under these keywords are names, not keywords, and a tool may well have an argument called "pattern". */
const BY_NAME = /^(properties|\$defs|definitions)$/;
const DATA = /^(const|enum|default|examples)$/;

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

function loosen(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(loosen);
  if (!isObject(schema)) return schema;
  const entries = Object.entries(schema).flatMap(([key, value]): [string, unknown][] => {
    if (DROPPED.test(key) || (key === '$ref' && !String(value).startsWith('#/'))) return [];
    if (!BY_NAME.test(key) || !isObject(value)) return [[key, DATA.test(key) ? value : loosen(value)]];
    return [[key, Object.fromEntries(Object.entries(value).map(([name, each]) => [name, loosen(each)]))]];
  });
  return Object.fromEntries(entries);
}

/** Removes from an OpenAI-format request the schema keywords that llama.cpp may refuse. */
export function withLooseTools(body: Record<string, unknown>): Record<string, unknown> {
  return { ...body, tools: loosen(body.tools) };
}
