"""Lets go of files whose contents the host erases from the folder image. They would otherwise read as zeros."""

from __future__ import annotations

import contextlib
import os
import signal
from typing import Any

import copies
import layer
from events import COMMANDS
from index import Index, sync_disk
from places import WORK
from wire import from_wire, receive

# An inode and its change time. A file that was written keeps the image's inode, but not its time.
Identity = tuple[int, int]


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


def revoke(request: dict[str, Any]) -> dict[str, int]:
    """
    Deletes the files, and marks them in the index, so that the engine sends again those that belong in the copy. While
    the contents are `intact`, a file that the task has moved is kept. Programs that use the files are
    ended with `force`. Without it, nothing is done if there are any.
    """
    paths: list[str] = []
    while 'paths' in (message := receive()):
        paths.extend(map(from_wire, message['paths']))
    files = {_identify(os.lstat(f'{layer.IMAGE}/{path}')) for path in paths}
    users = _find_users(files)
    if users and not request['force']:
        return {'users': len(users), 'lost': 0}

    recorded: dict[Index, list[str]] = {}
    doomed, lost = [], 0
    moved = _find_moved(files)
    # A link may lead from a file's old path to its new one.
    in_place = _find_in_place(paths, files.difference(map(_identify, moved.values())))
    for path, status in (moved | in_place).items():
        if request['intact'] and (path in moved or not copies.is_known(path, status)):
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
        with contextlib.suppress(FileNotFoundError):
            os.unlink(f'{WORK}/{path}')
    # Asked again: a program may have opened one meanwhile, and one whose file was copied reads the copy.
    users = _find_users(files)
    for pid in users if request['force'] else ():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for path in paths:
        _drop_from_memory(path)
    sync_disk()
    return {'users': len(users), 'lost': lost}
