import { ProtocolError, SdkError, SdkErrorCode, SdkHttpError, SseError } from '@modelcontextprotocol/client';
import { getErrorMessage } from '../../../../protocol/failure.ts';
import { describeConnectionError } from '../../../base/connection-errors.ts';
import { describeRootCause } from '../../llm/providers/errors.ts';
import { STREAM_ENDED_MESSAGE } from './http-transport.ts';
import { SignInError } from './sign-in/errors.ts';

export function getHttpStatus(error: unknown): number | null {
  if (error instanceof SdkHttpError) return error.status;
  return error instanceof SseError ? (error.code ?? null) : null;
}

/**
 * Whether the server answered with an error or rejected the request. After any other failure, the outcome is unknown.
 */
export function isRefusal(error: unknown): boolean {
  if (error instanceof SignInError) return true;
  const status = getHttpStatus(error) ?? 0;
  return (error instanceof ProtocolError && error.message !== STREAM_ENDED_MESSAGE) || (status >= 300 && status < 500);
}

/** Says in sentences why a server failed. The text may quote the server, at any length. */
export function describeMcpError(error: unknown, seconds: number): string {
  const said = getErrorMessage(error);
  const status = getHttpStatus(error);
  if (error instanceof SignInError) return said;
  if (status === 401)
    return 'It refused access (HTTP 401). Add it again with a valid token in a header, such as "Authorization: Bearer TOKEN". If it uses accounts, leave that header out and sign in.';
  if (status === 403) return 'It refused access (HTTP 403). The token or the account may lack a permission.';
  if (status !== null && status >= 300 && status < 400)
    return `It redirects elsewhere (HTTP ${status}), which is not followed. Add it with its final address.`;
  if (status !== null) return `It answered HTTP ${status}. ${said.replace('Error POSTing to endpoint: ', '')}`.trim();
  if (error instanceof ProtocolError)
    return said === STREAM_ENDED_MESSAGE ? said : `It answered with an error: ${said}`;
  if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout)
    return `It did not answer within ${seconds} seconds.`;
  if (error instanceof SdkError && error.code === SdkErrorCode.ConnectionClosed) return STREAM_ENDED_MESSAGE;
  if (/certificate/i.test(describeRootCause(error)))
    return `Its certificate is not trusted (${describeRootCause(error)}). Add its authority to this computer's certificates or name it in NODE_EXTRA_CA_CERTS, and restart Guesthouse.`;
  if (error instanceof TypeError && error.cause) return `The connection to it failed (${describeRootCause(error)}).`;
  return `It could not be used: ${describeConnectionError(error)}`;
}
