import { execFile } from 'node:child_process';
import { constants } from 'node:fs';
import { lstat, open } from 'node:fs/promises';
import koffi from 'koffi';
import { fallbackOn, type SystemCalls } from './calls.ts';
import {
  bindLibraryCall,
  cacheWriters,
  cString,
  lastError,
  readExtendedAttributes,
  timespecs,
  UNSUPPORTED_CODES,
  type Writers,
} from './posix.ts';

const AT_FDCWD = -2;
const AT_SYMLINK_NOFOLLOW = 0x20;
const RENAME = { swap: 2, exclusive: 4 };
const XATTR_NOFOLLOW = 1;
const ACL_TYPE_EXTENDED = 0x100;
/** The attribute name that stands for a file's ACL. The system keeps the ACL in a hidden attribute of this name. */
const ACL = 'com.apple.system.Security';
/** The system sets these attributes itself, and lets no program write them. */
const SYSTEM_OWNED = /^com\.apple\.(provenance|macl|rootless|system\.)/;

/** Parses the output of `lsof -F pcfaDi`, which has one field per line, named by the line's first letter. */
export function parseLsofOutput(listing: string): Writers {
  const writers: Writers = new Map();
  const fields: Record<string, string> = {};
  for (const line of listing.split('\n')) {
    fields[line.charAt(0)] = line.slice(1);
    if (line.startsWith('f')) Object.assign(fields, { a: '', D: '' });
    if (line.startsWith('i') && fields.D && /[wu]/.test(fields.a ?? ''))
      writers.set(`${BigInt(fields.D)}:${fields.i}`, `${fields.c} (process ${fields.p})`);
  }
  return writers;
}

function listWriters(): Promise<Writers> {
  return new Promise((resolve, reject) => {
    // lsof exits with 1 whenever it cannot inspect some process, so only an empty listing or a timeout is a failure.
    execFile('/usr/sbin/lsof', ['-nPw', '-F', 'pcfaDi'], { maxBuffer: 1 << 28, timeout: 60_000 }, (error, listing) => {
      if (listing && !error?.killed) resolve(parseLsofOutput(listing));
      else reject(Object.assign(new Error('lsof failed'), { code: 'EIO' }));
    });
  });
}

/** Binds the calls that read and write a file's ACL in the system's text form. */
function bindAclCalls(): { read(path: Buffer): string | null; write(path: Buffer, text: Buffer | null): void } {
  const library = koffi.load(null);
  const get = library.func('void *acl_get_link_np(const void *, int)');
  const set = library.func('int acl_set_link_np(const void *, int, void *)');
  const toText = library.func('void *acl_to_text(void *, void *)');
  const fromText = library.func('void *acl_from_text(const void *)');
  const empty = library.func('void *acl_init(int)');
  const free = library.func('int acl_free(void *)');
  return {
    read(path) {
      const acl = get(cString(path), ACL_TYPE_EXTENDED);
      if (!acl) return null;
      const pointer = toText(acl, null);
      const text = pointer ? (koffi.decode(pointer, 'char', -1) as string) : null;
      for (const each of [pointer, acl]) if (each) free(each);
      return text;
    },
    write(path, text) {
      const acl = text ? fromText(cString(text)) : empty(0);
      const error = !acl || set(cString(path), ACL_TYPE_EXTENDED, acl) !== 0 ? lastError() : null;
      if (acl) free(acl);
      if (error) throw error;
    },
  };
}

export function createMacosCalls(): SystemCalls {
  const renamex = bindLibraryCall('int renamex_np(const void *, const void *, unsigned int)');
  const listxattr = bindLibraryCall('intptr_t listxattr(const void *, void *, size_t, int)');
  const getxattr = bindLibraryCall('intptr_t getxattr(const void *, const void *, void *, size_t, uint32_t, int)');
  const setxattr = bindLibraryCall('int setxattr(const void *, const void *, const void *, size_t, uint32_t, int)');
  const removexattr = bindLibraryCall('int removexattr(const void *, const void *, int)');
  const utimensat = bindLibraryCall('int utimensat(int, const void *, const void *, int)');
  const acl = bindAclCalls();
  const nameWriter = cacheWriters(listWriters);

  const rename = (from: Buffer, to: Buffer, flags: number): Promise<boolean> =>
    renamex(cString(from), cString(to), flags).then(() => true, fallbackOn(UNSUPPORTED_CODES, false));

  return {
    exchange: (from, to) => rename(from, to, RENAME.swap),
    renameExclusive: (from, to) => rename(from, to, RENAME.exclusive),
    async readAttributes(path) {
      const attributes = await readExtendedAttributes(
        (buffer, size) => listxattr(cString(path), buffer, size, XATTR_NOFOLLOW),
        (name, buffer, size) => getxattr(cString(path), name, buffer, size, 0, XATTR_NOFOLLOW),
        SYSTEM_OWNED,
      );
      const text = acl.read(path);
      return text ? { ...attributes, [ACL]: Buffer.from(text).toString('base64') } : attributes;
    },
    async writeAttribute(path, name, value) {
      if (name === ACL) acl.write(path, value);
      else if (value) await setxattr(cString(path), cString(name), value, value.length, 0, XATTR_NOFOLLOW);
      else await removexattr(cString(path), cString(name), XATTR_NOFOLLOW);
    },
    async setTimes(path, { accessed, modified, created }) {
      // Setting an earlier modification time also lowers the creation time, which then stays there.
      for (const time of created ? [created, modified] : [modified])
        await utimensat(AT_FDCWD, cString(path), timespecs(accessed, time), AT_SYMLINK_NOFOLLOW);
    },
    async findWriter(path) {
      const stats = await lstat(path, { bigint: true });

      // A program in the cached listing may have closed the file since, so a fresh listing must confirm it.
      return (await nameWriter(stats, false)) && (await nameWriter(stats, true));
    },
    openExclusive: (path) => open(path, constants.O_RDWR | constants.O_NOFOLLOW | constants.O_NONBLOCK),
  };
}
