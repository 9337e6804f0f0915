import { MissingBlob } from '../../store/blobs.ts';
import { type Metadata, writeAttributes, writeMetadata, writeTimes } from '../host/metadata.ts';
import { toBytes } from '../names.ts';
import { asFile, linkTarget } from '../version.ts';
import type { Step } from './plan.ts';
import { Differs } from './trouble.ts';

/** Writes the new version under a temporary name. Returns false when the file could not be given all of `metadata`. */
export async function stage({ copy, after }: Step, temporary: string, metadata: Metadata): Promise<boolean> {
  const { host, stores } = copy;
  const file = asFile(after);
  if (!file) {
    await host.io.symlink(toBytes(linkTarget(after) ?? ''), host.at(temporary));
    if (metadata.attributes) await writeAttributes(host, temporary, metadata.attributes);
    await writeTimes(host, temporary, metadata.times);
    return true;
  }
  const handle = await host.io.open(host.at(temporary), 'wx', 0o600);
  let isWhole: boolean;
  try {
    for await (const chunk of stores.blobs.read(file.hash)) await handle.writeFile(chunk);
    isWhole = await writeMetadata(host, temporary, { ...metadata, times: undefined });
    await handle.sync();
  } catch (error) {
    throw error instanceof MissingBlob ? new Differs(`${error.message} The file was left as it is.`) : error;
  } finally {
    await handle.close();
  }
  // Network disks set the times themselves when a file is closed, so the times are set last.
  await writeTimes(host, temporary, metadata.times);
  return isWhole;
}
