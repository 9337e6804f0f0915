import { createJSONRPCErrorResponse, JSONRPCServer } from 'json-rpc-2.0';
import type { Notification, NotificationName } from '../../../protocol/events.ts';
import { FAILURE_RPC_CODE, Failure, messageOf } from '../../../protocol/failure.ts';
import { type MethodName, methods } from '../../../protocol/methods.ts';
import { isDamage } from '../../store/database-file.ts';
import { diskFull, isDiskFull } from '../../store/disk-space.ts';
import { databaseDamaged } from '../../store/refusals.ts';
import type { Caller } from '../../tasks/registry/registry.ts';
import type { Engine } from '../engine.ts';
import { handlers } from '../handlers/all.ts';
import { ProcessRelays } from './process-relays.ts';

/** A client that has fallen this many bytes behind is dropped. It takes a new snapshot when it reconnects. */
const MOST_UNSENT = 256 * 1024 * 1024;
/** These use no data, and must work whatever has become of it. */
const ALWAYS_SERVED: readonly MethodName[] = ['engine/status', 'engine/stop'];

export interface Transport {
  send(message: string): void;
  unsent(): number;
  close(): void;
}

function toFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  console.error(error);
  return new Failure(
    'internal',
    `Guesthouse ran into a fault of its own: ${messageOf(error)}. The details are in engine.log in its data folder.`,
  );
}

/** Gives a plain failure for trouble with the data folder, and any other error as it is. */
function explainStorage(error: unknown, { storage, settings }: Engine): unknown {
  if (isDiskFull(error)) {
    storage.afterFullDisk();
    return error instanceof Failure ? error : diskFull('this was not done');
  }
  if (!isDamage(error)) return error;
  console.error(error);
  return databaseDamaged(settings.home);
}

/** The one entrance for what clients send: every call is checked against its schema before it is handled. */
const server = new JSONRPCServer<Connection>({ errorListener: () => {} });
server.mapErrorToJSONRPCErrorResponse = (id, error) => {
  const { code, message } = toFailure(error);
  return createJSONRPCErrorResponse(id, FAILURE_RPC_CODE, message, { code });
};
for (const name of Object.keys(methods) as MethodName[]) {
  server.addMethod(name, async (params: unknown, connection) => {
    const parsed = methods[name].params.safeParse(params ?? {});
    if (!parsed.success) {
      throw new Failure(
        'usage',
        parsed.error.issues.map((issue) => `${issue.path.join('.') || name}: ${issue.message}`).join('; '),
      );
    }
    const { engine } = connection;
    try {
      if (!ALWAYS_SERVED.includes(name)) engine.storage.beforeRequest();
      return (await handlers[name](parsed.data as never, engine, connection)) ?? {};
    } catch (error) {
      throw explainStorage(error, engine);
    }
  });
}

/** One client, on either kind of transport. */
export class Connection {
  static readonly all = new Set<Connection>();
  readonly engine: Engine;
  readonly processes = new ProcessRelays(this);
  caller: Caller;
  readonly #transport: Transport;
  readonly #closing = new AbortController();
  #subscribed = false;

  constructor(engine: Engine, transport: Transport, caller: Caller) {
    this.engine = engine;
    this.#transport = transport;
    this.caller = caller;
    Connection.all.add(this);
  }

  /** Aborts when the client has gone. */
  get signal(): AbortSignal {
    return this.#closing.signal;
  }

  onClose(cleanUp: () => void): void {
    if (this.signal.aborted) cleanUp();
    else this.signal.addEventListener('abort', cleanUp, { once: true });
  }

  receive(text: string): void {
    Promise.resolve()
      .then(() => server.receiveJSON(text, this))
      .then((response) => response && this.#send(response))
      .catch(() => this.#transport.close());
  }

  subscribe(): void {
    if (this.#subscribed) return;
    this.#subscribed = true;
    this.onClose(this.engine.db.listen((event) => this.notify('event', { seq: this.engine.seq, event })));
  }

  notify<N extends NotificationName>(method: N, params: Notification<N>): void {
    this.#send({ jsonrpc: '2.0', method, params });
  }

  /** Called by the transport. */
  closed(): void {
    Connection.all.delete(this);
    this.#closing.abort(new Failure('stopped', 'The client has gone.'));
    this.processes.closeAll();
  }

  #send(message: object): void {
    if (this.signal.aborted) return;
    if (this.#transport.unsent() > MOST_UNSENT) this.#transport.close();
    else this.#transport.send(JSON.stringify(message));
  }
}
