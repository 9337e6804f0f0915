import type { WardenConnection } from './connection.ts';

export const PYTHON_FLAGS = ['-X', 'utf8', '-ESB'];

/**
 * A running warden (vm-images/warden), which starts and tracks the commands of a fence, a container or full access. It
 * cannot outlive the engine, because it exits when its standard input ends.
 */
export interface Warden {
  /** The process on this computer that leads to it. */
  readonly pid: number;
  readonly isAlive: boolean;
  readonly ended: Promise<void>;
  open(request: { operation: string; [detail: string]: unknown }): WardenConnection;
  /** Ends the warden and everything that it started. */
  end(): Promise<void>;
}
