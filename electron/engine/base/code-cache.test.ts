import { chmodSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { makeTestFolder } from '../sandbox/testing/local.ts';
import { loadScript } from './code-cache.ts';

/** Runs a script once and saves its code. `run` gives its result, and whether the cache was used. */
function openSavedScript() {
  const folder = makeTestFolder({ 'script.js': '() => "old"' });
  const [path, cache] = [join(folder, 'script.js'), join(folder, 'cache')];
  function run() {
    const { script, save } = loadScript(path, cache);
    const result = script.runInThisContext()();
    save();
    return [result, script.cachedDataRejected === false];
  }
  expect(run()).toEqual(['old', false]);
  return { path, cache, run };
}

test('saved code is used, and is not written again', () => {
  const { cache, run } = openSavedScript();
  const { ino } = statSync(cache);
  expect([run(), statSync(cache).ino]).toEqual([['old', true], ino]);
});

test('the code of an older source of the same length is replaced', () => {
  const { path, run } = openSavedScript();
  writeFileSync(path, '() => "new"');
  expect([run(), run()]).toEqual([
    ['new', false],
    ['new', true],
  ]);
});

test.for([
  ['is empty', (cache) => truncateSync(cache)],
  ['is cut short', (cache) => truncateSync(cache, statSync(cache).size - 1)],
  ['has a wrong byte', (cache) => writeFileSync(cache, readFileSync(cache, 'latin1').replace('old', 'odd'), 'latin1')],
  ['others can write to', (cache) => chmodSync(cache, 0o666)],
])('a cache that %s is not used, and is replaced', ([, spoil]) => {
  const { cache, run } = openSavedScript();
  spoil(cache);
  expect([run(), run()]).toEqual([
    ['old', false],
    ['old', true],
  ]);
});

test('a cache that cannot be written is no fault', () => {
  const { path } = openSavedScript();
  expect(loadScript(path, join(path, 'cache')).save).not.toThrow();
});
