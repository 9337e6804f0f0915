import { useEffect, useState } from 'react';
import type { DocumentComparison } from '../../../electron/protocol/document-diff.ts';
import { getErrorMessage } from '../../../electron/protocol/failure.ts';
import { useEngine } from '../../engine/store.ts';

/** Further requests queue in the page, where they can still be dropped if the user scrolls past their documents. */
const MAX_ACTIVE_REQUESTS = 2;

const queue = new Set<() => Promise<void>>();
let activeRequests = 0;

function sendQueued(): void {
  for (const send of queue) {
    if (activeRequests >= MAX_ACTIVE_REQUESTS) return;
    queue.delete(send);
    activeRequests++;
    void send().finally(() => {
      activeRequests--;
      sendQueued();
    });
  }
}

interface Answer {
  comparison?: DocumentComparison;
  error?: string;
}

/**
 * Fetches a document's comparison. Unlike `useQuery`, it never returns the result for an earlier version while loading.
 */
export function useComparison(task: string, name: string, version: string): Answer & { retry(): void } {
  const peer = useEngine((state) => state.peer);
  const [attempt, setAttempt] = useState(0);
  const [answer, setAnswer] = useState<Answer & { forRequest?: string }>({});
  const request = `${version} ${attempt}`;

  useEffect(() => {
    if (!peer) return;
    let current = true;
    const send = async (): Promise<void> => {
      const outcome = await peer.call('changes/compare', { task, name, version }).then(
        (comparison) => ({ comparison }),
        (error: unknown) => ({ error: getErrorMessage(error) }),
      );
      if (current) setAnswer({ ...outcome, forRequest: request });
    };
    queue.add(send);
    sendQueued();
    return () => {
      current = false;
      queue.delete(send);
    };
  }, [peer, task, name, version, request]);

  return { ...(answer.forRequest === request && answer), retry: () => setAttempt(attempt + 1) };
}
