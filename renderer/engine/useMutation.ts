import { useRef, useState } from 'react';
import { getErrorMessage } from '../../electron/protocol/failure.ts';
import { useIsMounted } from './useIsMounted.ts';

export interface Mutation {
  busy: boolean;
  error: string | null;
  /** Starts `work`, unless earlier work is still under way. */
  run(work: () => Promise<unknown>): void;
}

/**
 * Runs an operation that the user asked for, and tracks whether it is busy and how it failed, for display beside the
 * control. `onLateFailure` receives an error that arrives after the component has unmounted.
 */
export function useMutation(onLateFailure?: (message: string) => void): Mutation {
  const [state, setState] = useState<{ busy: boolean; error: string | null }>({ busy: false, error: null });
  const underWay = useRef(false);
  const isMounted = useIsMounted();

  async function run(work: () => Promise<unknown>): Promise<void> {
    if (underWay.current) return;
    underWay.current = true;
    setState({ busy: true, error: null });
    const error = await work().then(() => null, getErrorMessage);
    underWay.current = false;
    setState({ busy: false, error });
    if (error && !isMounted.current) onLateFailure?.(error);
  }

  return { ...state, run };
}
