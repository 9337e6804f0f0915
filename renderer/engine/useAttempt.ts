import { useRef, useState } from 'react';
import { messageOf } from '../../electron/protocol/failure.ts';

export interface Attempt {
  busy: boolean;
  error: string | null;
  /** Does nothing while earlier work is under way. */
  run(work: () => Promise<unknown>): void;
}

/** Something that the user asked for, with its failure kept for display beside the control. */
export function useAttempt(): Attempt {
  const [state, setState] = useState<{ busy: boolean; error: string | null }>({ busy: false, error: null });
  const underWay = useRef(false);

  async function run(work: () => Promise<unknown>): Promise<void> {
    if (underWay.current) return;
    underWay.current = true;
    setState({ busy: true, error: null });
    const error = await work().then(() => null, messageOf);
    underWay.current = false;
    setState({ busy: false, error });
  }

  return { ...state, run };
}
