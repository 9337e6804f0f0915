import { useEffect, useState } from 'react';
import { messageOf } from '../../../electron/protocol/failure.ts';
import type { Comparison } from '../../../electron/protocol/review.ts';
import { useEngine } from '../../engine/store.ts';

/** Further requests queue in the page, where they can still be dropped if the user scrolls past their documents. */
const MOST_ASKED = 2;

const waiting = new Set<() => Promise<void>>();
let asked = 0;

function askNext(): void {
  for (const ask of waiting) {
    if (asked >= MOST_ASKED) return;
    waiting.delete(ask);
    asked++;
    void ask().finally(() => {
      asked--;
      askNext();
    });
  }
}

interface Answer {
  comparison?: Comparison;
  error?: string;
}

/**
 * Fetches a document's comparison. Unlike `useQuery`, it never returns the result for an earlier version while loading.
 */
export function useComparison(task: string, name: string, version: string): Answer & { retry(): void } {
  const peer = useEngine((state) => state.peer);
  const [attempt, setAttempt] = useState(0);
  const [answer, setAnswer] = useState<Answer & { to?: string }>({});
  const request = `${version} ${attempt}`;

  useEffect(() => {
    if (!peer) return;
    let current = true;
    const ask = async (): Promise<void> => {
      const outcome = await peer.call('changes/compare', { task, name, version }).then(
        (comparison) => ({ comparison }),
        (error: unknown) => ({ error: messageOf(error) }),
      );
      if (current) setAnswer({ ...outcome, to: request });
    };
    waiting.add(ask);
    askNext();
    return () => {
      current = false;
      waiting.delete(ask);
    };
  }, [peer, task, name, version, request]);

  return { ...(answer.to === request && answer), retry: () => setAttempt(attempt + 1) };
}
