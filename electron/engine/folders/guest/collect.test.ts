import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Duplex, Readable, Writable } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { sha256 } from '../../base/hash.ts';
import { BlobStore } from '../../store/blobs.ts';
import { Database } from '../../store/database.ts';
import { insertCopy } from '../../store/tables/copies.ts';
import { loadCopies } from '../copy.ts';
import { WithholdingRules } from '../host/withholding/rules.ts';
import { collectChanges } from './collect.ts';
import { FileService } from './file-service.ts';

function frame(message, size?) {
  const payload = Buffer.isBuffer(message)
    ? message
    : Buffer.from(typeof message === 'string' ? message : JSON.stringify(message));
  const header = Buffer.of(Buffer.isBuffer(message) ? 0x44 : 0x4a, 0, 0, 0, 0);
  header.writeUInt32BE(size ?? payload.length, 1);
  return Buffer.concat([header, payload]);
}

const listing = (...paths) => [frame({ paths: paths.map((path) => [path, false]) }), frame({ done: { known: true } })];
const DONE = frame({ done: {} });

/** Collects from a guest that sends these frames, whatever it is asked. */
async function collectFrom(frames, freeBytes?) {
  const base = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(base, { recursive: true }));
  const path = join(base, 'folder');
  mkdirSync(path);
  writeFileSync(join(path, 'a.txt'), 'a');
  const db = new Database(':memory:');
  db.run("INSERT INTO projects VALUES ('p', '[]')");
  db.run("INSERT INTO tasks (id, project, mode, isolation, created_at) VALUES ('t', 'p', 'auto', 'vm', 0)");
  insertCopy(db, 't', { name: 'folder', path, readOnly: false });
  const blobs = new (class extends BlobStore {
    space = async () => (freeBytes ? { free: freeBytes, total: 2 ** 40 } : super.space());
  })(join(base, 'blobs'));
  const [copy] = loadCopies({ db, blobs }, 't');
  const guest = Duplex.from({
    readable: Readable.from(frames, { objectMode: false }),
    writable: new Writable({ write: (_data, _encoding, next) => next() }),
  });
  const error = await collectChanges(
    copy,
    new FileService(async () => guest),
    await WithholdingRules.load(copy.host, []),
  ).then(
    () => undefined,
    (caught) => caught,
  );
  expect([readdirSync(base).sort(), readdirSync(path)]).toEqual([['blobs', 'folder'], ['a.txt']]);
  return { error, copy, changed: copy.ledger.changed(), stored: readdirSync(join(base, 'blobs')) };
}

test('a file is named by the hash of the bytes that came, whatever the guest says', async () => {
  const { error, changed } = await collectFrom([
    ...listing('b'),
    frame(Buffer.from('bytes')),
    frame({ type: 'file', mode: 0o644, hash: 'lie', size: 1 }),
    DONE,
    DONE,
  ]);
  expect([error, changed.map(({ copy }) => copy)]).toEqual([undefined, [`file:644:5:${sha256('bytes')}`]]);
});

test.each([
  '../x',
  'a/../../x',
  '/etc/passwd',
  '',
  '.',
  'a//b',
  'a/',
  'a\0b',
  '\ud800',
  'x'.repeat(5000),
  '\uf7c3\uf7a9',
])('the path %j ends the transfer', async (path) => {
  expect(await collectFrom(listing('fine', path))).toMatchObject({ error: { code: 'sync_failed' }, changed: [] });
});

test("git's data is never fetched, in any spelling", async () => {
  const paths = [
    '.git/config',
    '.GIT/hooks/x',
    'sub/.git/config',
    '.git./x',
    'git~1/x',
    '.g\u200cit/x',
    '.git::$INDEX_ALLOCATION/x',
    'a\\.git\\x',
  ];
  const { error, changed, copy } = await collectFrom(listing(...paths));
  expect([error, changed, copy.facts.left.length]).toEqual([undefined, [], paths.length]);
});

test.each([
  ['a frame that claims 4 GB', [frame('{}', 0xffffffff)]],
  ['text that is not JSON', [frame('{{{')]],
  ['data in place of a listing', [frame(Buffer.from('x'))]],
  ['a setuid mode', [...listing('b'), frame({ type: 'file', mode: 0o4755 })]],
  ['"same" for a file that we never had', [...listing('b'), frame({ type: 'same' })]],
  ['a link with a NUL', [...listing('b'), frame({ type: 'link', target: 'a\0' })]],
])('%s ends the transfer', async (_name, frames) => {
  expect(await collectFrom(frames)).toMatchObject({ error: { code: 'sync_failed' }, changed: [] });
});

test('folders without end stay in the sandbox from the hundredth level on', async () => {
  const { error, copy } = await collectFrom(
    listing(...[101, 102, 2000].map((depth) => Array(depth).fill('d').join('/'))),
  );
  expect([error, copy.facts.left.map(({ reason }) => reason)]).toEqual([undefined, ['More than 100 folders deep']]);
});

test('caches never crowd work out of the list of what stays in the sandbox', async () => {
  const caches = Array.from({ length: 600 }, (_, index) => [`app${index}/__pycache__`, true]);
  const paths = [...caches, ['node_modules', true], ['z/.env', false]];
  const { copy } = await collectFrom([frame({ paths }), frame({ done: { known: true } })]);
  expect(copy.facts.left.slice(-2).map(({ path }) => path)).toEqual(['node_modules', 'z/.env']);
});

test('a file that is cut off half-way leaves nothing', async () => {
  expect(await collectFrom([...listing('b'), frame(Buffer.from('half'))])).toMatchObject({
    error: { code: 'sandbox_lost' },
    changed: [],
    stored: [],
  });
});

function* endless(start, next) {
  yield* start;
  for (let count = 0; ; count++) yield next(count);
}

test.each([
  [
    'long paths',
    (count) =>
      frame({ paths: Array.from({ length: 200 }, (_, index) => [`${count}-${index}${'x'.repeat(4000)}`, false]) }),
  ],
  ['nothing', () => frame({ paths: [] })],
])('an endless listing of %s is refused', async (_name, next) => {
  expect(await collectFrom(endless([], next))).toMatchObject({ error: { code: 'folder_too_large' }, changed: [] });
});

test('an endless file stops before the disk is full, and leaves nothing', async () => {
  const frames = endless(listing('b'), () => frame(Buffer.alloc(1 << 20)));
  expect(await collectFrom(frames, 270 << 20)).toMatchObject({ error: { code: 'disk_full' }, changed: [], stored: [] });
});
