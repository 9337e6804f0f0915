import { asSchema, type ToolSet } from 'ai';

const BYTES_PER_TOKEN = 4;
/** Providers scale a picture down to about this many tokens. */
export const PICTURE_TOKENS = 1500;

/** Estimates the tokens in a text, a message or a schema without a tokenizer. The server's counts later correct it. */
export function estimateTokens(value: unknown): number {
  let pictures = 0;
  const text = JSON.stringify(value, (key, inner) => {
    if (inner?.type !== 'file' || !(inner.data?.data instanceof Uint8Array))
      return key === 'providerOptions' ? undefined : inner;
    pictures++;
    return undefined;
  });
  return Math.ceil(Buffer.byteLength(text ?? '') / BYTES_PER_TOKEN) + pictures * PICTURE_TOKENS;
}

/** Returns the tools as plain data, in about the form in which a provider gets them. */
export function describeTools(tools: ToolSet): Promise<object[]> {
  const declared = Object.entries(tools).map(async ([name, { description, inputSchema }]) => ({
    type: 'function',
    function: { name, description, parameters: await asSchema(inputSchema).jsonSchema },
  }));
  return Promise.all(declared);
}

/** Cuts out the middle of a text, so that about `tokens` tokens remain. */
export function clipToTokens(text: string, tokens: number): string {
  const bytes = Buffer.byteLength(text);
  if (bytes <= tokens * BYTES_PER_TOKEN) return text.toWellFormed();
  const half = Math.max(1, Math.floor((text.length * tokens * BYTES_PER_TOKEN) / bytes / 2));
  const gap = `\n[... ${text.length - 2 * half} characters left out, to fit your context ...]\n`;
  return (text.length - 2 * half > gap.length ? text.slice(0, half) + gap + text.slice(-half) : text).toWellFormed();
}

/**
 * Returns the largest cap on each size that keeps the sum within `total`. Small items leave their share to the others.
 */
export function computeFairCap(sizes: readonly number[], total: number): number {
  let left = total;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = left / (sizes.length - index);
    if (size > share) return share;
    left -= size;
  }
  return total;
}
