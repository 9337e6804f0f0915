import type { OpenableExtension } from '../protocol/desktop/bridge.ts';

const MAX_STEM_LENGTH = 50;
const ZIP_SIGNATURE = 'PK\x03\x04';

/** The bytes that each file type starts with. Text formats have no signature. */
const FILE_SIGNATURES: Record<OpenableExtension, string | null> = {
  pdf: '%PDF-',
  png: '\x89PNG',
  jpg: '\xff\xd8\xff',
  gif: 'GIF8',
  webp: 'RIFF',
  xlsx: ZIP_SIGNATURE,
  docx: ZIP_SIGNATURE,
  pptx: ZIP_SIGNATURE,
  odt: ZIP_SIGNATURE,
  ods: ZIP_SIGNATURE,
  txt: null,
  md: null,
  csv: null,
};

/** Matches text that a desktop which sniffs contents would treat as a script, a launcher or a web page. */
const ACTIVE_TEXT =
  /^\s*(#!|<[a-z!?])|<(!doctype|html|head|title|script|style|svg|table|a\s+href)\b|^\[Desktop Entry\]/i;
const SNIFFED_BYTES = 4096;

/** Zip entries that hold macros. Entry names are stored uncompressed, so a byte search finds them. */
const MACRO_ENTRIES = ['vbaProject', 'macrosheets/', 'Basic/', 'Scripts/'];

/** Returns the last part of a sandbox path, without anything that a system could read as a path, stream or device. */
export function sanitizeFileName(name: string): string {
  const last = name.slice(name.lastIndexOf('/') + 1).replace(/[^\p{L}\p{M}\p{N} ._()+-]/gu, '_');
  return last.replace(/^(?=(con|prn|aux|nul|com.|lpt.) *(\.|$))|^\.*$/i, '_');
}

/** Returns a safe file name whose only extension is `type`. */
export function toSafeDocumentName(name: string, type: OpenableExtension): string {
  const stem = sanitizeFileName(name)
    .slice(0, -type.length - 1)
    .replaceAll('.', '_');
  return `${[...stem].slice(0, MAX_STEM_LENGTH).join('') || 'result'}.${type}`;
}

/**
 * Returns the reason why `bytes` are not the passive document that `type` claims, or null. This matters because some
 * desktops choose the program by a file's contents. The check catches disguised files and ordinary macros; it cannot
 * vouch for the program that opens the file.
 */
export function findUnsafeContent(bytes: Buffer, type: OpenableExtension): string | null {
  const signature = FILE_SIGNATURES[type];
  const start = bytes.subarray(0, SNIFFED_BYTES);
  if (signature === null) {
    const active = start.includes(0) || ACTIVE_TEXT.test(start.toString('utf8'));
    return active ? 'it does not look like plain text' : null;
  }
  if (!start.toString('latin1').startsWith(signature)) return `its contents are not those of a .${type} file`;
  return signature === ZIP_SIGNATURE && MACRO_ENTRIES.some((entry) => bytes.includes(entry)) ? 'it holds macros' : null;
}
