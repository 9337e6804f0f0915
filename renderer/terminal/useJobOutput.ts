import { useEffect, useState } from 'react';
import { getErrorMessage } from '../../electron/protocol/failure.ts';
import { useEngine } from '../engine/store.ts';

/**
 * Only this many characters are shown. Laying out more, over and over during a flood of output, would slow the page.
 */
const MAX_SHOWN_CHARS = 50_000;
const READ_INTERVAL_MS = 200;

export interface JobOutput {
  /** The job's complete command. This is null until the first answer. */
  command: string | null;
  text: string;
  /** Whether earlier output is missing from `text`. */
  cut: boolean;
  error: string | null;
}

const NO_OUTPUT: JobOutput = { command: null, text: '', cut: false, error: null };

/** Follows a job's output. The page requests each piece, so that a flood of output never piles up on the way. */
export function useJobOutput(task: string, job: number): JobOutput {
  const peer = useEngine((state) => state.peer);
  const [output, setOutput] = useState(NO_OUTPUT);

  useEffect(() => {
    if (!peer) return;
    let current = true;
    const follow = async (): Promise<void> => {
      for (
        let from = 0, shown = NO_OUTPUT;
        current;
        await new Promise((rested) => setTimeout(rested, READ_INTERVAL_MS))
      ) {
        const read = await peer.call('job/read', { task, job, from, wait: shown !== NO_OUTPUT });
        const all = (read.missed > 0 ? '' : shown.text) + read.output;
        const text = all.slice(-MAX_SHOWN_CHARS).replace(/^\p{Cs}/u, '');
        const cut = shown.cut || read.missed > 0 || text.length < all.length;
        [from, shown] = [read.next, { command: read.job.command, text, cut, error: null }];
        if (current) setOutput(shown);
        if (read.job.state !== 'running') return;
      }
    };
    follow().catch((error: unknown) => current && setOutput((shown) => ({ ...shown, error: getErrorMessage(error) })));
    return () => {
      current = false;
    };
  }, [peer, task, job]);

  return output;
}
