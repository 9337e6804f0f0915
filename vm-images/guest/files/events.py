"""What the kernel says has happened on the copies' disk, by fanotify. It only tells where to look."""

from __future__ import annotations

import ctypes
import fcntl
import os
import re
import select
import struct
import termios

import layer
from places import WORK

MODIFY, ATTRIB, CLOSE_WRITE, MOVE_SELF, OVERFLOW, ONDIR = 0x2, 0x4, 0x8, 0x800, 0x4000, 0x40000000
# Moved from, moved to, created, deleted.
NAMING = 0x40 | 0x80 | 0x100 | 0x200
# Closed on exec and not blocking. Events name the file, its directory, and its name there.
INIT_FLAGS = 0x1 | 0x2 | 0x200 | 0x400 | 0x800
MARK_FILESYSTEM = 0x1 | 0x100
AT_FDCWD = -100
FILE_INFO, NAME_INFO = 1, 2
# Length, mask and process.
EVENT = struct.Struct('=I4xQ4xi')
# Kind and length; the handle's size and type; the inode. A name follows.
INFO = struct.Struct('=BxH8xIiI4x')
# Eight bytes of type 1 are an inode and its generation, as ext4 gives them. So no handle has to be opened.
HANDLE = (8, 1)
READ_SIZE = 1 << 18

COMMANDS = '/sys/fs/cgroup/commands'
_SHARED_MAPPING = re.compile(rb'^\S+ ...s \S+ \S+ (\d+) ', re.M)


class News:
    """Files and directories are named by their inodes."""

    def __init__(self) -> None:
        # False when anything at all may have happened.
        self.complete = True
        # False while another file system is mounted in a copy.
        self.sees_all = False
        # By others than this process.
        self.any = False
        self.names: set[tuple[int, str]] = set()
        # The names at which a directory came or went.
        self.directories: set[tuple[int, str]] = set()
        self.touched: set[int] = set()
        self.written: set[int] = set()
        self.closed: set[int] = set()


def commands_run() -> bool:
    descriptor = os.open(f'{COMMANDS}/cgroup.events', os.O_RDONLY)
    try:
        return b'populated 1' in os.read(descriptor, 100)
    finally:
        os.close(descriptor)


def mapped_files() -> set[int]:
    """A write through a mapping raises no event before the file is closed."""
    inodes = set()
    for group, _, _ in os.walk(COMMANDS):
        for pid in _read(f'{group}/cgroup.procs').split():
            inodes.update(map(int, _SHARED_MAPPING.findall(_read(f'/proc/{int(pid)}/maps'))))
    return inodes


def _read(path: str) -> bytes:
    try:
        with open(path, 'rb', 0) as file:
            return file.read()
    except OSError:
        return b''  # It has just ended.


class Events:
    """The kernel queues them until they are taken, so nothing here runs while a command does."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._libc.fanotify_mark.argtypes = [ctypes.c_int, ctypes.c_uint, ctypes.c_uint64, ctypes.c_int, ctypes.c_char_p]
        self._queue = self._libc.fanotify_init(INIT_FLAGS, os.O_RDONLY)
        self._mounts = select.poll()
        self._mounts.register(os.open('/proc/self/mountinfo', os.O_RDONLY), select.POLLPRI)
        self._sees_all = self._mark()

    def take(self, most: int) -> News:
        """Past `most` events, they are dropped unread."""
        news = News()
        if self._mounts.poll(0):
            self._sees_all = self._mark()
            news.complete = False
        news.sees_all = self._sees_all
        news.complete &= self._sees_all
        if self._queue < 0:
            return news
        # Only those that wait now, or a busy writer could keep us here.
        waiting = struct.unpack('i', fcntl.ioctl(self._queue, termios.FIONREAD, bytes(4)))[0] // EVENT.size
        news.complete &= waiting <= most
        while waiting > 0:
            try:
                data = os.read(self._queue, READ_SIZE)
            except BlockingIOError:
                break
            except OSError:
                news.complete = False
                break
            # No event is longer than 512 bytes.
            waiting -= _parse(data, news) if news.complete else max(1, len(data) // 512)
        return news

    def _mark(self) -> bool:
        """False unless every change below WORK raises an event, which those in another mount do not."""
        mask = MODIFY | ATTRIB | CLOSE_WRITE | MOVE_SELF | NAMING | ONDIR
        if self._libc.fanotify_mark(self._queue, MARK_FILESYSTEM, mask, AT_FDCWD, os.fsencode(layer.written_root())) != 0:
            return False
        mounts = [line.split(b' ') for line in _read('/proc/self/mountinfo').splitlines()]
        device = os.stat(layer.written_root()).st_dev
        own = b'%d:%d' % (os.major(device), os.minor(device))
        is_ext4 = any(fields[2] == own and fields[-3] == b'ext4' for fields in mounts)
        return is_ext4 and not any(fields[4].startswith(os.fsencode(WORK + '/')) for fields in mounts)


def _parse(data: bytes, news: News) -> int:
    count = start = 0
    own = os.getpid()
    while start < len(data):
        length, mask, pid = EVENT.unpack_from(data, start)
        at, end = start + EVENT.size, start + length
        news.any |= pid != own
        if mask & OVERFLOW or at == end:
            news.complete = False
        while at < end:
            kind, size, handle_size, handle_type, inode = INFO.unpack_from(data, at)
            if (handle_size, handle_type) != HANDLE:
                news.complete = False
            elif kind == FILE_INFO:
                news.touched.add(inode)
                if mask & MODIFY and pid != own:
                    news.written.add(inode)
                if mask & CLOSE_WRITE:
                    news.closed.add(inode)
            elif kind == NAME_INFO and mask & NAMING:
                name = data[at + INFO.size : data.index(0, at + INFO.size)].decode('utf-8', 'surrogateescape')
                (news.directories if mask & ONDIR else news.names).add((inode, name))
            at += size
        start = end
        count += 1
    return count
