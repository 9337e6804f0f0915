import { useEffect, useState } from 'react';
import { getErrorMessage } from '../../electron/protocol/failure.ts';
import { reduceThread, type Thread } from './reducers.ts';
import { applySnapshot, awaitingSnapshot } from './replica.ts';
import { useEngine, useOverview } from './store.ts';

/** Keeps one task's conversation up to date. Only one conversation can be followed at a time. */
export function useThread(task: string): { thread: Thread | null; error: string | null } {
  const peer = useEngine((state) => state.peer);
  const thread = useEngine((state) => state.thread?.value ?? null);
  const rewinds = useOverview(({ revisions }) => revisions.rewinds[task] ?? 0);
  const [error, setError] = useState<string | null>(null);

  // biome-ignore lint/correctness/useExhaustiveDependencies: a rewind calls for a new snapshot
  useEffect(() => {
    if (!peer) return;
    let current = true;
    setError(null);
    useEngine.setState((state) => ({ thread: awaitingSnapshot(state.thread?.value) }));
    peer.call('task/read', { task }).then(
      ({ seq, messages, actions }) => {
        if (!current) return;
        useEngine.setState((state) => ({
          thread: state.thread && applySnapshot(state.thread, { task, messages, actions }, seq, reduceThread),
        }));
      },
      (failure: unknown) => {
        if (!current) return;
        useEngine.setState({ thread: null });
        setError(getErrorMessage(failure));
      },
    );
    return () => {
      current = false;
    };
  }, [peer, task, rewinds]);

  useEffect(() => () => useEngine.setState({ thread: null }), []);

  return { thread: thread?.task === task ? thread : null, error };
}
