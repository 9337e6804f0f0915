import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure } from '../../electron/protocol/failure.ts';
import { BuildRecord, RECORD_SUFFIX } from './release-blockers.ts';

const CHECKSUMS = 'SHA256SUMS';
const IMAGE_LIST = /^image-\w+-packages\.txt$/;

export async function hashFile(file: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(file, { highWaterMark: 1 << 20 })) hash.update(chunk);
  return hash.digest('hex');
}

/** Writes the checksums of a release's files, unless any of them may not be published. */
export async function sealRelease(folder: string, version: string): Promise<void> {
  const entries = await readdir(folder, { withFileTypes: true });
  const names = entries.flatMap((entry) => (entry.isDirectory() || entry.name === CHECKSUMS ? [] : entry.name)).sort();
  const sums = new Map<string, string>();
  for (const name of names) sums.set(name, await hashFile(join(folder, name)));

  const records = names.filter((name) => name.endsWith(RECORD_SUFFIX));
  const recorded = new Set(records);
  const problems = records.length === 0 ? ['There is no build in it.'] : [];
  for (const name of records) {
    const record = BuildRecord.parse(JSON.parse(await readFile(join(folder, name), 'utf8')));
    problems.push(...record.unfit.map((reason) => `${name}: ${reason}`));
    if (record.version !== version) problems.push(`${name} is of version ${record.version}, not ${version}.`);
    for (const [file, sum] of Object.entries(record.files)) {
      recorded.add(file);
      if (sums.get(file) !== sum) problems.push(`${file} is missing, or is not the file that was built.`);
    }
  }
  for (const name of names) {
    if (!recorded.has(name) && !IMAGE_LIST.test(name)) problems.push(`${name} belongs to no build.`);
  }
  if (problems.length > 0) throw new Failure('usage', [`${folder} must not be published.`, ...problems].join('\n  '));
  await writeFile(join(folder, CHECKSUMS), [...sums].map(([name, sum]) => `${sum}  ${name}\n`).join(''));
}
