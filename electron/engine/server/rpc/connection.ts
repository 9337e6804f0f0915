import type { Notification, NotificationName } from '../../../protocol/events.ts';
import { Failure } from '../../../protocol/failure.ts';
import type { Caller } from '../../tasks/services.ts';
import { ProcessRelays } from './process-relays.ts';
import { TerminalViews } from './terminal-views.ts';

/** A client that has fallen this many bytes behind is dropped. It takes a new snapshot when it reconnects. */
const MAX_UNSENT_BYTES = 256 * 1024 * 1024;

export interface Transport {
  send(message: string): void;
  unsentBytes(): number;
  close(): void;
}

/** Handles one JSON-RPC message, and returns the response if there is one. */
export type Dispatcher = (message: string, connection: Connection) => PromiseLike<object | null>;

/** The clients that are connected now. A transport adds each new one. */
export class Connections {
  readonly #dispatch: Dispatcher;
  readonly #open = new Set<Connection>();

  constructor(dispatch: Dispatcher) {
    this.#dispatch = dispatch;
  }

  get size(): number {
    return this.#open.size;
  }

  add(transport: Transport, caller: Caller): Connection {
    const connection = new Connection(transport, this.#dispatch, caller);
    this.#open.add(connection);
    connection.onClose(() => this.#open.delete(connection));
    return connection;
  }

  allClosed(): Promise<unknown> {
    return Promise.all(
      [...this.#open].map((connection) => new Promise<void>((resolve) => connection.onClose(resolve))),
    );
  }
}

/** One client, on any transport. */
export class Connection {
  readonly processes = new ProcessRelays(this);
  readonly terminalViews = new TerminalViews(this);
  caller: Caller;
  /** Whether it is sent the engine's events. */
  isSubscribed = false;
  readonly #transport: Transport;
  readonly #dispatch: Dispatcher;
  readonly #closing = new AbortController();

  constructor(transport: Transport, dispatch: Dispatcher, caller: Caller) {
    this.#transport = transport;
    this.#dispatch = dispatch;
    this.caller = caller;
  }

  /** Aborts when the client has gone. */
  get signal(): AbortSignal {
    return this.#closing.signal;
  }

  onClose(cleanUp: () => void): void {
    if (this.signal.aborted) cleanUp();
    else this.signal.addEventListener('abort', cleanUp, { once: true });
  }

  receive(message: string): void {
    Promise.resolve()
      .then(() => this.#dispatch(message, this))
      .then((response) => response && this.#send(response))
      .catch(() => this.#transport.close());
  }

  notify<N extends NotificationName>(method: N, params: Notification<N>): void {
    this.#send({ jsonrpc: '2.0', method, params });
  }

  /** The transport calls this when the client has gone. */
  handleClosed(): void {
    this.#closing.abort(new Failure('stopped', 'The client has gone.'));
    this.terminalViews.detachAll();
    this.processes.stopAll();
  }

  #send(message: object): void {
    if (this.signal.aborted) return;
    if (this.#transport.unsentBytes() > MAX_UNSENT_BYTES) this.#transport.close();
    else this.#transport.send(JSON.stringify(message));
  }
}
