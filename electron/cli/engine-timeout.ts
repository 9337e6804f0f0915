import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { getDataFolder } from '../client/app-folders.ts';
import { ADDRESS_FILE } from '../protocol/connection/socket.ts';
import { Failure } from '../protocol/failure.ts';

const TIMEOUT_SECONDS = 20;

/**
 * Fails if the engine does not answer in time, since a hung engine still accepts connections. `answer` must settle when
 * the socket closes.
 */
export async function withEngineTimeout<T>(socket: Socket, answer: Promise<T>): Promise<T> {
  let isLate = false;
  const timer = setTimeout(() => {
    isLate = true;
    socket.destroy();
  }, TIMEOUT_SECONDS * 1000);
  await Promise.allSettled([answer]);
  clearTimeout(timer);
  if (!isLate) return answer;
  const { pid } = JSON.parse(readFileSync(join(getDataFolder(), ADDRESS_FILE), 'utf8')) as { pid: number };
  throw new Failure(
    'engine_unreachable',
    `The engine, process ${pid}, has not answered in ${TIMEOUT_SECONDS} seconds. End that process by force, then try again. Approvals and collected changes are kept.`,
  );
}
