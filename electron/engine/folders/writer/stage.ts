import { MissingBlobError } from '../../store/blobs.ts';
import { type Metadata, writeAttributes, writeMetadata, writeTimes } from '../host/metadata.ts';
import { encodePath } from '../state/paths.ts';
import { asFile, linkTarget } from '../state/version.ts';
import { PreconditionFailed } from './errors.ts';
import type { Step } from './plan.ts';

/** Writes the new version under a temporary name. Returns false when the file could not be given all of `metadata`. */
export async function stageVersion({ copy, after }: Step, temporary: string, metadata: Metadata): Promise<boolean> {
  const { host, stores } = copy;
  const file = asFile(after);
  if (!file) {
    await host.io.symlink(encodePath(linkTarget(after) ?? ''), host.toAbsolute(temporary));
    if (metadata.attributes) await writeAttributes(host, temporary, metadata.attributes);
    await writeTimes(host, temporary, metadata.times);
    return true;
  }
  const handle = await host.io.open(host.toAbsolute(temporary), 'wx', 0o600);
  let hasAllMetadata: boolean;
  try {
    for await (const chunk of stores.blobs.read(file.hash)) await handle.writeFile(chunk);
    hasAllMetadata = await writeMetadata(host, temporary, { ...metadata, times: undefined });
    await handle.sync();
  } catch (error) {
    throw error instanceof MissingBlobError
      ? new PreconditionFailed(`${error.message} The file was left as it is.`)
      : error;
  } finally {
    await handle.close();
  }
  // Network disks set the times themselves when a file is closed, so the times are set last.
  await writeTimes(host, temporary, metadata.times);
  return hasAllMetadata;
}
