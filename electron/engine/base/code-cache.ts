import { readFileSync, statSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { Script } from 'node:vm';
import { crc32 } from 'node:zlib';
import { orNull } from './errors.ts';
import { replaceFileSync } from './files.ts';

// Node's own compile cache is made before a script has run, so it lacks every function that V8 compiles at its first call.
// This one is saved when the caller says so. Its file begins with a checksum of the source and the code, since V8 checks
// neither, and would crash or run the old code.

const CHECKSUM_BYTES = 4;

export interface CachedScript {
  script: Script;
  /** Saves all the code that has been compiled so far, unless the script came from the cache. It never throws. */
  save(): void;
}

/** The code runs with the user's rights, so it counts only if no other account can have written it. */
function readPrivateFile(path: string): Buffer | null {
  const { uid, mode } = statSync(path);
  const isPrivate = process.getuid === undefined || (uid === process.getuid() && (mode & 0o022) === 0);
  return isPrivate ? readFileSync(path) : null;
}

function readCode(cacheFile: string, sourceChecksum: number): Buffer | null {
  const stored = readPrivateFile(cacheFile);
  if (!stored) return null;
  const code = stored.subarray(CHECKSUM_BYTES);
  return stored.readUInt32LE() === crc32(code, sourceChecksum) ? code : null;
}

/** Compiles a script of ASCII text, with the code that an earlier process has saved in `cacheFile` if that still fits. */
export function loadScript(path: string, cacheFile: string): CachedScript {
  const source = readFileSync(path);
  const sourceChecksum = crc32(source);
  const cachedData = orNull(() => readCode(cacheFile, sourceChecksum)) ?? undefined;
  const script = new Script(source.toString('latin1'), { filename: pathToFileURL(path).href, cachedData });
  return { script, save: createSaver(script, cacheFile, sourceChecksum) };
}

/** This is apart from `loadScript`, so that the function does not keep its large buffers alive. */
function createSaver(script: Script, cacheFile: string, sourceChecksum: number): () => void {
  return () => {
    if (script.cachedDataRejected === false) return;
    const code = script.createCachedData();
    const checksum = Buffer.alloc(CHECKSUM_BYTES);
    checksum.writeUInt32LE(crc32(code, sourceChecksum));
    orNull(() => replaceFileSync(cacheFile, Buffer.concat([checksum, code]), { mode: 0o600 }));
  };
}
