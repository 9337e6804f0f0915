import { useEffect, useReducer, useState } from 'react';
import {
  Failure,
  type FailureCode,
  getErrorMessage,
  getOversize,
  type Oversize,
} from '../../electron/protocol/failure.ts';
import type { MethodName, Params, Result } from '../../electron/protocol/methods.ts';
import { useEngine } from './store.ts';

export interface Query<T> {
  /** The last answer, which stays available while a newer one is awaited. */
  data: T | null;
  error: string | null;
  code: FailureCode | null;
  oversize?: Oversize;
  /** Whether the answer to the current parameters and revision is still awaited. */
  stale: boolean;
  /** Calls the method again. */
  reload(): void;
}

type Answer<T> = Omit<Query<T>, 'stale' | 'reload'> & { forRequest: string | null };

/**
 * Calls a method of the engine, and again after a reconnect or when `params` or `revision` change. If `params` is null,
 * no call is made.
 */
export function useQuery<M extends MethodName>(
  method: M,
  params: Params<M> | null,
  revision: string | number = 0,
): Query<Result<M>> {
  const peer = useEngine((state) => state.peer);
  const [answer, setAnswer] = useState<Answer<Result<M>>>({ data: null, error: null, code: null, forRequest: null });
  const [reloads, reload] = useReducer((count) => count + 1, 0);
  const request = JSON.stringify({ params, revision, reloads });

  useEffect(() => {
    const { params: asked } = JSON.parse(request);
    if (asked === null) return;
    let current = true;
    peer?.call(method, asked).then(
      (data) => current && setAnswer({ data, error: null, code: null, forRequest: request }),
      (error: unknown) => {
        const code = error instanceof Failure ? error.code : 'internal';
        const failure = { error: getErrorMessage(error), code, oversize: getOversize(error) };
        if (current) setAnswer(({ data }) => ({ data, ...failure, forRequest: request }));
      },
    );
    return () => {
      current = false;
    };
  }, [peer, method, request]);

  const { forRequest, ...query } = answer;
  return { ...query, stale: forRequest !== request, reload };
}

/** While `isActive`, reloads a query `delayMs` after each answer. */
export function usePolling({ stale, reload }: Query<unknown>, delayMs: number, isActive = true): void {
  useEffect(() => {
    if (!isActive || stale) return;
    const timer = setTimeout(reload, delayMs);
    return () => clearTimeout(timer);
  }, [isActive, stale, reload, delayMs]);
}
