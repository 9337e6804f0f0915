import type { BufferedReader } from '../../base/buffered-reader.ts';
import { BlockedError } from '../address-guard.ts';
import type { ServerState } from './server-state.ts';

export const MAX_HEAD_LENGTH = 65_536;
const REQUEST_LINE = /^([\w!#$%&'*+.^`|~-]+) ([!-~\x80-\xff]+) HTTP\/1\.[01]$/;
const HEADER_LINE = /^([\w!#$%&'*+.^`|~-]+):([\t -~\x80-\xff]*)$/;
const CHUNK_LINE = /^([\da-f]{1,12})(?:;[\t -~]*)?$/i;

/** Anything that two servers might parse differently is refused, since a second request could be smuggled in it. */
function unreadableRequest(): BlockedError {
  return new BlockedError('Its HTTP request could not be read.');
}

async function takeLine(reader: BufferedReader, maxLength = MAX_HEAD_LENGTH): Promise<string> {
  const line = (await reader.takeLine(maxLength))?.toString('latin1');
  if (!line?.endsWith('\r\n')) throw unreadableRequest();
  return line.slice(0, -2);
}

/** Reads up to an empty line. Returns the lines before it, and the bytes including it. */
async function takeHeaderBlock(reader: BufferedReader): Promise<{ lines: string[]; bytes: Buffer }> {
  const lines: string[] = [];
  for (let left = MAX_HEAD_LENGTH; lines.at(-1) !== ''; ) {
    const line = await takeLine(reader, left);
    lines.push(line);
    left -= line.length + 2;
  }
  return { lines: lines.slice(0, -1), bytes: Buffer.from(`${lines.join('\r\n')}\r\n`, 'latin1') };
}

/** Parses header lines, and returns a function that gives all values of a header. */
function parseHeaders(lines: readonly string[]): (name: string) => string[] {
  const fields = lines.map((line) => {
    const [, name, value = ''] = HEADER_LINE.exec(line) ?? [];
    if (!name) throw unreadableRequest();
    return { name: name.toLowerCase(), value: value.replace(/^[\t ]+/, '').trimEnd() };
  });
  return (wanted) => fields.filter(({ name }) => name === wanted).map(({ value }) => value);
}

async function* relayChunkedBody(
  reader: BufferedReader,
  checkHost: (authority: string) => void,
): AsyncGenerator<Buffer> {
  while (await reader.waitFor(1)) {
    const line = await takeLine(reader);
    const size = Number.parseInt(CHUNK_LINE.exec(line)?.[1] ?? '', 16);
    if (Number.isNaN(size)) throw unreadableRequest();
    yield Buffer.from(`${line}\r\n`, 'latin1');
    if (size === 0) {
      const trailers = await takeHeaderBlock(reader);
      for (const host of parseHeaders(trailers.lines)('host')) checkHost(host);
      return yield trailers.bytes;
    }
    yield* reader.stream(size);
    if (!(await reader.waitFor(1))) return;
    if ((await takeLine(reader)) !== '') throw unreadableRequest();
    yield Buffer.from('\r\n');
  }
}

/** Relays plain HTTP, and checks the host that each request on the connection names. */
export async function* relayHttp(
  reader: BufferedReader,
  serverState: ServerState,
  checkHost: (authority: string) => void,
): AsyncGenerator<Buffer> {
  for (let isFirst = true; await reader.waitFor(1); isFirst = false) {
    const { lines, bytes } = await takeHeaderBlock(reader);
    // Some clients send an extra line break after a body.
    if (lines.length === 0) continue;
    const [, method, target = ''] = REQUEST_LINE.exec(lines[0] ?? '') ?? [];
    if (!method) throw unreadableRequest();
    const header = parseHeaders(lines.slice(1));
    const inTarget = /^[/*]/.test(target) ? [] : [/^(?:\w+:\/\/)?([^/?]*)/.exec(target)?.[1] ?? ''];
    for (const authority of [...header('host'), ...inTarget]) checkHost(authority);

    const [lengths, codings] = [header('content-length'), header('transfer-encoding')];
    const [length = '0', coding = 'chunked'] = [lengths[0], codings[0]];
    if (lengths.length + codings.length > 1 || !/^\d{1,15}$/.test(length) || coding.toLowerCase() !== 'chunked')
      throw unreadableRequest();
    const upgrades = header('upgrade');
    // HTTP/2 requests name their own hosts, so the offer to upgrade is removed. Clients must cope with it being
    // ignored.
    const offersHttp2 = upgrades.some((protocols) => /h2|http|tls/i.test(protocols));
    // Only the first response on a connection can be told apart from the body of another response.
    if (!isFirst && upgrades.length > 0 && !offersHttp2)
      throw new BlockedError('A WebSocket without TLS must be the first request of its connection.');
    const kept = lines.filter((line) => !/^upgrade:/i.test(line));
    yield offersHttp2 ? Buffer.from(`${kept.join('\r\n')}\r\n\r\n`, 'latin1') : bytes;
    yield* codings.length > 0 ? relayChunkedBody(reader, checkHost) : reader.stream(Number(length));

    if (upgrades.length === 0 || offersHttp2 || !(await reader.waitFor(1))) continue;
    await serverState.responded;
    if (/^HTTP\/1\.[01] 101/.test(serverState.firstBytes)) return yield* reader.stream();
  }
}
