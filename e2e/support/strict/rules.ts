/** This error marks a request that a real provider would answer with status 400. */
export class BadRequestError extends Error {}

export function requireValid(condition, message) {
  if (!condition) throw new BadRequestError(message);
}

/** Creates a message in the common shape that all formats are parsed into. */
export const createTurn = (role, more = {}) => ({ role, text: '', calls: [], results: [], pictures: [], ...more });

/** Describes a picture as `type:content`. The tests' pictures are short texts. */
export const formatPicture = (type, base64) => `${type}:${Buffer.from(base64, 'base64').toString().slice(0, 40)}`;

export function parsePictureUrl(url) {
  const [, type, data] = /^data:(image\/\w+);base64,([\w+/=]+)$/.exec(url) ?? [];
  requireValid(data, 'Invalid URL: expected base64 data');
  return formatPicture(type, data);
}

export const splitInHalf = (text) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];

/**
 * Checks the rules that all formats share: each call has exactly one result straight after it, no message is empty, and
 * the last message is not the model's.
 */
export function checkConversation(turns) {
  requireValid(turns[0]?.role === 'user', 'The first message must be from the user');
  requireValid(turns.at(-1).role !== 'assistant', 'The conversation must end with a user message');
  const ids = turns.flatMap(({ calls }) => calls.map(({ id }) => id));
  requireValid(new Set(ids).size === ids.length, 'Call ids must be unique');
  let open = [];
  for (const { role, text, calls, results, pictures } of turns) {
    requireValid(text.trim() || calls.length + results.length + pictures.length > 0, `Empty ${role} message`);
    for (const { id, text: output } of results) {
      requireValid(open.includes(id), `Result without a call: ${id}`);
      requireValid(output.trim(), `Empty result: ${id}`);
      open = open.filter((other) => other !== id);
    }
    if (role === 'tool') continue;
    requireValid(open.length === 0, `Calls without a result: ${open}`);
    open = calls.map(({ id }) => id);
  }
  requireValid(open.length === 0, `Calls without a result: ${open}`);
}
