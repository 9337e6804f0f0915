import { Failure } from '../../protocol/failure.ts';

const MAX_ATTEMPTS = 3;

/**
 * Does `work` anew when the sandbox is lost under it. It is only for what prepares or looks, and never for an action,
 * which runs at most once. `work` has to fetch the sandbox itself, so that a later try finds a new one.
 */
export async function retryOnSandboxLoss<T>(work: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Failure) || error.code !== 'sandbox_lost' || tries === MAX_ATTEMPTS) throw error;
    }
  }
}
