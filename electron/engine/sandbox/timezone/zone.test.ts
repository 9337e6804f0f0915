import { execFileSync } from 'node:child_process';
import { copyFileSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { makeTestFolder } from '../testing/local.ts';
import { buildTzifFromOffset } from './tzif.ts';
import { parseTimeZone, ZONEINFO } from './zone.ts';

/** Returns how the C library reads a zone file, in January and in July. */
function offsetsBy(file) {
  const path = join(makeTestFolder(), 'zone');
  writeFileSync(path, file);
  const options = { env: { TZ: `:${path}` }, input: '2027-01-15\n2027-07-15\n', encoding: 'utf8' } as const;
  return execFileSync('date', ['-f', '-', '+%z'], options).trim().replace('\n', ' ');
}

describe.runIf(process.platform === 'linux')('a value of TZ', () => {
  test.each([
    ['Europe/Berlin', 'Europe/Berlin', '+0100 +0200'],
    [':Asia/Tokyo', 'Asia/Tokyo', '+0900 +0900'],
    [`:${ZONEINFO}/Australia/Sydney`, 'Australia/Sydney', '+1100 +1000'],
    ['Asia/Calcutta', 'Asia/Calcutta', '+0530 +0530'],
    ['america/chicago', 'America/Chicago', '-0600 -0500'],
    ['JST-9', null, '+0900 +0900'],
    ['UTC+3', null, '-0300 -0300'],
    ['<+0545>-5:45', null, '+0545 +0545'],
    ['CET-1CEST,M3.5.0,M10.5.0/3', null, '+0100 +0200'],
    ['NZST-12NZDT,M9.5.0,M4.1.0/3', null, '+1300 +1200'],
    ['', 'UTC', '+0000 +0000'],
    ['Mars/Olympus', 'UTC', '+0000 +0000'],
  ])('%j is the zone %s, at %s', (value, name, offsets) => {
    const zone = parseTimeZone(value);
    expect([zone.name, offsetsBy(zone.file)]).toEqual([name, offsets]);
  });

  test('may name a link to a zone, a copy of one or a file of its own, but no other file is taken', () => {
    const folder = makeTestFolder({ secret: 'not a zone' });
    const own = buildTzifFromOffset('-03:10');
    symlinkSync(join(ZONEINFO, 'Asia/Tokyo'), join(folder, 'link'));
    copyFileSync(join(ZONEINFO, 'America/Chicago'), join(folder, 'copy'));
    writeFileSync(join(folder, 'own'), own);
    expect(['link', 'copy', 'own', 'secret'].map((name) => parseTimeZone(`:${join(folder, name)}`))).toEqual([
      { name: 'Asia/Tokyo', file: readFileSync(join(folder, 'link')) },
      { name: 'America/Chicago', file: readFileSync(join(folder, 'copy')) },
      { name: null, file: own },
      parseTimeZone(''),
    ]);
    expect(offsetsBy(own)).toBe('-0310 -0310');
  });
});
