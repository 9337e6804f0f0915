"""What the engine has been told about one copy: a stamp for each path, kept in a journal on the task's disk."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import marshal
import os
import stat
import time

from places import STATE, WORK

DIRECTORY = ('directory',)
# File times move in ticks, so a write this soon after another may leave the same stamp.
TICK_NS = 30_000_000
# The journal is written anew when it has this many entries more than the index.
MOST_APPENDED = 20_000

Stamp = tuple
# A stamp, and whether finding it again proves the path unchanged.
Record = tuple['Stamp | None', bool]
UNSURE: Record = (None, False)

_libc = ctypes.CDLL(None, use_errno=True)


def stamp_of(status: os.stat_result) -> Stamp:
    if stat.S_ISDIR(status.st_mode):
        return DIRECTORY
    return (status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def record_of(status: os.stat_result) -> Record:
    return (stamp_of(status), stat.S_ISDIR(status.st_mode) or abs(time.time_ns() - status.st_ctime_ns) > TICK_NS)


class Disk:
    # Whether anything was written that a loss of power would take.
    is_behind = False


def sync_disk() -> None:
    if not hasattr(_libc, 'syncfs'):
        return os.sync()
    descriptor = os.open(WORK, os.O_RDONLY)
    try:
        if _libc.syncfs(descriptor) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        Disk.is_behind = False
    finally:
        os.close(descriptor)


class Index:
    """
    Changes take two steps around the engine's own commit. `prepare` makes the files durable and their records unsure;
    `commit` trusts the records. A crash between the two only makes the next scan report those paths again.
    """

    def __init__(self, folder: str) -> None:
        self.root = f'{WORK}/{folder}'
        self.journal = f'{STATE}/{folder}.index'
        self.token = f'{STATE}/{folder}.token'
        self.records: dict[str, Record] = {}
        self.pending: dict[str, Record | None] = {}
        self.loaded = False
        # The paths that the survey must look at again, because their records changed or proved wrong.
        self.altered: set[str] = set()
        self._appended = 0

    def load(self) -> bool:
        if self.loaded:
            return True
        batches = whole = 0
        try:
            with open(self.journal, 'r+b') as file:
                while header := file.read(8):
                    try:
                        self._merge(marshal.loads(file.read(int.from_bytes(header, 'big'))))
                    except (EOFError, ValueError, TypeError, MemoryError, OverflowError):
                        file.truncate(whole)
                        break
                    batches, whole = batches + 1, file.tell()
        except FileNotFoundError:
            return False
        if batches == 0:
            return False
        if batches > 200:
            # On a full disk the long journal has to do: the commands that would make room wait for this.
            with contextlib.suppress(OSError):
                self.replace(self.records)
        self.loaded = True
        return True

    def replace(self, records: dict[str, Record]) -> None:
        self._write(self.journal + '.new', 'wb', records)
        sync_disk()
        os.rename(self.journal + '.new', self.journal)
        self.records, self.pending, self.loaded = records, {}, True
        self._appended = 0

    def prepare(self, changes: dict[str, Record | None]) -> None:
        self._append(dict.fromkeys(changes, UNSURE))
        self.pending = changes
        sync_disk()

    def commit(self) -> None:
        self._append(self.pending)
        self.pending = {}
        if self._appended > len(self.records) + MOST_APPENDED:
            self.replace(self.records)

    def _append(self, changes: dict[str, Record | None]) -> None:
        self._write(self.journal, 'ab', changes)
        self._merge(changes)
        self.altered.update(changes)
        self._appended += len(changes)

    def _write(self, path: str, mode: str, changes: dict) -> None:
        data = marshal.dumps(changes)
        data = len(data).to_bytes(8, 'big') + data
        with open(path, mode, 0) as file:
            start = file.tell()
            # A torn batch would hide all later ones from `load`.
            if file.write(data) < len(data):
                file.truncate(start)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _merge(self, changes: dict[str, Record | None]) -> None:
        for path, record in changes.items():
            if record is None:
                self.records.pop(path, None)
            else:
                self.records[path] = record
