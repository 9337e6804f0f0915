import { createPublicKey, type KeyObject, verify } from 'node:crypto';

// As much of OpenPGP (RFC 4880) as it takes to check a Debian archive's InRelease against a key that we carry.

const SIGNATURE = 2;
const KEYS = [6, 14];
const RSA = 1;
const OVER_TEXT = 1;
const HASHES: Record<number, string> = { 8: 'sha256', 9: 'sha384', 10: 'sha512' };
const CLEARSIGNED =
  /^-----BEGIN PGP SIGNED MESSAGE-----\n(?:Hash: .*\n)*\n([\s\S]*?)\n(-----BEGIN PGP SIGNATURE-----\n[\s\S]*)$/;

/** Where a packet's body starts, and its length. */
function headerOf(bytes: Buffer): { tag: number; start: number; length: number } {
  const first = bytes.readUInt8(0);
  if (!(first & 0x40)) {
    const width = 1 << (first & 3);
    return { tag: (first >> 2) & 15, start: 1 + width, length: bytes.readUIntBE(1, width) };
  }
  const [tag, short] = [first & 63, bytes.readUInt8(1)];
  if (short < 192) return { tag, start: 2, length: short };
  if (short < 224) return { tag, start: 3, length: bytes.readUInt16BE(1) - (192 << 8) + 192 };
  return { tag, start: 6, length: bytes.readUInt32BE(2) };
}

function* packetsOf(armoured: string): Generator<{ tag: number; body: Buffer }> {
  let bytes = Buffer.from(/\n\n([\w+/\n]+)/.exec(armoured)?.[1] ?? '', 'base64');
  while (bytes.length > 0) {
    const { tag, start, length } = headerOf(bytes);
    yield { tag, body: bytes.subarray(start, start + length) };
    bytes = bytes.subarray(start + length);
  }
}

/** A large number: its length in bits, then its bytes. */
function numberAt(bytes: Buffer, offset: number): Buffer {
  return bytes.subarray(offset + 2, offset + 2 + Math.ceil(bytes.readUInt16BE(offset) / 8));
}

/** The RSA keys and subkeys in a key file. The file is trusted as a whole, so its own signatures are not read. */
export function keysIn(armoured: string): KeyObject[] {
  return [...packetsOf(armoured)]
    .filter(({ tag, body }) => KEYS.includes(tag) && body[0] === 4 && body[5] === RSA)
    .map(({ body }) => {
      const modulus = numberAt(body, 6);
      const [n, e] = [modulus, numberAt(body, 8 + modulus.length)].map((number) => number.toString('base64url'));
      return createPublicKey({ format: 'jwk', key: { kty: 'RSA', n, e } });
    });
}

function signs(signature: Buffer, text: Buffer, key: KeyObject): boolean {
  const hash = HASHES[signature.readUInt8(3)];
  if (signature[0] !== 4 || signature[1] !== OVER_TEXT || signature[2] !== RSA || !hash) return false;
  const hashed = signature.subarray(0, 6 + signature.readUInt16BE(4));
  const trailer = Buffer.from([4, 255, 0, 0, 0, 0]);
  trailer.writeUInt32BE(hashed.length, 2);
  // After the hashed part come the unhashed part with its length, and two bytes of the digest.
  const value = numberAt(signature, hashed.length + 2 + signature.readUInt16BE(hashed.length) + 2);
  const padding = Buffer.alloc((key.asymmetricKeyDetails?.modulusLength ?? 0) / 8);
  const padded = Buffer.concat([padding.subarray(value.length), value]);
  return verify(hash, Buffer.concat([text, hashed, trailer]), key, padded);
}

/** The text that one of the keys signed, and nothing around it. Null when none did. */
export function signedText(document: Buffer, keys: readonly KeyObject[]): string | null {
  const [, escaped, signatures] = CLEARSIGNED.exec(document.toString('latin1')) ?? [];
  if (escaped === undefined || signatures === undefined) return null;
  const lines = escaped.split('\n').map((line) => line.replace(/^- /, '').replace(/(?<![ \t])[ \t]+$/, ''));
  const text = Buffer.from(lines.join('\r\n'), 'latin1');
  try {
    for (const { tag, body } of packetsOf(signatures))
      if (tag === SIGNATURE && keys.some((key) => signs(body, text, key))) return lines.join('\n');
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  return null;
}
