import type { SandboxStatus } from '../../../protocol/task.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';

/** How the parts of a task get its sandbox and keep it awake. `Machine` implements it. */
export interface SandboxLease {
  readonly status: SandboxStatus;
  /** The sandbox, if it is ready and is not stopping. Unlike `ensure`, this starts none. */
  readonly sandbox: Sandbox | null;
  /** Starts the sandbox if need be, and returns it once the task's copies are in it. */
  ensure(): Promise<Sandbox>;
  /** Keeps the sandbox awake until the returned object is disposed of. */
  hold(): Disposable;
  /** Restarts the idle timer. */
  touch(): void;
}

/** A lease whose holder can also end the sandbox, so that Stop works even when the guest hangs. */
export interface StoppableLease extends SandboxLease {
  /** Gives up a start that is under way. A sandbox that is ready keeps running. */
  cancelStart(): Promise<void>;
  /** Powers off without asking the guest for anything. Its changes stay on its disk until the next start. */
  stopWithoutCollecting(): Promise<void>;
}
