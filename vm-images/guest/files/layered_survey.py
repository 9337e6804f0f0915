"""The survey of a copy while the folder image is mounted. It looks only at what was written."""

from __future__ import annotations

import contextlib
import os
import stat

import layer
from index import Index
from survey import Survey


class _Entry:
    """Stands in for what `os.scandir` yields."""

    def __init__(self, directory: str, name: str) -> None:
        self.name = name
        self._status = os.lstat(f'{directory}/{name}')

    def is_dir(self, follow_symlinks: bool) -> bool:
        return stat.S_ISDIR(self._status.st_mode)

    def stat(self, follow_symlinks: bool) -> os.stat_result:
        return self._status

    def inode(self) -> int:
        return self._status.st_ino


class LayeredSurvey(Survey):
    """
    A directory is in place while it is still the image's directory of that path. In such a directory only the names
    that the overlay has written, or the index has recorded, can differ. So a walk costs as much as the task changed.
    """

    def __init__(self, index: Index) -> None:
        super().__init__(index)
        self._in_place: set[str] = set()

    def _watched_inode(self, path: str, inode: int) -> int:
        return layer.written_inode(f'{self.index.folder}/{path}')

    def _with_parents(self, paths: set[str]) -> set[str]:
        """A path in an untouched directory can be looked at only after that directory has been entered."""
        found = set(paths)
        for path in paths:
            while (path := path.rpartition('/')[0]) and path not in self._entered and path not in found:
                found.add(path)
        return found

    def _list(self, directory: str) -> list[os.DirEntry[str] | _Entry]:
        image, prefix = self.index.image, f'{directory}/' if directory else ''
        self._in_place.discard(directory)
        if not image or not image.has_directory(directory):
            return list(super()._list(directory))
        may_be_in_place = self.sees_all if not directory else directory.rpartition('/')[0] in self._in_place
        written = layer.list_written(f'{self.index.folder}/{directory}') if may_be_in_place else None
        entries: list[os.DirEntry[str] | _Entry] = []
        if written is None:
            entries.extend(super()._list(directory))
            expected = set(image.names(directory))
        else:
            self._in_place.add(directory)
            expected = self.index.recorded_names.get(directory, set()).union(written)
            for name in expected:
                with contextlib.suppress(FileNotFoundError):
                    entries.append(_Entry(f'{self.index.root}/{directory}', name))
        for name in expected.difference(entry.name for entry in entries):
            self._miss(prefix + name)
        return entries

    def _see_file(self, path: str, status: os.stat_result) -> None:
        super()._see_file(path, status)
        # A mapping names a file by the inode that /work shows, which is the image's even after a write.
        self._note_link(-status.st_ino, path)
        self._miss_below(path)

    def _miss(self, path: str) -> None:
        super()._miss(path)
        self._miss_below(path)

    def _miss_below(self, path: str) -> None:
        for below in self.index.image.descendants(path) if self.index.image else ():
            self._count_as_gone(below)
