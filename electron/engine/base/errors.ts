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
