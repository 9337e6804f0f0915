import { constants } from 'node:fs';
import { type FileHandle, lstat, open, readdir, readFile, readlink, stat, statfs } from 'node:fs/promises';
import { constants as system } from 'node:os';
import koffi from 'koffi';
import { fallbackOn, type SystemCalls, systemError, UNNAMED_PROGRAM } from './calls.ts';
import {
  bindLibraryCall,
  cacheWriters,
  cString,
  readExtendedAttributes,
  timespecs,
  UNSUPPORTED_CODES,
  type Writers,
} from './posix.ts';

const AT_FDCWD = -100;
const AT_SYMLINK_NOFOLLOW = 0x100;
const RENAME = { noReplace: 1, exchange: 2 };
const FCNTL = { setSignal: 10, setLease: 1024 };
const LEASE = { read: 0, write: 1, none: 2 };
/** NFS, CIFS and SMB2 refuse any lease that their server has not granted, so a refusal there proves nothing. */
const NETWORK_DISKS = new Set([0x6969, 0xff534d42, 0xfe534d42]);
/** These attributes vouch for a file's contents or give it privileges, so they must not be copied to other contents. */
const SYSTEM_OWNED = /^security\.(capability|ima|evm)$/;

async function addWrittenFiles(pid: string, writers: Writers): Promise<void> {
  const name = (await readFile(`/proc/${pid}/comm`, 'utf8')).trim();
  const add = async (descriptor: string): Promise<void> => {
    const link = `/proc/${pid}/fd/${descriptor}`;
    // The permissions of the descriptor's link show how the file was opened.
    if (!((await lstat(link)).mode & constants.S_IWUSR) || !(await readlink(link)).startsWith('/')) return;
    const { dev, ino } = await stat(link, { bigint: true });
    writers.set(`${dev}:${ino}`, `${name} (process ${pid})`);
  };
  await Promise.allSettled((await readdir(`/proc/${pid}/fd`)).map(add));
}

/** This misses the programs of other accounts, which /proc does not show. */
async function listWriters(): Promise<Writers> {
  const writers: Writers = new Map();
  const pids = (await readdir('/proc')).filter((name) => /^\d+$/.test(name));
  await Promise.allSettled(pids.map((pid) => addWrittenFiles(pid, writers)));
  return writers;
}

/** `bind` makes a function of the C library callable, and `openToAsk` opens a file to ask who is writing to it. */
export function createLinuxCalls(bind = bindLibraryCall, openToAsk = open): SystemCalls {
  const renameat2 = bind('int renameat2(int, const void *, int, const void *, unsigned int)');
  const listxattr = bind('intptr_t llistxattr(const void *, void *, size_t)');
  const getxattr = bind('intptr_t lgetxattr(const void *, const void *, void *, size_t)');
  const setxattr = bind('int lsetxattr(const void *, const void *, const void *, size_t, int)');
  const removexattr = bind('int lremovexattr(const void *, const void *)');
  const utimensat = bind('int utimensat(int, const void *, const void *, int)');
  const fcntl = koffi.load(null).func('int fcntl(int, int, long)');
  const nameWriter = cacheWriters(listWriters);

  const rename = (from: Buffer, to: Buffer, flags: number): Promise<boolean> =>
    renameat2(AT_FDCWD, cString(from), AT_FDCWD, cString(to), flags).then(
      () => true,
      fallbackOn(UNSUPPORTED_CODES, false),
    );

  /**
   * The kernel grants a read lease only if nobody has the file open or mapped for writing, and a write lease only if
   * nobody else has it open at all. This covers every account and container, but only the file's owner may ask.
   */
  async function tryLease(file: FileHandle, path: Buffer, kind: number): Promise<'granted' | 'refused' | 'unknown'> {
    // The default signal for a broken lease would kill the engine, whereas SIGURG is ignored.
    fcntl(file.fd, FCNTL.setSignal, system.signals.SIGURG);
    if (fcntl(file.fd, FCNTL.setLease, kind) === 0) {
      if (kind === LEASE.read) fcntl(file.fd, FCNTL.setLease, LEASE.none);
      return 'granted';
    }
    return koffi.errno() === system.errno.EAGAIN && !NETWORK_DISKS.has((await statfs(path)).type)
      ? 'refused'
      : 'unknown';
  }

  return {
    exchange: (from, to) => rename(from, to, RENAME.exchange),
    renameExclusive: (from, to) => rename(from, to, RENAME.noReplace),
    readAttributes: (path) =>
      readExtendedAttributes(
        (buffer, size) => listxattr(cString(path), buffer, size),
        (name, buffer, size) => getxattr(cString(path), name, buffer, size),
        SYSTEM_OWNED,
      ),
    async writeAttribute(path, name, value) {
      if (value) await setxattr(cString(path), cString(name), value, value.length, 0);
      else await removexattr(cString(path), cString(name));
    },
    async setTimes(path, { accessed, modified }) {
      await utimensat(AT_FDCWD, cString(path), timespecs(accessed, modified), AT_SYMLINK_NOFOLLOW);
    },
    async findWriter(path) {
      await using file = await openToAsk(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
      const answer = await tryLease(file, path, LEASE.read);
      if (answer === 'granted') return null;
      const stats = await file.stat({ bigint: true });

      if (answer === 'refused')
        return (await nameWriter(stats, false)) ?? (await nameWriter(stats, true)) ?? UNNAMED_PROGRAM;
      // A program in the cached listing may have closed the file since, so a fresh listing must confirm it.
      return (await nameWriter(stats, false)) && (await nameWriter(stats, true));
    },
    async openExclusive(path) {
      const file = await open(path, constants.O_RDWR | constants.O_NOFOLLOW | constants.O_NONBLOCK);
      if ((await tryLease(file, path, LEASE.write).catch(() => 'unknown')) !== 'refused') return file;
      await file.close();
      throw systemError('EBUSY');
    },
  };
}
