import { useEffect, useState } from 'react';
import type { EngineEvent } from '../../electron/protocol/events.ts';
import { useEngine } from './store.ts';

/** A counter that goes up with each event of this type, as the revision of a query. */
export function useNews(type: EngineEvent['type']): number {
  const peer = useEngine((state) => state.peer);
  const [revision, setRevision] = useState(0);
  useEffect(
    () => peer?.on('event', ({ event }) => event.type === type && setRevision((last) => last + 1)),
    [peer, type],
  );
  return revision;
}
