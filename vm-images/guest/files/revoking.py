"""Lets go of files whose contents the host erases from the folder image. They would otherwise read as zeros."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import copies
import layer
import reserve
from events import COMMANDS
from index import Index, sync_disk
from places import IS_DAEMON, WORK
from wire import from_wire, receive

# An inode and its change time. A file that was written keeps the image's inode, but not its time.
Identity = tuple[int, int]


FREEZE_SECONDS = 5


def _set_frozen(is_frozen: bool) -> None:
    with open(f'{COMMANDS}/cgroup.freeze', 'w') as file:
        file.write(str(int(is_frozen)))


@contextlib.contextmanager
def _commands_frozen() -> Iterator[None]:
    """A command could otherwise open or move a file behind the search."""
    _set_frozen(True)
    try:
        deadline = time.monotonic() + FREEZE_SECONDS
        while 'frozen 1' not in Path(COMMANDS, 'cgroup.events').read_text() and time.monotonic() < deadline:
            time.sleep(0.005)
        yield
    finally:
        _set_frozen(False)


def _identify(status: os.stat_result) -> Identity:
    return (status.st_ino, status.st_ctime_ns)


def _find_users(files: set[Identity]) -> list[int]:
    """The commands' processes that have one of these files open or mapped, even if it has no name any more."""
    users = set()
    for group, _, _ in os.walk(COMMANDS):
        with contextlib.suppress(OSError), open(f'{group}/cgroup.procs') as processes:
            for pid in map(int, processes):
                for place in (f'/proc/{pid}/fd', f'/proc/{pid}/map_files'):
                    with contextlib.suppress(OSError):
                        for entry in os.scandir(place):
                            with contextlib.suppress(OSError):
                                if _identify(entry.stat()) in files:
                                    users.add(pid)
    return list(users)


def _find_moved(files: set[Identity]) -> dict[str, os.stat_result]:
    walks = map(layer.walk_unwritten, layer.find_moved_directories())
    return {path: status for walk in walks for path, status in walk if _identify(status) in files}


def _find_in_place(paths: list[str], files: set[Identity]) -> dict[str, os.stat_result]:
    found = {}
    for path in paths:
        with contextlib.suppress(OSError):
            status = os.lstat(f'{WORK}/{path}')
            if _identify(status) in files and not layer.written_inode(path):
                found[path] = status
    return found


def _drop_from_memory(path: str) -> None:
    descriptor = os.open(f'{layer.IMAGE}/{path}', os.O_RDONLY)
    try:
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    finally:
        os.close(descriptor)


def _let_go(paths: list[str], files: set[Identity], is_intact: bool) -> int:
    """Returns how many files were deleted that the engine cannot send again."""
    recorded: dict[Index, list[str]] = {}
    doomed, lost = [], 0
    moved = _find_moved(files)
    # A link may lead from a file's old path to its new one.
    in_place = _find_in_place(paths, files.difference(map(_identify, moved.values())))
    for path, status in (moved | in_place).items():
        if is_intact and (path in moved or not copies.is_known(path, status)):
            layer.copy_up(path, status)
            continue
        doomed.append(path)
        index, inside = copies.locate(path)
        if index and index.find(inside):
            recorded.setdefault(index, []).append(inside)
        else:
            lost += 1
    for index, revoked in recorded.items():
        index.revoke(revoked)
    for path in doomed:
        os.unlink(f'{WORK}/{path}')
    return lost


def revoke(request: dict[str, Any]) -> dict[str, int]:
    """
    Deletes the files, and marks them in the index, so that the engine sends again those that belong in the copy. While
    the contents are `intact`, a file that the task has moved is kept. Programs that use the files are ended with
    `force`. Without it, nothing is done if there are any.
    """
    paths: list[str] = []
    while isinstance(message := receive(), dict) and 'paths' in message:
        paths.extend(map(from_wire, message['paths']))
    files = {_identify(os.lstat(f'{layer.IMAGE}/{path}')) for path in paths}
    with _commands_frozen():
        if not request['force'] and (users := _find_users(files)):
            return {'users': len(users), 'lost': 0}
        lost = reserve.with_room(lambda: _let_go(paths, files, request['intact']))
        # Asked only now, since a program whose file was copied reads the copy.
        users = _find_users(files)
        for pid in users:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    for path in paths:
        _drop_from_memory(path)
    sync_disk()
    return {'users': len(users), 'lost': lost}


# An earlier daemon may have been killed while the commands were frozen.
if IS_DAEMON:
    _set_frozen(False)
