import { isUtf8 } from 'node:buffer';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';

/** Replaces text in a file's bytes and leaves every other byte as it was, or throws why it cannot. */
export function editBytes(bytes: Buffer, oldText: string, newText: string, all: boolean): Buffer {
  const refuse = (why: string): Failure => new Failure('file_refused', `Nothing was changed: ${why}`);
  if (bytes.includes(0)) throw refuse('the file is binary or UTF-16. Use bash for it.');
  if (!isUtf8(bytes) && Buffer.byteLength(oldText + newText) !== (oldText + newText).length) {
    throw refuse('the file is not UTF-8, so only plain ASCII can be edited in it. Use bash, and keep its encoding.');
  }
  // One character a byte.
  const text = bytes.toString('latin1');
  const usesCrlf = text.includes('\r\n') && !/(?<!\r)\n/.test(text);
  const spell = (piece: string): string =>
    Buffer.from(usesCrlf ? piece.replace(/\r?\n/g, '\r\n') : piece).toString('latin1');
  const pieces = text.split(spell(oldText));
  if (pieces.length === 1) throw refuse('old_text is not in the file. Read it again, and copy the text exactly.');
  if (pieces.length > 2 && !all)
    throw refuse(`old_text is in the file ${pieces.length - 1} times. Include more around it, or set replace_all.`);
  if (text.length + (pieces.length - 1) * (spell(newText).length - spell(oldText).length) > LIMITS.textFile) {
    throw refuse(`the file would be larger than ${LIMITS.textFile / 1024 / 1024} MB. Use bash for it.`);
  }
  return Buffer.from(pieces.join(spell(newText)), 'latin1');
}
