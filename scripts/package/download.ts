import { Failure, getErrorMessage } from '../../electron/protocol/failure.ts';

export async function download(url: string): Promise<Buffer> {
  try {
    const answer = await fetch(url, { signal: AbortSignal.timeout(10 * 60 * 1000) });
    if (!answer.ok) throw new Error(`status ${answer.status}`);
    return Buffer.from(await answer.arrayBuffer());
  } catch (error) {
    throw new Failure('download_failed', `${url} could not be downloaded: ${getErrorMessage(error)}.`);
  }
}
