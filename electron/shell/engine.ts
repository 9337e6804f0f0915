import { findEngine } from '../client/engine.ts';
import { openSession, type Session } from '../client/session.ts';

/** A connection of the shell's own, apart from the page's. It never starts an engine. */
export async function runningEngine(): Promise<Session | null> {
  const socket = await findEngine();
  return socket && openSession(socket, 'app');
}
