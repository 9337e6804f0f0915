import { useRef, useState } from 'react';
import { getErrorMessage, getOversize, type Oversize } from '../../electron/protocol/failure.ts';
import { useIsMounted } from './useIsMounted.ts';

export interface Mutation {
  busy: boolean;
  error: string | null;
  oversize?: Oversize;
  /** Starts `work`, unless earlier work is still under way. */
  run(work: () => Promise<unknown>): void;
}

/**
 * Runs an operation that the user asked for, and tracks whether it is busy and how it failed, for display beside the
 * control. `onLateFailure` receives an error that arrives after the component has unmounted.
 */
export function useMutation(onLateFailure?: (message: string) => void): Mutation {
  const [state, setState] = useState<Omit<Mutation, 'run'>>({ busy: false, error: null });
  const underWay = useRef(false);
  const isMounted = useIsMounted();

  async function run(work: () => Promise<unknown>): Promise<void> {
    if (underWay.current) return;
    underWay.current = true;
    setState({ busy: true, error: null });
    const { error, oversize } = await work().then(
      () => ({ error: null, oversize: undefined }),
      (failure: unknown) => ({ error: getErrorMessage(failure), oversize: getOversize(failure) }),
    );
    underWay.current = false;
    setState({ busy: false, error, oversize });
    if (error && !isMounted.current) onLateFailure?.(error);
  }

  return { ...state, run };
}
