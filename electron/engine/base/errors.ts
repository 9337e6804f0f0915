import { Failure, type FailureCode } from '../../protocol/failure.ts';

export function isFailure<Code extends FailureCode>(error: unknown, code: Code): error is Failure & { code: Code } {
  return error instanceof Failure && error.code === code;
}

/** Waits for `work`, and returns false if it rejects. */
export function succeeds(work: Promise<unknown>): Promise<boolean> {
  return work.then(
    () => true,
    () => false,
  );
}

/** Returns what `read` returns, or null if it throws. */
export function orNull<T>(read: () => T): T | null {
  try {
    return read();
  } catch {
    return null;
  }
}

/** Whether a call failed because nothing is at its path. */
export function isAbsent(error: unknown): boolean {
  return ['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException | null)?.code ?? '');
}
