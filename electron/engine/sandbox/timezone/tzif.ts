// TZif (RFC 9636) is the format of the files in /usr/share/zoneinfo.

export const TZIF_MAGIC = 'TZif';

const NAME = '[A-Za-z]{3,}|<[A-Za-z0-9+-]{3,}>';
const TIME = String.raw`[+-]?\d{1,3}(?::\d\d){0,2}`;
const CHANGE = String.raw`,(?:M\d{1,2}\.\d\.\d|J?\d{1,3})(?:/${TIME})?`;
/**
 * Matches a POSIX rule, such as `JST-9` or `CET-1CEST,M3.5.0,M10.5.0/3`, and captures standard time's name and offset.
 */
const RULE = new RegExp(`^(${NAME})(${TIME})(?:(?:${NAME})(?:${TIME})?(?:${CHANGE}${CHANGE})?)?$`);

/** Builds a header and its data for one local time type that begins in 1970. `timeBytes` is a timestamp's size. */
function buildDataBlock(abbreviation: string, secondsEast: number, timeBytes: number): Buffer {
  const header = Buffer.alloc(44);
  header.write(`${TZIF_MAGIC}3`);
  // These are the counts of transitions, of local time types, and of the abbreviations' bytes.
  header.writeUInt32BE(1, 32);
  header.writeUInt32BE(1, 36);
  header.writeUInt32BE(abbreviation.length + 1, 40);
  // glibc follows the file's closing rule only after its last transition, so there has to be one.
  const transition = Buffer.alloc(timeBytes + 1);
  const kind = Buffer.alloc(6);
  kind.writeInt32BE(secondsEast);
  return Buffer.concat([header, transition, kind, Buffer.from(`${abbreviation}\0`)]);
}

function buildTzif(abbreviation: string, secondsEast: number, rule: string): Buffer {
  const blocks = [4, 8].map((timeBytes) => buildDataBlock(abbreviation, secondsEast, timeBytes));
  return Buffer.concat([...blocks, Buffer.from(`\n${rule}\n`)]);
}

/** Reads `[+-]hh[:mm[:ss]]`. */
function parseSeconds(time: string): number {
  const [hours = 0, minutes = 0, seconds = 0] = time.split(':').map((part) => Math.abs(Number(part)));
  return (time.startsWith('-') ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
}

/** Returns null if the text is not a POSIX rule. */
export function buildTzifFromRule(rule: string): Buffer | null {
  const [, name, west] = RULE.exec(rule) ?? [];
  return name && west ? buildTzif(name.replace(/[<>]/g, ''), -parseSeconds(west), rule) : null;
}

/** Builds a zone file with a fixed offset from UTC, such as `+05:30`. */
export function buildTzifFromOffset(offset: string): Buffer {
  const abbreviation = offset.replace(':', '');
  // A POSIX rule counts offsets westward, so the sign is reversed.
  const west = `${offset.startsWith('-') ? '' : '-'}${offset.slice(1)}`;
  return buildTzif(abbreviation, parseSeconds(offset), `<${abbreviation}>${west}`);
}
