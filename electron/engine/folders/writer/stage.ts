import { MissingBlobError } from '../../store/blobs.ts';
import { type Metadata, writeAttributes, writeOpenMetadata, writeTimes } from '../host/metadata.ts';
import { encodePath } from '../state/paths.ts';
import { asFile, type FileVersion, linkTarget } from '../state/version.ts';
import { PreconditionFailed } from './errors.ts';
import type { Step } from './plan.ts';

/** A staged file that is still open, and lacks only its times. */
export interface UnflushedFile {
  hasAllMetadata: boolean;
  /** Flushes and closes the file. Until then, a loss of power may leave it empty. */
  flush(): Promise<void>;
}

/**
 * The metadata for a step's new version. By default it inherits the owner and attributes of the file that it replaces,
 * which has the metadata `found`.
 */
export function metadataFor({ before, after, details: { give } }: Step, found?: Metadata): Metadata {
  const file = asFile(after);
  const inherited = file && asFile(before) ? { owner: found?.owner, attributes: found?.attributes } : {};
  // Set-id bits are given only to a file of the user's that had them.
  const mode = file ? file.mode | ((give?.mode ?? 0) & 0o7000) : undefined;
  return { ...inherited, ...give, mode };
}

export async function writeStagedFile(
  { copy: { host, stores }, after }: Step,
  temporary: string,
  metadata: Metadata,
): Promise<UnflushedFile> {
  const handle = await host.io.open(host.toAbsolute(temporary), 'wx', 0o600);
  const flush = (): Promise<void> => handle.sync().finally(() => handle.close());
  try {
    for await (const chunk of stores.blobs.read((asFile(after) as FileVersion).hash)) await handle.writeFile(chunk);
    return { hasAllMetadata: await writeOpenMetadata(host, temporary, handle, metadata), flush };
  } catch (error) {
    await handle.close();
    throw error instanceof MissingBlobError
      ? new PreconditionFailed(`${error.message} The file was left as it is.`)
      : error;
  }
}

/** Writes the new version under a temporary name. Returns false when the file could not be given all of `metadata`. */
export async function stageVersion(step: Step, temporary: string, metadata: Metadata): Promise<boolean> {
  const { host } = step.copy;
  if (!asFile(step.after)) {
    await host.io.symlink(encodePath(linkTarget(step.after) ?? ''), host.toAbsolute(temporary));
    if (metadata.attributes) await writeAttributes(host, temporary, metadata.attributes);
    await writeTimes(host, temporary, metadata.times);
    return true;
  }
  const { hasAllMetadata, flush } = await writeStagedFile(step, temporary, metadata);
  await flush();
  // Network disks set the times themselves when a file is closed, so the times are set last.
  await writeTimes(host, temporary, metadata.times);
  return hasAllMetadata;
}
