import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createFakeGguf, stallAfter, startModelHub } from '../../../../../e2e/support/local-model.ts';
import { until } from '../../../../../e2e/support/world.ts';
import { mountExfat, whyNoExfat } from '../../../folders/testing/exfat.ts';
import { temporaryDirectory } from '../../../folders/testing/tree.ts';
import { openTestDatabase } from '../../../store/testing/database.ts';
import { HubClient, parseHubSource } from './hub.ts';
import { ModelLibrary } from './library.ts';
import { LocalModels } from './local-models.ts';

const SOURCE = 'maker/tiny-GGUF/tiny.gguf';

async function setUp({ disk = '', env = {}, content = createFakeGguf() } = {}) {
  const base = temporaryDirectory();
  const home = disk || base;
  const hub = await startModelHub({ [SOURCE]: content });
  const db = openTestDatabase(join(base, 'db'));
  const open = () => new LocalModels(db, home, 60_000, { ...hub.env, ...env });
  const local = open();
  onTestFinished(() => {
    hub.stop();
    db.close();
    rmSync(base, { recursive: true });
  });
  const settled = (which = local) => until(() => !which.isBusy && which.library.list().at(-1));
  return {
    ...{ base, hub, db, local, open, content, settled, library: local.library },
    files: () => readdirSync(join(home, 'models')),
    isWhole: (expected = content) => readFileSync(join(home, 'models/tiny.gguf')).equals(expected),
    get: (source = SOURCE) => local.library.download(source).then(() => settled()),
    async stallAt(count) {
      hub.faults.push(stallAfter(count));
      await local.library.download(SOURCE);
      await until(() => local.library.list()[0].received === count);
    },
  };
}

describe('a download', () => {
  test('arrives once however often it is asked for, and becomes the model when none is chosen', async () => {
    const { library, hub, db, settled, files, isWhole } = await setUp({ env: { HF_TOKEN: 'secret' } });
    expect(await Promise.all([library.download(SOURCE), library.download(SOURCE)])).toEqual(['tiny', 'tiny']);
    expect(await settled()).toMatchObject({ state: 'ready', problem: null });
    await library.download(SOURCE);
    expect([isWhole(), files(), hub.ranges().length]).toEqual([true, ['tiny.gguf'], 1]);
    expect(db.getSetting('model')).toBe('local/tiny');
    expect(new Set(hub.requests.map(({ where, token }) => `${where} ${token}`))).toEqual(
      new Set(['hub Bearer secret', 'storage undefined']),
    );
  });

  test('leaves a chosen model chosen, and never takes the name of another', async () => {
    const { hub, db, get, isWhole } = await setUp();
    db.saveSetting('model', 'anthropic/chosen');
    hub.files['other/repository/TINY.gguf'] = createFakeGguf();
    await get();
    expect(await get('other/repository/TINY.gguf')).toMatchObject({ name: 'TINY-2', state: 'ready' });
    expect([isWhole(), db.getSetting('model')]).toEqual([true, 'anthropic/chosen']);
  });

  test('cannot be used until it is whole, and a new engine resumes it where it was paused', async () => {
    const { library, hub, open, settled, stallAt, isWhole } = await setUp();
    await stallAt(30_000);
    expect(() => library.getReadyFile('tiny')).toThrow('still being downloaded');
    await library.pause('tiny');
    expect(library.list()).toMatchObject([{ state: 'paused', received: 30_000, problem: null }]);
    const later = open();
    expect(() => later.library.getReadyFile('tiny')).toThrow('not fully downloaded');
    await later.library.download('tiny');
    await settled(later);
    expect([isWhole(), hub.ranges()]).toEqual([true, [undefined, 'bytes=30000-']]);
  });

  test('goes on by itself after a short file, a busy server, and one that cannot skip', async () => {
    const { hub, get, content, isWhole } = await setUp();
    hub.faults.push(
      (_response, bytes, begin) => begin().end(bytes.subarray(0, 1000)),
      (response) => response.writeHead(503).end(),
      (response) => response.end(content.subarray(0, 5000)),
    );
    await get();
    expect([isWhole(), hub.ranges()]).toEqual([true, [undefined, 'bytes=1000-', 'bytes=1000-', 'bytes=5000-']]);
  });

  test('gives up on a connection that keeps breaking, and keeps what came', async () => {
    const { hub, get, isWhole } = await setUp();
    hub.faults.push((_response, bytes, begin) => begin().end(bytes.subarray(0, 1000)));
    hub.faults.push(...Array(3).fill((response) => response.destroy()));
    expect(await get()).toMatchObject({ state: 'paused', received: 1000, problem: expect.stringMatching(/reached/) });
    expect(await get()).toMatchObject({ state: 'ready', problem: null });
    expect(isWhole()).toBe(true);
  });

  test('starts anew when the file on the hub has changed', async () => {
    const { library, hub, get, stallAt, isWhole } = await setUp();
    await stallAt(30_000);
    await library.pause('tiny');
    hub.files[SOURCE] = createFakeGguf();
    await get();
    expect([isWhole(hub.files[SOURCE]), hub.ranges()]).toEqual([true, [undefined, undefined]]);
  });

  test('with one wrong byte is deleted and never used', async () => {
    const { hub, db, get, files } = await setUp();
    hub.faults.push((_response, bytes, begin) => begin().end(Buffer.from(bytes).fill(bytes[500] ^ 1, 500, 501)));
    expect(await get()).toMatchObject({ state: 'paused', received: 0, problem: expect.stringMatching(/checksum/) });
    expect([files(), db.getSetting('model')]).toEqual([[], null]);
    expect((await get()).state).toBe('ready');
  });

  test('stores no more than the stated size', async () => {
    const { hub, get, isWhole } = await setUp();
    hub.faults.push((_response, bytes, begin) => begin().write(Buffer.concat([bytes, bytes])));
    await get();
    expect(isWhole()).toBe(true);
  });

  test.each([
    ['an unknown file', {}, 'maker/tiny-GGUF/other.gguf', /did not give out .* \(404\)/],
    ['a file without a SHA-256', { 'x-linked-etag': '"abc"' }, SOURCE, /could not be verified/],
    ['a file larger than the disk', { 'x-linked-size': 2 ** 52 }, SOURCE, /needs .* TB in .* are free/],
  ])('of %s is refused beforehand', async (_name, claims, source, message) => {
    const { library, hub } = await setUp();
    hub.claims = claims;
    await expect(library.download(source)).rejects.toThrow(message);
    expect([library.list(), hub.ranges()]).toEqual([[], []]);
  });

  test('of a model too large for the memory needs force', async () => {
    const { hub, db, base } = await setUp();
    const library = new ModelLibrary(db, join(base, 'models'), new HubClient(hub.env), 2 * 1024 ** 3, () => {});
    await expect(library.download(SOURCE)).rejects.toThrow(/about 4 GB of memory, and this computer has 2 GB/);
    expect(library.list()).toEqual([]);
    await library.download(SOURCE, true);
    await until(() => library.list()[0].state === 'ready');
  });

  test.skipIf(whyNoExfat())('that fills a real disk says so, and goes on once there is room', async () => {
    using disk = mountExfat();
    const content = createFakeGguf({}, 12_000_000);
    const { library, hub, get, settled, isWhole } = await setUp({ disk: disk.path, content });
    const filler = join(disk.path, 'filler');
    hub.faults.push((_response, bytes, begin) => {
      writeFileSync(filler, Buffer.alloc(24_000_000));
      begin().end(bytes);
    });
    await library.download(SOURCE);
    const { received, problem } = await settled();
    expect(problem).toContain('The disk is full');
    await expect(library.download(SOURCE)).rejects.toMatchObject({ code: 'disk_full' });
    rmSync(filler);
    await get();
    expect([isWhole(), hub.ranges()]).toEqual([true, [undefined, `bytes=${received}-`]]);
  });
});

test('removing ends a download and deletes it, but only forgets a file of the user', async () => {
  const { local, library, db, base, stallAt, files } = await setUp();
  await stallAt(30_000);
  const own = join(base, 'my model (2).gguf');
  writeFileSync(own, createFakeGguf());
  expect([await library.add(own), await library.add(own)]).toEqual(['my-model-2', 'my-model-2']);
  expect(db.getSetting('model')).toBe('local/my-model-2');
  for (const name of ['tiny', 'my-model-2']) await local.remove(name);
  expect([library.list(), files(), existsSync(own), db.getSetting('model')]).toEqual([[], [], true, null]);
});

test('a file of the user must be a GGUF file, and is named when it has gone', async () => {
  const { library, base } = await setUp();
  const own = join(base, 'own.gguf');
  await expect(library.add(own)).rejects.toThrow('no such file');
  await expect(library.add('own.gguf')).rejects.toThrow('whole path');
  await expect(library.add(base)).rejects.toThrow('not a GGUF file');
  writeFileSync(own, '<html>');
  await expect(library.add(own)).rejects.toThrow('not a GGUF file');
  writeFileSync(own, createFakeGguf());
  await library.add(own);
  rmSync(own);
  expect(() => library.getReadyFile('own')).toThrow(`is not there: ${own}`);
});

test('a source is a file of a repository, and can lead nowhere else', () => {
  for (const text of [' a/b/c/d.gguf ', 'https://huggingface.co/a/b/blob/main/c/d.gguf?download=true'])
    expect(parseHubSource(text)).toBe('a/b/c/d.gguf');
  for (const text of ['', 'a/b', 'a/b/c.bin', 'a/../../c.gguf', '/a/b/c.gguf', 'a/b/c?x=.gguf', 'http://x/a/b/c.gguf'])
    expect(() => parseHubSource(text)).toThrow('OWNER/REPOSITORY/FILE.gguf');
  expect(() => parseHubSource('a/b/c-00001-of-00003.gguf')).toThrow('split model');
});
