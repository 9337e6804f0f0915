import { useEffect, useRef, useState } from 'react';
import { messageOf } from '../../electron/protocol/failure.ts';

export interface Attempt {
  busy: boolean;
  error: string | null;
  /** Does nothing while earlier work is under way. */
  run(work: () => Promise<unknown>): void;
}

/**
 * Something that the user asked for, with its failure kept for display beside the control. `onLateFailure` hears of
 * one that comes after the control is gone.
 */
export function useAttempt(onLateFailure?: (message: string) => void): Attempt {
  const [state, setState] = useState<{ busy: boolean; error: string | null }>({ busy: false, error: null });
  const underWay = useRef(false);
  const shown = useRef(false);

  useEffect(() => {
    shown.current = true;
    return () => {
      shown.current = false;
    };
  }, []);

  async function run(work: () => Promise<unknown>): Promise<void> {
    if (underWay.current) return;
    underWay.current = true;
    setState({ busy: true, error: null });
    const error = await work().then(() => null, messageOf);
    underWay.current = false;
    setState({ busy: false, error });
    if (error && !shown.current) onLateFailure?.(error);
  }

  return { ...state, run };
}
