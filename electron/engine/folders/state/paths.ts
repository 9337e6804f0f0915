import { isUtf8 } from 'node:buffer';

// A path is relative to its folder, with "/" between its parts. A byte of a name that is not UTF-8 is written as
// U+F700 plus its value, and a real character of that range as its three bytes. So every name is an ordinary string in
// JSON and SQLite, and maps back to the same bytes.
const ESCAPE = /[\uf780-\uf7ff]/;
const ESCAPE_BASE = 0xf700;

/** Linux allows 4,096 bytes. One more name is added, because a sandbox can list a path that is too long to open. */
const MAX_PATH_LENGTH = 4096 + 256;

export function decodePath(bytes: Buffer): string {
  const text = bytes.toString();
  if (isUtf8(bytes) && !ESCAPE.test(text)) return text;
  let result = '';
  for (let at = 0; at < bytes.length; ) {
    const length = [1, 2, 3, 4].find((count) => isUtf8(bytes.subarray(at, at + count)));
    const character = length && bytes.toString('utf8', at, at + length);
    const plain = character && !ESCAPE.test(character);
    result += plain ? character : String.fromCharCode(ESCAPE_BASE + bytes.readUInt8(at));
    at += plain ? length : 1;
  }
  return result;
}

/** Whether a text is the same to Node's own UTF-8 codec as to `decodePath` and `encodePath`. */
export function isPlainUtf8(text: string): boolean {
  return !/[\uf780-\uf7ff\ufffd]/.test(text);
}

export function encodePath(name: string): Buffer {
  if (!ESCAPE.test(name)) return Buffer.from(name);
  return Buffer.concat(
    [...name].map((character) =>
      ESCAPE.test(character) ? Buffer.of(character.charCodeAt(0) - ESCAPE_BASE) : Buffer.from(character),
    ),
  );
}

/** Whether the path stays below its folder and is written in its only valid spelling. */
export function isValidPath(path: string): boolean {
  if (path.length > MAX_PATH_LENGTH || path.includes('\0') || !path.isWellFormed()) return false;
  // Escapes can spell bytes that have a plain spelling too, and one path must never have two names.
  if (ESCAPE.test(path) && decodePath(encodePath(path)) !== path) return false;
  return path.split('/').every((part) => part !== '' && part !== '.' && part !== '..');
}

/** Returns `''` for a path at the top of the folder. */
export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf('/')));
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

export function joinPath(parent: string, name: string): string {
  return parent ? `${parent}/${name}` : name;
}

/** Lists a path's parent directories from the top down, without the folder's root. */
export function ancestorsOf(path: string): string[] {
  const ancestors: string[] = [];
  for (let end = path.indexOf('/'); end >= 0; end = path.indexOf('/', end + 1)) ancestors.push(path.slice(0, end));
  return ancestors;
}

/** Folds case and Unicode form, so that two names which some disk treats as the same become equal. */
export function foldName(name: string): string {
  return name.normalize('NFC').toUpperCase().toLowerCase();
}

/** macOS neither composes nor decomposes the characters of these ranges, such as the ohm sign. */
const COMPOSABLE_RUN = /[^\u2000-\u2fff\uf900-\ufaff\u{2f800}-\u{2faff}]+/gu;

/** Joins letters with their accents, as git does on macOS under `core.precomposeUnicode`. */
export function composePath(path: string): string {
  return /\P{ASCII}/u.test(path) ? path.replace(COMPOSABLE_RUN, (run) => run.normalize('NFC')) : path;
}

/** Says why Windows cannot have a file of this name. Returns null when it can. */
export function findWindowsNameProblem(name: string): string | null {
  if (/[<>:"|?*\\\p{Cc}]/u.test(name)) return 'Windows allows none of < > : " | ? * \\ in a name';
  if (/[. ]$/.test(name)) return 'on Windows a name cannot end in a dot or a space';
  if (/^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\.|$)/i.test(name))
    return 'Windows keeps this name for a device';
  return null;
}

/**
 * On Windows a backslash is a separator and ":" names a stream, so a plain name in the guest, such as `..\x`, could
 * mean another file, even outside the folder. This replaces both with a character under which Windows can neither find
 * nor create a file.
 */
export function escapeForWindows(path: string): string {
  return path.replace(/[\\:]/g, '|');
}
