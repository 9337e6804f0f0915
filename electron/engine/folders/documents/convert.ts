import { Failure } from '../../../protocol/failure.ts';
import { unlessAborted } from '../../sandbox/deadline.ts';
import { type Sandbox, SCRIPTS } from '../../sandbox/sandbox.ts';
import { runProgram } from '../guest/program.ts';
import { MOST_OUTPUT } from './reading.ts';

const DEADLINE_MINUTES = 5;
const CHUNK = 256 * 1024;

/** Without the proxy's variables, a link inside a document cannot make a program ask for the network. */
const READER = [
  '/usr/bin/env',
  '-i',
  'PATH=/usr/bin',
  'HOME=/tmp',
  'LANG=C.UTF-8',
  'python3',
  '-EsB',
  `${SCRIPTS}/documents`,
];

function* chunksOf(versions: readonly (Buffer | null)[]): Generator<Buffer> {
  for (const bytes of versions) {
    for (let at = 0; bytes && at < bytes.length; at += CHUNK) yield bytes.subarray(at, at + CHUNK);
  }
}

/** Has the sandbox read these very bytes: those before and those after. No parser of documents runs on the host. */
export async function readInSandbox(
  sandbox: Sandbox,
  ending: string,
  versions: readonly (Buffer | null)[],
  signal: AbortSignal,
): Promise<Buffer> {
  const deadline = AbortSignal.timeout(DEADLINE_MINUTES * 60_000);
  const either = AbortSignal.any([signal, deadline]);
  const reading = runProgram(sandbox, [...READER, ending, ...versions.map((bytes) => String(bytes?.length ?? '-'))], {
    cwd: '/',
    input: chunksOf(versions),
    limit: MOST_OUTPUT,
    failure: ['file_refused', 'The sandbox could not read this file'],
    signal: either,
  });
  try {
    return await unlessAborted(reading, either);
  } catch (error) {
    if (!deadline.aborted) throw error;
    throw new Failure(
      'file_refused',
      `Reading this file took over ${DEADLINE_MINUTES} minutes. Save a copy to look at it.`,
    );
  }
}
