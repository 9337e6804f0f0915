import { Failure } from '../../../protocol/failure.ts';
import { unlessAborted } from '../../base/abort.ts';
import { layoutOf, programIn, scriptIn } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { runProgram } from '../guest/program.ts';
import { MOST_OUTPUT } from './reading.ts';

const DEADLINE_MINUTES = 5;
const CHUNK = 256 * 1024;

/** The environment has no proxy variables, so a link inside a document cannot make a program ask for the network. */
function readerIn(sandbox: Sandbox): string[] {
  const { hasOwnView, scratch } = layoutOf(sandbox);
  const [path, folder] = hasOwnView ? ['/usr/bin', '/tmp'] : ['/usr/bin:/opt/homebrew/bin:/usr/local/bin', scratch];
  const variables = [`PATH=${path}`, `HOME=${folder}`, `TMPDIR=${folder}`, 'LANG=C.UTF-8'];
  return ['/usr/bin/env', '-i', ...variables, programIn(sandbox, 'python3'), '-EsB', scriptIn(sandbox, 'documents')];
}

function* chunksOf(versions: readonly (Buffer | null)[]): Generator<Buffer> {
  for (const bytes of versions) {
    for (let at = 0; bytes && at < bytes.length; at += CHUNK) yield bytes.subarray(at, at + CHUNK);
  }
}

/**
 * Has the sandbox extract the contents of exactly these old and new bytes, so that the host never runs those parsers.
 */
export async function readInSandbox(
  sandbox: Sandbox,
  ending: string,
  versions: readonly (Buffer | null)[],
  signal: AbortSignal,
): Promise<Buffer> {
  const deadline = AbortSignal.timeout(DEADLINE_MINUTES * 60_000);
  const either = AbortSignal.any([signal, deadline]);
  const sizes = versions.map((bytes) => String(bytes?.length ?? '-'));
  const reading = runProgram(sandbox, [...readerIn(sandbox), ending, ...sizes], {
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
