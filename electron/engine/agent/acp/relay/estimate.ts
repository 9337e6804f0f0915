import { PICTURE_TOKENS } from '../../llm/tokens.ts';

/**
 * Each match is about one token. Digits, random letters and other scripts count for more than prose, so that the
 * estimate errs on the high side: it is what keeps a request within a server's silent limit.
 */
const TOKEN = /[A-Z]?[a-z]{1,6}|[A-Z]{1,2}|[!-/:-@[-`{-~]{1,2}|\s{2,8}|[^ ]/g;
/** These fields hold signed or encrypted reasoning, whose length says nothing about its tokens. */
const SEALED_FIELD = /signature$|^encrypted_|^reasoning_details$/i;
const MEDIA_TYPE_FIELDS = ['media_type', 'mimeType', 'mime_type', 'format'];

export function estimateTextTokens(text: string): number {
  let count = 0;
  while (TOKEN.test(text)) count++;
  return count;
}

function isInlineFile(holder: object, name: string, value: unknown): boolean {
  if (typeof value !== 'string') return false;
  if (name === 'data')
    return MEDIA_TYPE_FIELDS.some((field) => field in holder) && !Object.values(holder).includes('text/plain');
  return name === 'file_data' || (name.endsWith('url') && value.startsWith('data:'));
}

/** Estimates the tokens in a request, or in a part of a reply, in any format. */
export function estimateJsonTokens(value: unknown): number {
  if (typeof value === 'string') return estimateTextTokens(value);
  if (typeof value !== 'object' || value === null) return 1;
  let count = 0;
  for (const [name, inner] of Object.entries(value)) {
    if (isInlineFile(value, name, inner)) count += PICTURE_TOKENS;
    else if (!SEALED_FIELD.test(name)) count += 2 + estimateJsonTokens(inner);
  }
  return count;
}
