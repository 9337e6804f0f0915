import type { Picture } from '../../store/tables/pictures.ts';

/** Every provider accepts pictures up to this size, even with many in one request. */
const MAX_SIDE_PIXELS = 2000;
export const MAX_PICTURE_BYTES = 3_500_000;

const PNG_HEADER = Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex');

export function readJpegSize(bytes: Buffer): number[] | null {
  for (let at = 2; at + 9 <= bytes.length && bytes[at] === 0xff; at += 2 + bytes.readUInt16BE(at + 2)) {
    // These markers start a baseline, an extended and a progressive frame.
    if ([0xc0, 0xc1, 0xc2].includes(bytes[at + 1] ?? 0))
      return [bytes.readUInt16BE(at + 5), bytes.readUInt16BE(at + 7)];
  }
  return null;
}

/**
 * Returns the bytes as a picture if a model can take them unchanged, or null. The host reads only the header, and never
 * decodes.
 */
export function parsePicture(bytes: Buffer): Picture | null {
  const isPng = bytes.length >= 24 && bytes.subarray(0, PNG_HEADER.length).equals(PNG_HEADER);
  const isJpeg = bytes[0] === 0xff && bytes[1] === 0xd8;
  const sides = isPng ? [bytes.readUInt32BE(16), bytes.readUInt32BE(20)] : isJpeg ? readJpegSize(bytes) : null;
  if (bytes.length > MAX_PICTURE_BYTES || !sides?.every((side) => side > 0 && side <= MAX_SIDE_PIXELS)) return null;
  return { mediaType: isPng ? 'image/png' : 'image/jpeg', bytes };
}
