import { isFailure } from '../base/errors.ts';

const MAX_ATTEMPTS = 3;

/**
 * Runs `work` again when the sandbox is lost during it. Use this only for preparing or reading, and never for an
 * action, which must run at most once. `work` has to fetch the sandbox itself, so that a retry gets a new one.
 */
export async function retryOnSandboxLoss<T>(work: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      if (!isFailure(error, 'sandbox_lost') || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}
