import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Session, startSession } from '../client/session.ts';
import { Failure } from '../protocol/failure.ts';
import type { MethodName, Params, Result } from '../protocol/methods.ts';
import type { Task } from '../protocol/task.ts';

/** This folder holds package.json and dist/. The CLI only ever runs as a bundle in dist/. */
export const APP_ROOT = dirname(dirname(fileURLToPath(import.meta.url)));

let session: Promise<Session> | null = null;

/** Connects to the engine once per command, and starts the engine if none runs. */
export function getSession(): Promise<Session> {
  session ??= startSession(APP_ROOT, 'cli');
  return session;
}

export async function call<M extends MethodName>(method: M, params: Params<M>): Promise<Result<M>> {
  return (await getSession()).peer.call(method, params);
}

export async function disconnect(): Promise<void> {
  (await session?.catch(() => null))?.close();
}

/**
 * Keeps an address that the engine serves alive until SIGINT or SIGTERM, and fails if the engine stops first. It
 * listens for the signals before `announce` prints the address, so that a signal sent right afterwards is not missed.
 */
export async function serveUntilInterrupted(announce: () => void): Promise<void> {
  const interrupted = new Promise<boolean>((resolve) =>
    process.once('SIGINT', () => resolve(true)).once('SIGTERM', () => resolve(true)),
  );
  announce();
  if (!(await Promise.race([interrupted, (await getSession()).closed])))
    throw new Failure('engine_unreachable', 'The engine has stopped, so that address no longer works.');
}

export async function readTask(task: string): Promise<Task> {
  return (await call('task/read', { task })).task;
}
