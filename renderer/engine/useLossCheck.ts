import { useState } from 'react';
import { failedWith } from '../../electron/protocol/failure.ts';

interface LossCheck {
  /** The engine's description of the work that would be lost, once it has refused the operation. */
  loss: string | null;
  /** Runs `work`, with `yes` set if the loss is being shown. A refusal resolves to 'stay', for `ConfirmDialog`. */
  attempt(work: (yes: boolean) => Promise<unknown>): Promise<unknown>;
  reset(): void;
}

/** For an operation that the engine refuses with `changes_would_be_lost` until the user confirms a second time. */
export function useLossCheck(): LossCheck {
  const [loss, setLoss] = useState<string | null>(null);

  async function attempt(work: (yes: boolean) => Promise<unknown>): Promise<unknown> {
    try {
      return await work(loss !== null);
    } catch (error) {
      if (!failedWith(error, 'changes_would_be_lost')) throw error;
      setLoss(error.message);
      return 'stay';
    }
  }

  return { loss, attempt, reset: () => setLoss(null) };
}
