import { Peer } from '../../electron/protocol/connection/peer.ts';
import { Failure, getErrorMessage } from '../../electron/protocol/failure.ts';
import type { MethodName, Params, Result } from '../../electron/protocol/methods.ts';
import { createOverview, reduceOverview, reduceThread } from './reducers.ts';
import { applyEvent, applySnapshot, awaitingSnapshot, type NumberedEvent } from './replica.ts';
import { useEngine } from './store.ts';
import { openTransport, type Send } from './transport.ts';

const MIN_RETRY_MS = 300;
const MAX_RETRY_MS = 15_000;

let retryMs = MIN_RETRY_MS;
let retryTimer: number | undefined;
let connecting = false;

function onEvent(numbered: NumberedEvent): void {
  useEngine.setState(({ overview, thread }) => ({
    overview: applyEvent(overview, numbered, reduceOverview),
    thread: thread && applyEvent(thread, numbered, reduceThread),
  }));
}

function retryLater(): void {
  clearTimeout(retryTimer);
  retryTimer = window.setTimeout(connect, retryMs);
  retryMs = Math.min(retryMs * 2, MAX_RETRY_MS);
}

/** Connects to the engine and loads a snapshot of its state. A lost connection is retried with growing delays. */
export async function connect(): Promise<void> {
  if (connecting || useEngine.getState().peer) return;
  connecting = true;
  let send: Send | undefined;
  const peer = new Peer((message) => send?.(message));
  peer.on('event', onEvent);

  function onClose(): void {
    peer.close();
    useEngine.setState({ peer: null });
    retryLater();
  }

  try {
    send = await openTransport((message) => peer.receive(message), onClose);
    useEngine.setState(({ overview }) => ({ overview: awaitingSnapshot(overview.value) }));
    const { seq, tasks, approvals } = await peer.call('state/subscribe', {});
    useEngine.setState(({ overview }) => ({
      peer,
      problem: null,
      overview: applySnapshot(overview, createOverview(tasks, approvals), seq, reduceOverview),
    }));
    retryMs = MIN_RETRY_MS;
  } catch (error) {
    useEngine.setState({ problem: getErrorMessage(error) });
    retryLater();
  } finally {
    connecting = false;
  }
}

export async function call<M extends MethodName>(method: M, params: Params<M>): Promise<Result<M>> {
  const { peer } = useEngine.getState();
  if (!peer) throw new Failure('engine_unreachable', 'Guesthouse is reconnecting. Try again in a moment.');
  return peer.call(method, params);
}
