import { OAuthError, RegistrationRejectedError } from '@modelcontextprotocol/client';
import { getErrorMessage } from '../../../../../protocol/failure.ts';
import { quoteUntrusted } from '../../../../gate/verdict/wording.ts';
import { describeRootCause } from '../../../llm/providers/errors.ts';
import { sanitizeText } from '../schema.ts';

const MAX_REASON_LENGTH = 300;

const NEEDS = {
  needed: 'It needs a sign-in.',
  lapsed: 'Its sign-in has lapsed.',
  scope: 'Its sign-in lacks a permission that it asks for.',
} as const;

type SignInNeed = keyof typeof NEEDS;

/** The server did not take a request, for want of a token. So the request had no effect. */
export class SignInError extends Error {}

/** Says why a server needs a sign-in, and what the next step is. Both the user and the model read this. */
export function describeSignInNeed(server: string, need: SignInNeed): string {
  return `${NEEDS[need]} Sign in under Settings → MCP servers, or with "guesthouse mcp login ${server}".`;
}

/** Whether a server's stored problem is one that signing in would solve. */
export function isSignInNeed(problem: string | null): problem is string {
  return Object.values(NEEDS).some((need) => problem?.startsWith(need));
}

/** Says why a request to a sign-in service failed. It never quotes a raw answer, which might hold a token. */
export function describeOAuthError(error: unknown, redact: (text: string) => string): string {
  const clip = (text: string): string => sanitizeText(redact(text), MAX_REASON_LENGTH).replace(/\s+/g, ' ');
  if (error instanceof RegistrationRejectedError)
    return `Its sign-in service refused to register Guesthouse (HTTP ${error.status}).`;
  if (error instanceof OAuthError) return `Its sign-in service answered ${quoteUntrusted(redact(error.code))}.`;
  if (error instanceof SyntaxError || (error instanceof Error && error.name === 'ZodError'))
    return 'Its sign-in service sent an answer that is not valid.';
  if (error instanceof Error && error.name === 'TimeoutError') return 'Its sign-in service did not answer in time.';
  if (error instanceof TypeError && error.cause) return `The connection failed (${clip(describeRootCause(error))}).`;
  return clip(getErrorMessage(error)).replace(/\.?$/, '.');
}
