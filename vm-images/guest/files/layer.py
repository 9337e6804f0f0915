"""The overlay that lays the task's own disk over the folder image, which the host wrote.

Once it is mounted, /work shows both. Paths here are relative to /work, so they begin with a folder's name.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
from collections.abc import Iterator

from places import IS_DAEMON, WORK

ROOT = '/run/layer'
DISK = f'{ROOT}/disk'
# What /work holds without the overlay: everything that was written since the image was mounted.
UPPER = f'{DISK}/work'
IMAGE = f'{ROOT}/image'
TREE_NAME = f'{ROOT}/tree'
OPAQUE, REDIRECT = 'trusted.overlay.opaque', 'trusted.overlay.redirect'
MS_RDONLY, MS_NOATIME, MNT_DETACH = 1, 1024, 2

_libc = ctypes.CDLL(None, use_errno=True)


class Mounted:
    # The name of the image's tree, or None while /work is the plain disk.
    tree: str | None = None


def refresh() -> None:
    """Finds out what is mounted. An earlier daemon may have done it, and root may have undone it."""
    Mounted.tree = None
    with contextlib.suppress(OSError):
        if IS_DAEMON and os.stat(WORK).st_dev != os.stat(UPPER).st_dev:
            Mounted.tree = os.readlink(TREE_NAME)


def _mount(source: str, target: str, kind: str, flags: int, options: str) -> None:
    os.makedirs(target, exist_ok=True)
    if _libc.mount(source.encode(), target.encode(), kind.encode(), ctypes.c_ulong(flags), options.encode()) != 0:
        raise OSError(ctypes.get_errno(), f'{kind} could not be mounted: {os.strerror(ctypes.get_errno())}')


def mount(tree: str, packs: int) -> None:
    """The tree is the fourth drive, and its packs follow."""
    os.makedirs(ROOT, 0o700, exist_ok=True)
    if not os.path.exists(UPPER):
        _mount('/dev/vdb', DISK, 'ext4', MS_NOATIME, 'noinit_itable')
    os.makedirs(f'{DISK}/work-scratch', exist_ok=True)
    if not os.path.ismount(IMAGE):
        _mount('/dev/vdd', IMAGE, 'erofs', MS_RDONLY, ','.join(f'device=/dev/vd{drive}' for drive in 'efgh'[:packs]))
    # With xino, the image's inode numbers would be too large for JavaScript to tell apart.
    options = f'lowerdir={IMAGE},upperdir={UPPER},workdir={DISK}/work-scratch,redirect_dir=on,xino=off'
    _mount('work', WORK, 'overlay', MS_NOATIME, options)
    if os.statvfs(WORK).f_flag & os.ST_RDONLY:
        # The overlay falls back on this when it has no room for its scratch directory.
        _libc.umount2(WORK.encode(), MNT_DETACH)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    os.symlink(tree, TREE_NAME)
    refresh()


def unmount() -> None:
    if Mounted.tree:
        _libc.umount2(WORK.encode(), MNT_DETACH)
    _libc.umount2(IMAGE.encode(), MNT_DETACH)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(TREE_NAME)
    refresh()


def written_root() -> str:
    """Where writes to /work land."""
    return UPPER if Mounted.tree else WORK


def written_inode(path: str) -> int:
    """The inode by which the kernel's events name a path. It is 0 for a path that only the image has."""
    try:
        return os.lstat(f'{UPPER}/{path}').st_ino
    except OSError:
        return 0


def list_written(directory: str) -> list[str] | None:
    """The names in a directory that may differ from the image's. None when the directory was moved or made anew."""
    try:
        marks = os.listxattr(f'{UPPER}/{directory}', follow_symlinks=False)
    except FileNotFoundError:
        return []
    return None if OPAQUE in marks or REDIRECT in marks else os.listdir(f'{UPPER}/{directory}')


def find_moved_directories() -> list[str]:
    """The outermost directories that were moved, and still show the image's files from another place."""
    moved, queue = [], ['']
    for directory in queue:
        with contextlib.suppress(OSError):
            if REDIRECT in os.listxattr(f'{UPPER}/{directory}'):
                moved.append(directory[:-1])
                continue
            entries = os.scandir(f'{UPPER}/{directory}')
            queue.extend(f'{directory}{entry.name}/' for entry in entries if entry.is_dir(follow_symlinks=False))
    return moved


def walk_unwritten(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """Yields the paths below a directory that only the image has, parents first."""
    for directory, folders, files in os.walk(f'{WORK}/{top}'):
        for name in folders + files:
            path = f'{directory[len(WORK) + 1 :]}/{name}'
            with contextlib.suppress(OSError):
                if not written_inode(path):
                    yield path, os.lstat(f'{WORK}/{path}')


def copy_up(path: str, status: os.stat_result) -> None:
    """Any change makes the overlay copy a path to the task's own disk."""
    os.utime(f'{WORK}/{path}', ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)


class ImageFolder:
    """What the image holds of one folder. Paths are relative to that folder, and no link is followed."""

    def __init__(self, folder: str) -> None:
        self._root = f'{IMAGE}/{folder}'
        self._is_directory = {'': True}

    def status(self, path: str) -> os.stat_result | None:
        if not self.has_directory(path.rpartition('/')[0]):
            return None
        try:
            return os.lstat(f'{self._root}/{path}')
        except OSError:
            return None

    def has_directory(self, path: str) -> bool:
        unknown = []
        while path not in self._is_directory:
            unknown.append(path)
            path = path.rpartition('/')[0]
        found = self._is_directory[path]
        for path in reversed(unknown):
            found = found and os.path.isdir(full := f'{self._root}/{path}') and not os.path.islink(full)
            self._is_directory[path] = found
        return found

    def names(self, directory: str) -> list[str]:
        return os.listdir(f'{self._root}/{directory}') if self.has_directory(directory) else []

    def descendants(self, top: str) -> Iterator[str]:
        queue = [top] if self.has_directory(top) else []
        for directory in queue:
            for entry in os.scandir(f'{self._root}/{directory}'):
                yield f'{directory}/{entry.name}'
                if entry.is_dir(follow_symlinks=False):
                    queue.append(f'{directory}/{entry.name}')


refresh()
