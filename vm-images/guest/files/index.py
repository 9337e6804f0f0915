"""What the engine has been told about one copy: a stamp for each path, kept in a journal on the task's disk."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import marshal
import os
import stat
import time

import layer
import reserve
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
# The file was deleted because the host erased it from the folder image. The task did not delete it.
REVOKED: Record = (('revoked',), False)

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

    A copy that began as the folder image has no record of a path that is still the image's. `find` makes one up.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.root = f'{WORK}/{folder}'
        self.journal = f'{STATE}/{folder}.index'
        self.token = f'{STATE}/{folder}.token'
        self.tree_link = f'{STATE}/{folder}.tree'
        self.image: layer.ImageFolder | None = None
        self.records: dict[str, Record] = {}
        # The image's paths that the engine knows to be gone.
        self.gone: set[str] = set()
        # For each directory, the names in it that lead to a record. It is kept only with an image.
        self.recorded_names: dict[str, set[str]] = {}
        self.pending: dict[str, Record | None] = {}
        self.loaded = False
        # The paths that the survey must look at again, because their records changed or proved wrong.
        self.altered: set[str] = set()
        self._appended = 0

    def start_on_image(self) -> None:
        self.image = layer.ImageFolder(self.folder)
        self._write(self.journal, 'wb', {})
        self.loaded = True

    def find(self, path: str) -> Record | None:
        record = self.records.get(path)
        if record or not self.image or path in self.gone:
            return record
        status = self.image.status(path)
        return status and (stamp_of(status), True)

    def load(self) -> bool:
        if self.loaded:
            return True
        if os.path.islink(self.tree_link):
            if os.readlink(self.tree_link) != layer.Mounted.tree:
                return False
            self.image = layer.ImageFolder(self.folder)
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
        self._write(self.journal + '.new', 'wb', {**dict.fromkeys(self.gone), **records})
        sync_disk()
        os.rename(self.journal + '.new', self.journal)
        self.records, self.pending, self.loaded = records, {}, True
        self._appended = 0

    def prepare(self, changes: dict[str, Record | None]) -> None:
        # A revoked path stays so until the engine has taken note, or a crash would make it look deleted by the task.
        self._append({path: REVOKED if not new and self.records.get(path) == REVOKED else UNSURE for path, new in changes.items()})
        self.pending = changes
        sync_disk()

    def revoke(self, paths: list[str]) -> None:
        self._append(dict.fromkeys(paths, REVOKED))
        sync_disk()

    def commit(self) -> None:
        self._append(self.pending)
        self.pending = {}
        if self._appended > len(self.records) + len(self.gone) + MOST_APPENDED:
            self.replace(self.records)

    def _append(self, changes: dict[str, Record | None]) -> None:
        reserve.with_room(lambda: self._write(self.journal, 'ab', changes))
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
            if self.image:
                self._note_on_image(path, record)

    def _note_on_image(self, path: str, record: Record | None) -> None:
        if record is None and self.image.status(path):
            self.gone.add(path)
        while record and path:
            path, _, name = path.rpartition('/')
            names = self.recorded_names.setdefault(path, set())
            if name in names:
                break
            names.add(name)
