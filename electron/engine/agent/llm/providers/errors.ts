import { APICallError, RetryError, StreamProviderError, TypeValidationError } from 'ai';
import * as z from 'zod';
import { Failure, type FailureCode, getErrorMessage } from '../../../../protocol/failure.ts';
import { formatWaitTime } from '../../../../protocol/usage.ts';
import { describeConnectionError } from '../../../base/connection-errors.ts';
import { parseJson } from '../../../base/json.ts';
import { ErrorMessage, NotAModelServerError, STALL_MS } from './http.ts';
import type { Endpoint } from './provider.ts';
import { ResponseLimitError } from './response-limits.ts';

/** What may make a failed request succeed. */
export type Remedy =
  | 'wait' // The provider is busy.
  | 'reconnect' // No complete answer came.
  | 'fewer-tokens' // The context window is full.
  | 'fewer-bytes' // The request's body is too large.
  | 'drop-reasoning' // The server refuses earlier reasoning or its signature.
  | 'drop-binding' // A gateway does not know Anthropic's block binding.
  | 'alternate-roles' // The server requires the user and the model to alternate.
  | 'drop-options' // The server refuses an optional field.
  | 'drop-pictures'
  | 'unknown'; // The request was refused for no reason that we recognise.

/** A failed request to a provider. The message is what the user sees if no retry helps. */
export class ProviderError extends Failure {
  remedy: Remedy | null = null;
  /** Whether the same request may succeed later, if the remedy does not apply. */
  isTransient = false;
  /** The cause in a few words, which is shown during retries. */
  shortMessage = '';
  /** The delay that the provider asks for. */
  waitMs: number | null = null;
  /** The context size, if the provider's error names it. */
  context: number | null = null;
  /** The server was silent for the whole stall timeout, before its reply began or in the middle of it. */
  silence: 'before' | 'midway' | null = null;
  /** The request was given up because the user chose another model. */
  isReplaced = false;
}

const TOO_LONG =
  /(prompt|input|request) (is )?too (long|large)|context[ _](length|window|size|limit)|maximum prompt length|input token count|reduce the length|too many (input )?tokens|token limit|\bn_ctx\b/i;
const CONTEXT_SIZE_PATTERNS = [
  /> ?(\d+) maximum/,
  /(?:context|prompt) (?:length|size|window) (?:is |of (?:only )?|\()(\d+)/i,
  /tokens allowed \(?(\d+)/,
  /Limit (\d+), Requested/,
  /\bn_ctx(?:"?: ?| \()(\d+)/,
];
const NO_CREDIT = /insufficient[ _](quota|balance|credits)|credit balance|credits are depleted|spend(ing)? cap/i;
/** A 429 that no short wait cures: the account has no quota for this model at all, or has used up the day's. */
const NO_QUOTA = /\blimit: 0(?![\d.])|"quotaId": ?"\w*PerDay|free-models-per-day/;
const NO_WORKSPACE = /anthropic-workspace-id/i;
const UNKNOWN_WORKSPACE = /\bworkspace\b.{0,80}\bnot found/i;
const BAD_KEY = /API[ _]key[ _](not valid|invalid|expired)/i;
const NO_TOOLS =
  /not support (tools|tool use|function)|support tool use|tools param requires|enable-auto-tool-choice|function calling is not enabled/i;

/** Remedies by the wording of a refusal. Local servers send these refusals with any status, even 500. */
const REFUSALS: readonly [RegExp, Remedy][] = [
  [/roles must alternate|unexpected role/i, 'alternate-roles'],
  [/\bimage|\bvision\b|multi-?modal|mmproj/i, 'drop-pictures'],
  [/block_binding: |thinking-binding-controls.{0,40}anthropic-beta|invalid beta flag/i, 'drop-binding'],
  [/signature|thinking.{0,12}block|encrypted[ _]content|reasoning_content|type 'reasoning'/i, 'drop-reasoning'],
  [/stream_options|include_usage|reasoning.summar|prompt_cache_key|cache_control|thinking/i, 'drop-options'],
];

/** Describes an error's innermost cause, which for a failed request is what happened to the connection. */
export function describeRootCause(error: unknown): string {
  return describeConnectionError(listCauses(error).at(-1));
}

function listCauses(error: unknown): unknown[] {
  return error instanceof Error && error.cause ? [error, ...listCauses(error.cause)] : [error];
}

/** Reads the delay from Retry-After (seconds or a date), Retry-After-Ms, or Google's field in the body. */
export function parseRetryAfter(headers: Record<string, string>, body: string, now: number): number | null {
  const after = headers['retry-after'] || undefined;
  const asked = [
    Number(headers['retry-after-ms'] || undefined),
    Number(after) * 1000,
    after?.includes('GMT') ? Math.max(0, Date.parse(after) - now) : Number.NaN,
    Number(/"retryDelay": ?"([\d.]+)s"/.exec(body)?.[1]) * 1000,
  ];
  return asked.find((milliseconds) => milliseconds >= 0) ?? null;
}

function createProviderError(code: FailureCode, message: string, more: Partial<ProviderError> = {}): ProviderError {
  return Object.assign(new ProviderError(code, message), more);
}

/** The stream ended or broke before the reply was complete. */
export function createBrokenStreamError(url: string, how: string): ProviderError {
  return createProviderError(
    'model_failed',
    `The answer from ${url} broke off (${how}). Retry, or choose another model.`,
    {
      remedy: 'reconnect',
      isTransient: true,
      shortMessage: `The model's answer broke off (${how})`,
    },
  );
}

/** A local server has had far longer than the usual stall timeout, and is not given as long again. */
export function createSilenceError(url: string, stallMs: number, hasBegun: boolean): ProviderError {
  const time = formatWaitTime(stallMs);
  return createProviderError(
    'model_failed',
    `The model at ${url} sent nothing for ${time}. Retry, or choose another model.`,
    stallMs > STALL_MS
      ? {}
      : {
          remedy: 'reconnect',
          isTransient: true,
          shortMessage: `The model sent nothing for ${time}`,
          silence: hasBegun ? 'midway' : 'before',
        },
  );
}

export function createFrozenServerError(url: string): ProviderError {
  return createProviderError(
    'model_failed',
    `The model server at ${url} has answered nothing for ${formatWaitTime(STALL_MS)}, not even a check that it runs. Restart it and retry, or choose another model.`,
  );
}

export function createReplacedError(): ProviderError {
  const shortMessage = 'Another model was chosen';
  return createProviderError('model_failed', `${shortMessage}.`, {
    remedy: 'reconnect',
    shortMessage,
    isReplaced: true,
  });
}

/** The request, or the request with its reply, does not fit the model's context. */
export function createOverflowError(
  name: string | null,
  detail: string,
  more: Partial<ProviderError> = {},
): ProviderError {
  return createProviderError(
    'context_too_small',
    `The request does not fit the context of ${name}, even when shortened (${detail}). Choose a model with a larger one.`,
    { remedy: 'fewer-tokens', shortMessage: detail, ...more },
  );
}

/** The reply passed a limit. This is not a `ProviderError`, since it is never retried. */
export function createReplyTooLargeError(url: string, why: string): Failure {
  return new Failure(
    'reply_too_large',
    `The reply from ${url} was cut off, because ${why}. It was not kept, and none of its calls ran. Retry, or choose another model.`,
  );
}

function createUnreachableError(url: string, cause: string): ProviderError {
  if (/certificate/i.test(cause)) {
    return createProviderError(
      'model_unreachable',
      `The certificate of ${url} is not trusted (${cause}). If your network re-signs connections, add its authority to this computer's certificates or name it in NODE_EXTRA_CA_CERTS, and restart Guesthouse.`,
    );
  }
  return createProviderError(
    'model_unreachable',
    `The model server at ${url} could not be reached (${cause}). Check that it runs and that the address is right.`,
    { remedy: 'reconnect', isTransient: true, shortMessage: `The model server could not be reached (${cause})` },
  );
}

/** OpenRouter's own message says only that a provider failed. That provider's error is in `metadata.raw`. */
const UpstreamError = z.object({ metadata: z.object({ raw: z.unknown().refine(Boolean) }) });

function findUpstreamMessage(data: unknown): string | null {
  const error = z.object({ error: UpstreamError }).safeParse(data).data?.error ?? UpstreamError.safeParse(data).data;
  if (!error) return null;
  const { raw } = error.metadata;
  const text = typeof raw === 'string' ? raw : JSON.stringify(raw);
  return parseJson(text, ErrorMessage) ?? text;
}

/** Finds the provider's own error inside what an SDK has made of it. */
function unwrapError(raw: unknown): unknown {
  const error = RetryError.isInstance(raw) ? raw.lastError : raw;
  // The SDK cannot parse an error in mid-stream that is plain text, as LM Studio's are.
  const message = TypeValidationError.isInstance(error) && ErrorMessage.safeParse(error.value).data;
  if (message) return new StreamProviderError({ message });
  const isKnown = (cause: unknown): boolean =>
    cause instanceof Failure || APICallError.isInstance(cause) || StreamProviderError.isInstance(cause);
  return listCauses(error).find(isKnown) ?? error;
}

/**
 * Turns the error of a failed request into a message for the user and a remedy. `name` is the model's, or null for a
 * listing.
 */
export function classifyProviderError(
  raw: unknown,
  { url, key, keyVariable, workspace }: Endpoint,
  name: string | null,
): Failure {
  const error = unwrapError(raw);
  if (error instanceof Failure) return error;
  const sanitize = (text: string): string =>
    (key ? text.replaceAll(key, '[the key]') : text).slice(0, 600).replace(/\s+/g, ' ').trim().toWellFormed();
  const causes = listCauses(error);
  const root = sanitize(describeRootCause(error));
  const isOverrun = causes.some((cause) => cause instanceof ResponseLimitError);
  if (isOverrun && name !== null) return createReplyTooLargeError(url, root);
  if (isOverrun || causes.some((cause) => cause instanceof NotAModelServerError))
    return createProviderError(
      'model_unreachable',
      `${url} cannot be used as a model server: ${root}. Check the address.`,
    );
  const call = APICallError.isInstance(error) ? error : null;
  const inStream = StreamProviderError.isInstance(error) ? error : null;
  if (call && call.statusCode === undefined) return createUnreachableError(url, root);
  if (!inStream && (call?.statusCode ?? 200) < 300) return createBrokenStreamError(url, root);

  const status = call?.statusCode ?? inStream?.statusCode ?? 500;
  const body = (call ? (call.responseBody ?? '') : (JSON.stringify(inStream?.data) ?? '')).slice(0, 16_000);
  // The SDK parses only errors in the provider's own format. For any other, its message is just the status line.
  const isRead = getErrorMessage(error) !== '' && (!call || call.data !== undefined);
  const ownMessage =
    isRead || /^\s*(<|$)/.test(body) ? getErrorMessage(error) : (parseJson(body, ErrorMessage) ?? body);
  const said = sanitize(findUpstreamMessage((call ?? inStream)?.data) ?? ownMessage);
  const detail = said ? `${status}: ${said}` : String(status);
  const words = `${said} ${inStream?.code ?? ''} ${/"code": ?"\w+"/.exec(body) ?? ''}`;
  const server = `The model server at ${url}`;

  if (status < 429 && (NO_WORKSPACE.test(words) || (workspace && UNKNOWN_WORKSPACE.test(words)))) {
    return createProviderError(
      'model_key_rejected',
      `${server} needs the id of a workspace that this key may use (${detail}). The Claude Console lists the ids under Settings, Workspaces. Enter one in the model settings, pass --workspace to "guesthouse models use", or set ANTHROPIC_WORKSPACE_ID.`,
    );
  }
  if (status === 401 || BAD_KEY.test(words) || (status === 403 && !key)) {
    const where = `the model settings${keyVariable ? ` or in ${keyVariable}` : ''}`;
    const what = key ? 'rejected the key' : 'needs a key';
    return createProviderError('model_key_rejected', `${server} ${what} (${detail}). Enter the right key in ${where}.`);
  }
  if (status === 402 || NO_CREDIT.test(words))
    return createProviderError(
      'model_no_credit',
      `The account has no credit left (${detail}). Add some, or choose another model.`,
    );
  if (status === 429 && NO_QUOTA.test(`${said} ${body}`))
    return createProviderError(
      'model_no_credit',
      `The account has no quota for this model, or none left today (${detail}). Raise it with the provider, try again tomorrow, or choose another model.`,
    );
  if (status === 403) {
    return createProviderError(
      'model_key_rejected',
      `${server} does not allow this with your key (${detail}). Check what the key may do, and where it may be used.`,
    );
  }
  if (NO_TOOLS.test(words)) {
    return createProviderError(
      'model_failed',
      `${name} cannot call tools on this server, and the agent needs that (${detail}). Choose another model, or turn tool calls on in the server.`,
    );
  }
  // Waiting does not help a request that exceeds a per-minute limit on its own, so such a request is shortened.
  if (status === 429 ? /request too large/i.test(words) : status === 413 || TOO_LONG.test(words)) {
    const named = CONTEXT_SIZE_PATTERNS.map((pattern) => Number(pattern.exec(`${said} ${body}`)?.[1])).find(
      (size) => size > 0,
    );
    const remedy = /token|context/i.test(words) || status !== 413 ? 'fewer-tokens' : 'fewer-bytes';
    return createOverflowError(name, detail, { remedy, context: named ?? null });
  }
  const refusal = status === 429 || status > 500 ? null : REFUSALS.find(([pattern]) => pattern.test(words))?.[1];
  if (status === 404 && refusal !== 'drop-pictures') {
    return createProviderError(
      'model_not_found',
      name
        ? `${server} does not know ${name} (${detail}). Check the model's name, and the address, which mostly ends in /v1.`
        : `${server} has no list of models (${detail}). Check the address, which mostly ends in /v1, or type a model's name.`,
    );
  }
  if (!refusal && (status === 408 || status === 409 || status === 429 || status >= 500)) {
    const shortMessage = `${status === 429 ? "The provider's rate limit was reached" : 'The model did not answer'} (${detail})`;
    const waitMs = parseRetryAfter(call?.responseHeaders ?? {}, body, Date.now());
    return createProviderError('model_failed', `${shortMessage}. Wait a little, or choose another model.`, {
      remedy: 'wait',
      isTransient: true,
      shortMessage,
      waitMs,
    });
  }
  return createProviderError(
    'model_failed',
    `${server} refused the request (${detail}). Retry, or choose another model.`,
    {
      remedy: refusal ?? 'unknown',
      isTransient: status >= 500,
      shortMessage: detail,
    },
  );
}
