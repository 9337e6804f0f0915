import { connectIfRunning } from '../client/engine.ts';
import { openSession, type Session } from '../client/session.ts';

/** Opens a connection for the shell itself, separate from the page's. Returns null if no engine is running. */
export async function connectToRunningEngine(): Promise<Session | null> {
  const socket = await connectIfRunning();
  return socket && openSession(socket, 'app');
}

export async function requireRunningEngine(): Promise<Session> {
  const engine = await connectToRunningEngine();
  if (!engine) throw new Error('Guesthouse is reconnecting. Try again in a moment.');
  return engine;
}
