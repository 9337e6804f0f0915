import { MCP_LIMITS } from '../../../../protocol/mcp.ts';
import { isObject } from '../../../base/json.ts';
import { quoteUntrusted } from '../../../gate/verdict/wording.ts';

type Schema = Record<string, unknown>;

const TYPES = ['string', 'number', 'integer', 'boolean', 'array', 'object', 'null'];
/** Anthropic accepts only these argument names. */
const VALID_ARGUMENT_NAME = /^[\w.-]{1,64}$/;
/** Providers disagree on these keywords, so they are moved into the description. */
const DESCRIBED_KEYWORDS = [
  'default',
  'format',
  'pattern',
  'minimum',
  'maximum',
  'minLength',
  'maxLength',
  'minItems',
  'maxItems',
];
/** OpenAI accepts ten levels. */
const MAX_DEPTH = 8;
const MAX_PARTS = 3000;

/** A tool cannot be offered to the model. The message says why, as a clause. */
export class UnusableToolError extends Error {}

function asArray(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

function getProperties(schema: Schema): Schema {
  return isObject(schema.properties) ? schema.properties : {};
}

/** Truncates a text, and removes the invisible characters that could hide instructions from the user. */
export function sanitizeText(text: string, most: number): string {
  const cut = text.length > most ? `${text.slice(0, most)}…` : text;
  return cut.toWellFormed().replace(/(?![\t\n])[\p{Cc}\p{Cf}]/gu, '');
}

/** Rebuilds a schema from the few keywords that every provider accepts. */
class SchemaRewriter {
  readonly #root: Schema;
  #parts = 0;

  constructor(root: Schema) {
    this.#root = root;
  }

  /** The arguments must be one plain object, so alternatives are merged into an object with the properties of all. */
  rewriteRoot(): Schema {
    const [flat, path] = this.#flatten(this.#root, ['#']);
    if (flat.type !== undefined && ![flat.type].flat().includes('object'))
      throw new UnusableToolError('its arguments are not an object');
    const choices = [...asArray(flat.anyOf), ...asArray(flat.oneOf)].map((choice) => this.#flatten(choice, path)[0]);
    const properties = Object.assign({}, ...choices.map(getProperties), getProperties(flat));
    const odd = asArray(flat.required).find((key) => typeof key === 'string' && !VALID_ARGUMENT_NAME.test(key));
    if (odd !== undefined)
      throw new UnusableToolError(`providers refuse the name of its argument ${quoteUntrusted(String(odd))}`);
    return this.#rewriteAsType('object', { ...flat, properties }, path, 0);
  }

  /**
   * Merges `$ref` and `allOf` into a schema. `path` holds the references that led here, so that none is followed twice.
   */
  #flatten(value: unknown, path: readonly string[]): [Schema, readonly string[]] {
    if (++this.#parts > MAX_PARTS) throw new UnusableToolError('its schema is too large');
    if (!isObject(value)) return [{}, path];
    const { $ref, allOf, ...own } = value;
    const follows = typeof $ref === 'string' && !path.includes($ref);
    let reached = follows ? [...path, $ref] : path;
    const merged = [...(follows ? [this.#lookUp($ref)] : []), ...asArray(allOf)].map((part) => {
      const [flat, further] = this.#flatten(part, follows ? [...path, $ref] : path);
      reached = [...new Set([...reached, ...further])];
      return flat;
    });
    if (merged.length === 0) return [own, reached];
    const parts = [...merged, own];
    const properties = Object.assign({}, ...parts.map(getProperties));
    const required = parts.flatMap((part) => asArray(part.required));
    return [Object.assign({}, ...parts, Object.keys(properties).length > 0 && { properties, required }), reached];
  }

  /** Resolves a reference within the schema. Nothing is ever fetched. */
  #lookUp(reference: string): unknown {
    const [start, ...names] = reference.split('/').map((name) => name.replaceAll('~1', '/').replaceAll('~0', '~'));
    const step = (at: unknown, name: string): unknown =>
      typeof at === 'object' && at !== null && Object.hasOwn(at, name) ? (at as Schema)[name] : null;
    return start === '#' ? names.reduce(step, this.#root) : null;
  }

  #rewrite(value: unknown, from: readonly string[], depth: number): Schema {
    const [schema, path] = this.#flatten(value, from);
    const values = 'const' in schema ? [schema.const] : asArray(schema.enum);
    const isEnum = values.length > 0 && values.every((each) => typeof each === 'string' && each && each.isWellFormed());
    const words = [
      typeof schema.description === 'string' ? schema.description : '',
      values.length > 0 && !isEnum ? `(one of: ${JSON.stringify(values)})` : '',
      ...DESCRIBED_KEYWORDS.map((key) => (key in schema ? `(${key}: ${JSON.stringify(schema[key])})` : '')),
    ].filter(Boolean);
    const described = words.length > 0 ? { description: sanitizeText(words.join(' '), MCP_LIMITS.description) } : {};
    if (isEnum) return { type: 'string', enum: [...new Set(values)], ...described };
    if (depth > MAX_DEPTH) return described;

    const implied = 'properties' in schema ? 'object' : 'items' in schema ? 'array' : undefined;
    const types = TYPES.filter((type) => [schema.type ?? implied].flat().includes(type));
    const forms =
      types.length > 0
        ? types.map((type) => this.#rewriteAsType(type, schema, path, depth))
        : [...asArray(schema.anyOf), ...asArray(schema.oneOf)].map((choice) => this.#rewrite(choice, path, depth + 1));
    return { ...(forms.length > 1 ? { anyOf: forms } : forms[0]), ...described };
  }

  #rewriteAsType(type: string, schema: Schema, path: readonly string[], depth: number): Schema {
    if (type === 'array') return { type, items: this.#rewrite(schema.items, path, depth + 1) };
    if (type !== 'object') return { type };
    const properties = Object.fromEntries(
      Object.entries(getProperties(schema))
        .filter(([key]) => VALID_ARGUMENT_NAME.test(key))
        .map(([key, inner]) => [key, this.#rewrite(inner, path, depth + 1)]),
    );
    const required = Object.keys(properties).filter((key) => asArray(schema.required).includes(key));
    const others = isObject(schema.additionalProperties) && this.#rewrite(schema.additionalProperties, path, depth + 1);
    return {
      type,
      properties,
      ...(required.length > 0 && { required }),
      ...(others && { additionalProperties: others }),
    };
  }
}

/**
 * Rewrites a server's schema so that no provider refuses it. The server still validates arguments by its own schema.
 */
export function toPortableSchema(schema: unknown): Schema {
  const portable = new SchemaRewriter(isObject(schema) ? schema : {}).rewriteRoot();
  if (JSON.stringify(portable).length > MCP_LIMITS.schema) throw new UnusableToolError('its schema is too large');
  return portable;
}
