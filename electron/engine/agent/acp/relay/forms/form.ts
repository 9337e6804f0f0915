import { isObject } from '../../../../base/json.ts';

// A request is copied field by field, and only what a form names reaches the provider. A field that no form knows is
// left out, so that a newer agent still works. An unknown kind of tool or content is refused, since leaving it out
// would change what the model sees without anybody knowing.

/** Returns the part of a value that may be sent, or throws a `FormError`. `path` says where the value was. */
export type Form = (value: unknown, path: string) => unknown;

/** A request holds something that is not known to be safe. The message names it, and is fit to show to the user. */
export class FormError extends Error {}

const DATA_URL_HEAD = /^data:[\w.+/-]{1,100}(;[\w=-]{1,40}){0,3};base64,/;
const NOT_BASE64 = /[^\w+/=\r\n-]/;

/** A name from the sandbox is quoted only if it is one plain word. */
function quoteName(name: unknown): string {
  return typeof name === 'string' && /^[\w:-]{1,50}$/.test(name) ? name : 'unknown';
}

function join(path: string, name: string): string {
  return path ? `${path}.${name}` : name;
}

function requireObject(value: unknown, path: string): Record<string, unknown> {
  if (!isObject(value)) throw new FormError(`${path || 'a body'} that is not an object`);
  return value;
}

/** Passes a value on as it is. This is only for settings and data that the provider does not act on. */
export const keep: Form = (value) => value;

/** Refuses a field, unless its value turns the feature off. */
export const refuse: Form = (value, path) => {
  if (value === false || (Array.isArray(value) && value.length === 0)) return undefined;
  throw new FormError(path);
};

/** Gives one form to several names, which are separated by spaces. */
export function each(names: string, form: Form): Record<string, Form> {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, form]));
}

/** An object with these fields. Any other is left out or, with `isClosed`, refused. */
export function fields(forms: Record<string, Form>, { isClosed = false } = {}): Form {
  const known = new Map(Object.entries(forms));
  return (value, path) => {
    const entries = Object.entries(requireObject(value, path)).flatMap(([name, inner]) => {
      const form = known.get(name);
      if (!form && isClosed) throw new FormError(join(path, quoteName(name)));
      const copy = form && (inner === null ? null : form(inner, join(path, name)));
      return copy === undefined || (copy === null && form === refuse) ? [] : [[name, copy]];
    });
    return Object.fromEntries(entries);
  };
}

export function list(form: Form): Form {
  return (value, path) => {
    if (!Array.isArray(value)) throw new FormError(`${path} that is not a list`);
    return value.map((item) => form(item, path));
  };
}

export function textOr(form: Form): Form {
  return (value, path) => (typeof value === 'string' ? value : form(value, path));
}

/** An object whose `type` chooses its form. `usual` is the type of one that names none. */
export function byType(forms: Record<string, Form>, usual?: string): Form {
  const known = new Map<unknown, Form>(Object.entries(forms));
  return (value, path) => {
    const { type, ...rest } = requireObject(value, path);
    const form = known.get(type ?? usual);
    if (!form) throw new FormError(`${path} of the type ${quoteName(type)}`);
    return { ...(type ? { type } : {}), ...requireObject(form(rest, path), path) };
  };
}

export function matching(pattern: RegExp): Form {
  return (value, path) => {
    if (typeof value === 'string' && pattern.test(value)) return value;
    throw new FormError(`${path} with the value ${quoteName(value)}`);
  };
}

export const mediaType = matching(/^[\w.+-]+\/[\w.+/;= -]+$/);

/** A file's bytes, in base64 or as a data URL. Some servers would fetch any other address that stood here. */
export const inlineBytes: Form = (value, path) => {
  if (typeof value === 'string' && !NOT_BASE64.test(value.replace(DATA_URL_HEAD, ''))) return value;
  throw new FormError(`${path} that is not inline data`);
};

/** A data URL. Bare base64 is refused, since a server could take it for a path on its own disk. */
export const dataUrl: Form = (value, path) => {
  if (typeof value === 'string' && DATA_URL_HEAD.test(value)) return inlineBytes(value, path);
  throw new FormError(`${path} that is not inline data`);
};

/** A JSON schema, or settings that hold one. A server that compiles it to a grammar might fetch a remote reference. */
export const schema: Form = (value, path) => {
  if (typeof value !== 'object' || value === null) return value;
  for (const [name, inner] of Object.entries(value)) {
    if (name === '$ref' && typeof inner === 'string' && /^[^#]*:|^\s*\//.test(inner))
      throw new FormError(`${path} with a remote $ref`);
    schema(inner, path);
  }
  return value;
};

/** A cache mark without its lifetime. A longer one costs more than the price that is counted. */
export const cacheMark = fields({ type: keep });
