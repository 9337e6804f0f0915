import { useEffect, useState } from 'react';
import { messageOf } from '../../electron/protocol/failure.ts';
import type { MethodName, Params, Result } from '../../electron/protocol/methods.ts';
import { useEngine } from './store.ts';

export interface Query<T> {
  /** The last answer, which stays on show while a newer one is awaited. */
  data: T | null;
  error: string | null;
}

/** Reads from the engine, and again after a reconnect or when the parameters or `revision` change. */
export function useQuery<M extends MethodName>(
  method: M,
  params: Params<M>,
  revision: string | number = 0,
): Query<Result<M>> {
  const peer = useEngine((state) => state.peer);
  const [query, setQuery] = useState<Query<Result<M>>>({ data: null, error: null });
  const request = JSON.stringify({ params, revision });

  useEffect(() => {
    let current = true;
    peer?.call(method, JSON.parse(request).params).then(
      (data) => current && setQuery({ data, error: null }),
      (error: unknown) => current && setQuery(({ data }) => ({ data, error: messageOf(error) })),
    );
    return () => {
      current = false;
    };
  }, [peer, method, request]);

  return query;
}
