import type { Socket } from 'node:net';
import { Peer } from '../protocol/connection/peer.ts';
import { createLineReader } from '../protocol/connection/socket.ts';
import { PROTOCOL_VERSION } from '../protocol/connection/version.ts';
import { failedWith } from '../protocol/failure.ts';
import type { Params } from '../protocol/methods.ts';
import { pickModelVariables } from '../protocol/models.ts';
import { connectOrStartEngine } from './engine.ts';

/** Returns the parameters of a client's first call: who it is, and the model variables of its environment. */
export function createHello(client: 'cli' | 'app', env: NodeJS.ProcessEnv = process.env): Params<'client/hello'> {
  return { protocol: PROTOCOL_VERSION, client, variables: pickModelVariables(env) };
}

export function readLines(socket: Socket, onLine: (line: string) => void): void {
  socket.setEncoding('utf8').on(
    'data',
    createLineReader(onLine, () => socket.destroy()),
  );
}

export interface Session {
  peer: Peer;
  closed: Promise<void>;
  close(): void;
}

/** Speaks the protocol over a socket, without saying hello. */
export function attachSession(socket: Socket): Session {
  const peer = new Peer((message) => socket.write(`${message}\n`));
  readLines(socket, (line) => peer.receive(line));
  const closed = new Promise((resolve) => socket.once('close', resolve)).then(() => peer.close());
  return { peer, closed, close: () => void socket.destroy() };
}

export async function openSession(socket: Socket, client: 'cli' | 'app', env?: NodeJS.ProcessEnv): Promise<Session> {
  const session = attachSession(socket);
  try {
    await session.peer.call('client/hello', createHello(client, env));
  } catch (error) {
    session.close();
    throw error;
  }
  return session;
}

/** Starts the engine if none runs. An engine that was just stopping drops the connection, so this tries once more. */
export async function startSession(appRoot: string, client: 'cli' | 'app'): Promise<Session> {
  const socket = await connectOrStartEngine(appRoot);
  return openSession(socket, client).catch(async (error) => {
    if (!failedWith(error, 'engine_unreachable')) throw error;
    return openSession(await connectOrStartEngine(appRoot), client);
  });
}
