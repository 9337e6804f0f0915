import { Readable } from 'node:stream';
import { Failure, type FailureCode } from '../../../protocol/failure.ts';
import { whileAbortable } from '../../base/abort.ts';
import { readAll } from '../../base/streams.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';

const TIMEOUT_MS = 30 * 60 * 1000;

export interface ProgramOptions {
  cwd: string;
  input?: AsyncIterable<Buffer> | Iterable<Buffer>;
  /** The maximum number of output bytes to accept. */
  limit: number;
  /** The code of a failure, and the beginning of its message. */
  failure: [FailureCode, string];
  signal?: AbortSignal;
}

/**
 * Streams the output of one of Guesthouse's programs in the sandbox. Throws at the end unless the program succeeded.
 */
export async function* streamGuestProgram(
  sandbox: Sandbox,
  argv: readonly string[],
  options: ProgramOptions,
): AsyncGenerator<Buffer> {
  const [code, what] = options.failure;
  const process = await sandbox.spawn(argv, options.cwd);
  let stderrTail = '';
  process.stderr.on('data', (data: Buffer) => {
    stderrTail = (stderrTail + data).slice(-1000);
  });
  Readable.from(options.input ?? [])
    .on('error', () => void process.stop())
    .pipe(process.stdin);
  const signal = AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), ...(options.signal ? [options.signal] : [])]);
  const exit = whileAbortable(signal, () => void process.stop(), process.exit);
  exit.catch(() => {});
  let size = 0;
  let finished = false;
  try {
    for await (const chunk of process.stdout.iterator({ destroyOnReturn: false })) {
      size += chunk.length;
      if (size > options.limit)
        throw new Failure(code, `${what}: the sandbox sent more than ${options.limit.toLocaleString('en')} bytes.`);
      yield chunk;
    }
    const status = await exit;
    finished = true;
    options.signal?.throwIfAborted();
    if (status !== 0) throw new Failure(code, `${what}: ${stderrTail.trim() || `exit status ${status}`}`);
  } finally {
    if (!finished) await process.stop();
  }
}

export async function runGuestProgram(
  sandbox: Sandbox,
  argv: readonly string[],
  options: ProgramOptions,
): Promise<Buffer> {
  return readAll(streamGuestProgram(sandbox, argv, options));
}
