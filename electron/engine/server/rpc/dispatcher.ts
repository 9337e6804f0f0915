import { createJSONRPCErrorResponse, JSONRPCServer } from 'json-rpc-2.0';
import { FAILURE_RPC_CODE, Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { type MethodName, methods } from '../../../protocol/methods.ts';
import type { StorageMonitor } from '../storage.ts';
import type { Connection, Dispatcher } from './connection.ts';

/** These use no stored data, and must work whatever has become of the database. */
const ALWAYS_SERVED: readonly MethodName[] = ['engine/status', 'engine/stop', 'engine/supervise'];

function toFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  console.error(error);
  return new Failure(
    'internal',
    `Guesthouse ran into a fault of its own: ${getErrorMessage(error)}. The details are in engine.log in its data folder.`,
  );
}

/** The one entrance for what clients send. Every call is checked against its method's schema before `handle` sees it. */
export function createDispatcher(
  storage: Pick<StorageMonitor, 'beforeRequest' | 'explainError'>,
  handle: (method: MethodName, params: unknown, connection: Connection) => unknown,
): Dispatcher {
  const server = new JSONRPCServer<Connection>({ errorListener: () => {} });
  server.mapErrorToJSONRPCErrorResponse = (id, error) => {
    const { code, message, oversize } = toFailure(error);
    return createJSONRPCErrorResponse(id, FAILURE_RPC_CODE, message, { code, oversize });
  };
  for (const name of Object.keys(methods) as MethodName[]) {
    server.addMethod(name, async (params: unknown, connection) => {
      const parsed = methods[name].params.safeParse(params ?? {});
      if (!parsed.success) {
        const problems = parsed.error.issues.map((issue) => `${issue.path.join('.') || name}: ${issue.message}`);
        throw new Failure('usage', problems.join('; '));
      }
      try {
        if (!ALWAYS_SERVED.includes(name)) storage.beforeRequest();
        return (await handle(name, parsed.data, connection)) ?? {};
      } catch (error) {
        throw storage.explainError(error);
      }
    });
  }
  return (message, connection) => server.receiveJSON(message, connection);
}
