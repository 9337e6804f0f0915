"""Which paths of a copy differ from its index. After one walk of it all, events tell where to look again."""

from __future__ import annotations

import os
import stat

import layer
from events import News
from index import DIRECTORY, Index, stamp_of


class Survey:
    """
    After `update`, `differing` is what a walk of the whole copy would find: each path whose stamp is new, unsure or gone,
    with whether it is a directory. Events are taken before anything is looked at, so what changes meanwhile is looked at
    again the next time.
    """

    def __init__(self, index: Index) -> None:
        self.index = index
        self.differing: dict[str, bool] = {}
        # Files that were read while a command ran. A second write through a mapping leaves their stamps as they were.
        self.exposed: set[int] = set()
        self.sees_all = False
        self._is_current = False
        self._top = (0, 0)
        # The directories that were entered, with the inode and the paths of each.
        self._entered: dict[str, tuple[int, set[str]]] = {}
        self._directories: dict[int, str] = {}
        # With hard links an inode has several paths. An outdated one only costs a look.
        self._files: dict[int, tuple[str, ...]] = {}
        self._suspects: set[str] = set()
        self._replaced: set[str] = set()
        self._skips: tuple[list[str], list[str]] = ([], [])
        self._skip_names: set[str] = set()
        self._skip_paths: set[str] = set()
        self._sealing = self._failed = False

    def doubt(self) -> None:
        self._is_current = False

    def expose(self, path: str, inode: int) -> None:
        self.exposed.add(self._watched_inode(path, inode))

    def hear(self, news: News) -> None:
        self.sees_all = news.sees_all
        records = self.index.records
        for inode in news.written | (news.closed & self.exposed):
            for path in self._files.get(inode, ()):
                # This finds a write even if the clock was set so that the stamp stayed.
                if (stamp := records.get(path, (None,))[0]) and self._watched_inode(path, stamp[-1]) == inode:
                    records[path] = (stamp, False)
        self.exposed -= news.closed
        if not news.complete or (self._top[0], os.path.basename(self.index.root)) in news.directories:
            self.doubt()
        if not self._is_current:
            return
        for inode in news.touched:
            self._suspects.update(self._files.pop(inode, ()))
        for names, paths in ((news.names, self._suspects), (news.directories, self._replaced)):
            for inode, name in names:
                if (parent := self._directories.get(inode)) is not None:
                    paths.add(f'{parent}/{name}' if parent else name)

    def update(self, skip_names: list[str], skip_paths: list[str]) -> bool:
        """A directory that the index lacks is not entered if it is to be skipped. True when it walked the whole copy."""
        if self._skips != (skip_names, skip_paths):
            self._skips = (skip_names, skip_paths)
            self._skip_names, self._skip_paths = set(skip_names), set(skip_paths)
            self._suspects.update(path for path, is_directory in self.differing.items() if is_directory)
        top = (os.lstat(layer.written_root()).st_ino, self._watched_inode('', os.lstat(self.index.root).st_ino))
        whole = not self._is_current or top != self._top
        suspects = self._suspects | self._replaced | self.index.altered
        replaced = self._replaced
        self._suspects, self._replaced, self.index.altered = set(), set(), set()
        self._is_current = False
        self._failed = False
        if whole:
            self._top, self._entered, self._directories, self._files = top, {}, {}, {}
            self.differing = dict.fromkeys(self.index.records, False)
            self._walk('', top[1])
        else:
            # The inode of a directory that came or went says nothing: it may have been used again, or moved back.
            for path in replaced:
                self._leave(path)
            walked: set[str] = set()
            for path in sorted(self._with_parents(suspects)):
                if path not in walked:
                    self._look_again(path, walked)
        self._is_current = not self._failed
        return whole

    def seal(self) -> None:
        """Makes the index say what the copy holds."""
        self.index.records = {}
        self.doubt()
        self._sealing = True
        try:
            self.update(['.git'], [])
        finally:
            self._sealing = False
        if self._failed:
            raise OSError('it could not all be read')

    def _watched_inode(self, path: str, inode: int) -> int:
        """The inode by which events name the path that has this one."""
        return inode

    def _with_parents(self, paths: set[str]) -> set[str]:
        return paths

    def _list(self, directory: str) -> list:
        return list(os.scandir(f'{self.index.root}/{directory}'))

    def _look_again(self, path: str, walked: set[str]) -> None:
        parent, _, name = path.rpartition('/')
        if parent not in self._entered:
            return self._miss(path)
        siblings = self._entered[parent][1]
        try:
            status = os.lstat(f'{self.index.root}/{path}')
        except OSError as error:
            self._note(error)
            siblings.discard(path)
            self._miss(path)
            if not isinstance(error, (FileNotFoundError, NotADirectoryError)):
                self.differing[path] = False
            return
        siblings.add(path)
        if not stat.S_ISDIR(status.st_mode):
            self._leave(path)
            self._see_file(path, status)
        elif not self._see_directory(path, name):
            self._leave(path)
        elif self._entered.get(path, (None,))[0] != (inode := self._watched_inode(path, status.st_ino)):
            self._leave(path)
            self._walk(path, inode, walked)

    def _walk(self, top: str, inode: int, walked: set[str] | None = None) -> None:
        queue = [(top, inode)]
        while queue:
            directory, inode = queue.pop()
            prefix = f'{directory}/' if directory else ''
            try:
                entries = self._list(directory)
            except OSError as error:
                # What lay below counts as gone, and `fetch` finds out what became of it.
                self._note(error)
                continue
            paths: set[str] = set()
            self._entered[directory] = (inode, paths)
            self._directories[inode] = directory
            for entry in entries:
                path = prefix + entry.name
                try:
                    if not entry.is_dir(follow_symlinks=False):
                        self._see_file(path, entry.stat(follow_symlinks=False))
                    elif self._see_directory(path, entry.name):
                        queue.append((path, self._watched_inode(path, entry.inode())))
                except OSError as error:
                    self._note(error)
                    # It is listed all the same, so that the engine can name it and say why it stays.
                    if not isinstance(error, FileNotFoundError):
                        self.differing[path] = False
                    continue
                paths.add(path)
            if walked is not None:
                walked |= paths

    def _note_link(self, inode: int, path: str) -> None:
        links = self._files.get(inode, ())
        if inode and path not in links:
            self._files[inode] = (*links, path)

    def _see_file(self, path: str, status: os.stat_result) -> None:
        self._note_link(self._watched_inode(path, status.st_ino), path)
        record = (stamp_of(status), True)
        if self._sealing:
            self.index.records[path] = record
        elif self.index.find(path) == record:
            self.differing.pop(path, None)
        else:
            self.differing[path] = False

    def _see_directory(self, path: str, name: str) -> bool:
        """Whether it is to be entered."""
        if self._sealing and name != '.git':
            self.index.records[path] = (DIRECTORY, True)
        record = self.index.find(path)
        if record == (DIRECTORY, True):
            self.differing.pop(path, None)
        else:
            self.differing[path] = True
        return record is not None or not (name in self._skip_names or path in self._skip_paths)

    def _miss(self, path: str) -> None:
        self._leave(path)
        self._count_as_gone(path)

    def _count_as_gone(self, path: str) -> None:
        if self.index.find(path):
            self.differing[path] = False
        else:
            self.differing.pop(path, None)

    def _leave(self, top: str) -> None:
        """Forgets what was seen below a directory."""
        queue = [top]
        while queue:
            directory = queue.pop()
            if directory not in self._entered:
                continue
            inode, paths = self._entered.pop(directory)
            if self._directories.get(inode) == directory:
                del self._directories[inode]
            for path in paths:
                self._count_as_gone(path)
            queue.extend(paths)

    def _note(self, error: OSError) -> None:
        """A path that went away raises an event. After any other trouble, nothing would make us look there again."""
        self._failed |= not isinstance(error, (FileNotFoundError, NotADirectoryError))
