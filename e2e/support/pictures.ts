import { crc32, deflateSync } from 'node:zlib';

/** Returns a PNG picture in one colour. */
export function png(width, height, colour = [76, 91, 212]) {
  const word = (number) => Buffer.from(number.toString(16).padStart(8, '0'), 'hex');
  const chunk = (type, data) => {
    const body = Buffer.concat([Buffer.from(type), data]);
    return [word(data.length), body, word(crc32(body))];
  };
  const line = Buffer.concat([Buffer.from([0]), Buffer.alloc(width * 3, Buffer.from(colour))]);
  return Buffer.concat([
    Buffer.from('89504e470d0a1a0a', 'hex'),
    ...chunk('IHDR', Buffer.concat([word(width), word(height), Buffer.from([8, 2, 0, 0, 0])])),
    ...chunk('IDAT', deflateSync(Buffer.alloc(line.length * height, line))),
    ...chunk('IEND', Buffer.alloc(0)),
  ]);
}
