import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { HostFolder, REAL_FILE_SYSTEM } from './folder.ts';
import { checkFolderSize } from './size-check.ts';

const ROOT = join(tmpdir(), 'guesthouse-imagined');
const entry = (name, directory) => ({ name: Buffer.from(name), isDirectory: () => directory });

/** Fakes a folder whose only directory holds this many files. */
function imagined(directory, files) {
  const readdir = async (path) =>
    String(path) === ROOT ? [entry(directory, true)] : Array(files).fill(entry('file', false));
  return new HostFolder(ROOT, { ...REAL_FILE_SYSTEM, readdir });
}

test('a folder is refused one path past the limit, and what is withheld does not count', async () => {
  await expect(checkFolderSize(imagined('src', 499_999), [])).resolves.toBeUndefined();
  await expect(checkFolderSize(imagined('src', 500_000), [])).rejects.toMatchObject({
    code: 'folder_too_large',
    message: expect.stringMatching(/500,000.*\.guesthouseignore/),
  });
  await expect(checkFolderSize(imagined('node_modules', 500_000), [])).resolves.toBeUndefined();
});
