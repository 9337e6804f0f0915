import { execFile, spawnSync } from 'node:child_process';
import { readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { getOrCreate } from '../../base/collections.ts';
import { orNull } from '../../base/errors.ts';
import { readTextOrEmptySync } from '../../base/files.ts';
import { buildTzifFromOffset, buildTzifFromRule, TZIF_MAGIC } from './tzif.ts';

export const ZONEINFO = '/usr/share/zoneinfo';
const MAX_FILE_BYTES = 64 * 1024;
const NAME_IN_PATH = /\/zoneinfo[^/]*\/(?:posix\/|right\/)?(.+)$/;
const WINDOWS_RECHECK_MS = 60_000;
const DATE_DEADLINE_MS = 5000;

export interface TimeZone {
  /** The name in the tz database, perhaps a legacy one. It is null for a POSIX rule or a custom zone file. */
  name: string | null;
  /** The zone file. If this computer has none for the name, a generated file holds only the current offset. */
  file: Buffer;
}

const UTC: TimeZone = { name: 'UTC', file: buildTzifFromOffset('+00:00') };

/** The contents are sent into sandboxes, so anything other than a zone file counts as missing. */
function readZoneFile(path: string): Buffer | null {
  const stats = orNull(() => statSync(path));
  const file = stats?.isFile() && stats.size <= MAX_FILE_BYTES ? orNull(() => readFileSync(path)) : null;
  return file?.toString('latin1', 0, TZIF_MAGIC.length) === TZIF_MAGIC ? file : null;
}

/** Formatters are slow to make, and each running VM asks for the zone every second. */
const formats = new Map<string, Intl.DateTimeFormat | null>();

/** Returns null for a name that Node does not know. */
function getFormatter(timeZone: string): Intl.DateTimeFormat | null {
  return getOrCreate(formats, timeZone, () => {
    const format = orNull(() => new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' }));
    // Node also accepts a bare offset as a zone, but that is not a name.
    return /^[A-Za-z]/.test(timeZone) ? format : null;
  });
}

/** Returns a named zone's current offset from UTC, such as `+05:30`. */
export function getUtcOffset(name: string): string {
  return /GMT([+-]\d\d:\d\d)/.exec(getFormatter(name)?.format(Date.now()) ?? '')?.[1] ?? '+00:00';
}

/**
 * Returns the current offset of a zone that has no name. Node misreads most POSIX rules and zone files, so this asks the
 * system's `date`. On Windows it falls back to Node.
 */
export function readSystemOffset(): string {
  const { stdout } = spawnSync('/bin/date', ['+%z'], { encoding: 'utf8', timeout: DATE_DEADLINE_MS });
  const [, hours = '+00', minutes = '00'] = /([+-]\d\d)(\d\d)/.exec(stdout || new Date().toTimeString()) ?? [];
  return `${hours}:${minutes}`;
}

let lastCopy: TimeZone | null = null;

/** Some systems copy a zone's file instead of linking to it. Programs that use ICU need the name for summer time. */
function findNameByContent(file: Buffer): string | null {
  if (!lastCopy?.file.equals(file)) {
    const table = readTextOrEmptySync(join(ZONEINFO, 'zone.tab'));
    const names = [
      'UTC',
      ...table.split('\n').flatMap((line) => (line.startsWith('#') ? [] : (line.split('\t')[2] ?? []))),
    ];
    const name = names.find((each) => readZoneFile(join(ZONEINFO, each))?.equals(file) && getFormatter(each));
    lastCopy = { name: name ?? null, file };
  }
  return lastCopy.name;
}

function loadZoneFromFile(path: string): TimeZone | null {
  const file = readZoneFile(path);
  if (!file) return null;
  const paths = [path, orNull(() => readlinkSync(path)), orNull(() => realpathSync(path))];
  const name = paths.map((each) => NAME_IN_PATH.exec(each ?? '')?.[1]).find((each) => each && getFormatter(each));
  return { name: name ?? findNameByContent(file), file };
}

/** Handles a name that has no file here. Windows has no zone files, and some systems leave out the legacy ones. */
function loadZoneByName(given: string): TimeZone | null {
  const name = getFormatter(given)?.resolvedOptions().timeZone;
  return name ? { name, file: readZoneFile(join(ZONEINFO, name)) ?? buildTzifFromOffset(getUtcOffset(name)) } : null;
}

/** Parses a value of `TZ`. As in the C library, an invalid value means UTC. */
export function parseTimeZone(value: string): TimeZone {
  const text = value.replace(/^:/, '');
  const known = loadZoneFromFile(isAbsolute(text) ? text : join(ZONEINFO, text)) ?? loadZoneByName(text);
  if (known) return known;
  const file = buildTzifFromRule(text);
  return file ? { name: null, file } : UTC;
}

let windowsZone: { name: string; checkedAt: number } | null = null;

/** Node asks Windows for its zone only once, so a new process is asked from time to time, in the background. */
function getWindowsZoneName(): string {
  windowsZone ??= { name: new Intl.DateTimeFormat().resolvedOptions().timeZone, checkedAt: Date.now() };
  const known = windowsZone;
  if (Date.now() - known.checkedAt > WINDOWS_RECHECK_MS) {
    known.checkedAt = Date.now();
    const args = ['-p', 'new Intl.DateTimeFormat().resolvedOptions().timeZone'];
    execFile(process.execPath, args, { windowsHide: true, timeout: WINDOWS_RECHECK_MS }, (error, name) => {
      if (!error) known.name = name.trim();
    });
  }
  return known.name;
}

/** Reads the engine's `TZ`, or else the system's setting. The result is not cached, since the user may travel. */
export function readUserTimeZone(): TimeZone {
  return parseTimeZone(process.env.TZ ?? (process.platform === 'win32' ? getWindowsZoneName() : '/etc/localtime'));
}
