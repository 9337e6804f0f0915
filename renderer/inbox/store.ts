import { create } from 'zustand';
import type { Peer } from '../../electron/protocol/connection/peer.ts';
import { getErrorMessage } from '../../electron/protocol/failure.ts';
import type { InboxItem } from '../../electron/protocol/inbox.ts';
import { useEngine } from '../engine/store.ts';

interface InboxState {
  /** This is null until the engine has first answered. */
  items: InboxItem[] | null;
  error: string | null;
}

/** The window's copy of the inbox. The page, the counts and the notifications all come from it. */
export const useInbox = create<InboxState>(() => ({ items: null, error: null }));

export function useInboxCount(): number {
  return useInbox(({ items }) => items?.length ?? 0);
}

function load(peer: Peer): void {
  peer.call('inbox/list', {}).then(
    (items) => useInbox.setState({ items, error: null }),
    (error: unknown) => useInbox.setState({ error: getErrorMessage(error) }),
  );
}

/** Keeps the copy up to date, across reconnects too. */
export function followInbox(): void {
  useEngine.subscribe(({ peer }, before) => {
    if (!peer || peer === before.peer) return;
    peer.on('event', ({ event }) => event.type === 'inbox/updated' && load(peer));
    load(peer);
  });
}
