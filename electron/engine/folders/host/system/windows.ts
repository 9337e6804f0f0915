import { constants } from 'node:fs';
import { open, readFile, unlink, writeFile } from 'node:fs/promises';
import { toNamespacedPath } from 'node:path';
import koffi from 'koffi';
import {
  type Attributes,
  FLAGS_ATTRIBUTE,
  fallbackOn,
  type SystemCalls,
  systemError,
  UNNAMED_PROGRAM,
} from './calls.ts';

/** This flag makes Node open a file without sharing, which fails while any other program has the file open. */
const UNSHARED = 0x10000000;
const DACL_SECURITY_INFORMATION = 4;
const FILE_WRITE_ATTRIBUTES = 0x100;
const SHARE_ALL = 7;
const OPEN_EXISTING = 3;
const FOLDERS_AND_LINKS_TOO = 0x02200000;
const INVALID_HANDLE = -1;
/** The flags for hidden, system and not-indexed files. */
const KEPT_FLAGS = 0x2006;
/** `WIN32_FIND_STREAM_DATA` is a size of 8 bytes, and then a name of up to 296 characters. */
const STREAM_DATA = { size: 600, name: 8 };
/** Windows counts time in steps of 100 nanoseconds from 1601. This is 1970 in those units. */
const EPOCH = 116_444_736_000_000_000n;

// The names of alternate data streams begin with a colon, so neither this name nor `FLAGS_ATTRIBUTE` can clash with
// one.
const ACL = 'acl';

const ERROR_CODES: Record<number, string> = {
  2: 'ENOENT',
  3: 'ENOENT',
  5: 'EACCES',
  17: 'EXDEV',
  32: 'EBUSY',
  80: 'EEXIST',
  112: 'ENOSPC',
  123: 'EINVAL',
  183: 'EEXIST',
};

function toLongPath(path: Buffer): string {
  return toNamespacedPath(path.toString());
}

export function createWindowsCalls(): SystemCalls {
  const [kernel, security] = [koffi.load('kernel32.dll'), koffi.load('advapi32.dll')];
  const getLastError = kernel.func('uint32_t GetLastError()');
  const moveFile = kernel.func('int MoveFileExW(str16, str16, uint32_t)');
  const getFlags = kernel.func('int32_t GetFileAttributesW(str16)');
  const setFlags = kernel.func('int SetFileAttributesW(str16, uint32_t)');
  const firstStream = kernel.func('intptr_t FindFirstStreamW(str16, int, void *, uint32_t)');
  const nextStream = kernel.func('int FindNextStreamW(intptr_t, void *)');
  const endStreams = kernel.func('int FindClose(intptr_t)');
  const createFile = kernel.func('intptr_t CreateFileW(str16, uint32_t, uint32_t, void *, uint32_t, uint32_t, void *)');
  const setFileTime = kernel.func('int SetFileTime(intptr_t, const void *, const void *, const void *)');
  const closeHandle = kernel.func('int CloseHandle(intptr_t)');
  const getAcl = security.func('int GetFileSecurityW(str16, uint32_t, void *, uint32_t, void *)');
  const setAcl = security.func('int SetFileSecurityW(str16, uint32_t, const void *)');

  function check(succeeded: unknown): void {
    if (!succeeded) throw systemError(ERROR_CODES[getLastError()] ?? 'UNKNOWN');
  }

  /** Returns null on a disk that has no ACLs. */
  function readAcl(path: string): Buffer | null {
    const needed = new Uint32Array(1);
    getAcl(path, DACL_SECURITY_INFORMATION, null, 0, needed);
    const acl = Buffer.alloc(needed[0] ?? 0);
    if (acl.length === 0) return null;
    check(getAcl(path, DACL_SECURITY_INFORMATION, acl, acl.length, needed));
    return acl;
  }

  function listStreams(path: string): string[] {
    const data = Buffer.alloc(STREAM_DATA.size);
    const search = firstStream(path, 0, data, 0);
    if (search === INVALID_HANDLE) return [];
    const names: string[] = [];
    do names.push(data.toString('utf16le', STREAM_DATA.name).split('\0')[0] ?? '');
    while (nextStream(search, data));
    endStreams(search);
    return names.filter((name) => name !== '::$DATA');
  }

  return {
    exchange: async () => false,
    async renameExclusive(from, to) {
      check(moveFile(toLongPath(from), toLongPath(to), 0));
      return true;
    },
    async readAttributes(bytes) {
      const path = toLongPath(bytes);
      const attributes: Attributes = {};
      for (const name of listStreams(path)) attributes[name] = await readFile(path + name, 'base64');
      const [flags, acl] = [getFlags(path), readAcl(path)];
      check(flags !== -1);
      if (flags & KEPT_FLAGS) attributes[FLAGS_ATTRIBUTE] = Buffer.from(String(flags & KEPT_FLAGS)).toString('base64');
      if (acl) attributes[ACL] = acl.toString('base64');
      return attributes;
    },
    async writeAttribute(bytes, name, value) {
      const path = toLongPath(bytes);
      if (name === FLAGS_ATTRIBUTE)
        check(setFlags(path, (getFlags(path) & ~KEPT_FLAGS) | Number(value?.toString() ?? 0)));
      else if (name === ACL) check(!value || setAcl(path, DACL_SECURITY_INFORMATION, value));
      else await (value ? writeFile(path + name, value) : unlink(path + name));
    },
    async setTimes(path, { accessed, modified, created }) {
      const handle = createFile(
        toLongPath(path),
        FILE_WRITE_ATTRIBUTES,
        SHARE_ALL,
        null,
        OPEN_EXISTING,
        FOLDERS_AND_LINKS_TOO,
        null,
      );
      check(handle !== INVALID_HANDLE);
      try {
        const times = [created, accessed, modified].map((time) =>
          time ? BigInt64Array.of(time / 100n + EPOCH) : null,
        );
        check(setFileTime(handle, ...times));
      } finally {
        closeHandle(handle);
      }
    },
    findWriter: (path) =>
      open(path, constants.O_RDONLY | UNSHARED).then(
        (file) => file.close().then(() => null),
        fallbackOn(['EBUSY'], UNNAMED_PROGRAM),
      ),
    openExclusive: (path) => open(path, constants.O_RDWR | UNSHARED),
  };
}
