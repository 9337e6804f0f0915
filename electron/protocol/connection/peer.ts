import { JSONRPCClient, JSONRPCErrorException } from 'json-rpc-2.0';
import type { Notification, NotificationName } from '../events.ts';
import { Failure } from '../failure.ts';
import type { MethodName, Params, Result } from '../methods.ts';

/** A Peer is a client's typed end of the JSON-RPC protocol. It works over any transport that carries whole messages. */
export class Peer {
  readonly #rpc: JSONRPCClient;
  readonly #listeners = new Map<string, Set<(params: never) => void>>();
  #closed = false;

  constructor(send: (message: string) => void) {
    this.#rpc = new JSONRPCClient((request) => send(JSON.stringify(request)));
  }

  async call<M extends MethodName>(method: M, params: Params<M>): Promise<Result<M>> {
    try {
      if (this.#closed) throw new Error('closed');
      return await this.#rpc.request(method, params);
    } catch (error) {
      if (error instanceof JSONRPCErrorException && error.code !== 0) {
        throw new Failure(error.data?.code ?? 'internal', error.message, error.data?.oversize);
      }
      throw new Failure('engine_unreachable', 'The connection to the Guesthouse engine was lost. Try again.');
    }
  }

  /** Returns a function that unsubscribes. */
  on<N extends NotificationName>(name: N, listener: (params: Notification<N>) => void): () => void {
    const listeners = this.#listeners.get(name) ?? new Set();
    this.#listeners.set(name, listeners.add(listener));
    return () => void listeners.delete(listener);
  }

  receive(text: string): void {
    const message = JSON.parse(text);
    if (!('method' in message)) this.#rpc.receive(message);
    else for (const listener of this.#listeners.get(message.method) ?? []) listener(message.params as never);
  }

  /** Fails every waiting and later call with `engine_unreachable`. */
  close(): void {
    this.#closed = true;
    this.#rpc.rejectAllPendingRequests('closed');
  }
}
