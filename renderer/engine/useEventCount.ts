import { useEffect, useState } from 'react';
import type { EngineEvent } from '../../electron/protocol/events.ts';
import { useEngine } from './store.ts';

/**
 * Counts the engine's events of one type. Pass the count to `useQuery` as its revision to fetch again on each event.
 */
export function useEventCount(type: EngineEvent['type']): number {
  const peer = useEngine((state) => state.peer);
  const [revision, setRevision] = useState(0);
  useEffect(
    () => peer?.on('event', ({ event }) => event.type === type && setRevision((last) => last + 1)),
    [peer, type],
  );
  return revision;
}
