"""Finds files by their contents in the parts of a copy that are never collected."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterator
from typing import Any

from places import WORK
from wire import CHUNK, from_wire


def _files_at(root: int, place: str) -> Iterator[tuple[int, str]]:
    """Each file's directory and name. Directories are held open, since a whole path may be too long for the system."""
    parent, name = os.path.split(place)
    with contextlib.suppress(OSError), contextlib.ExitStack() as opened:
        top = os.open(parent or '.', os.O_RDONLY | os.O_DIRECTORY, dir_fd=root)
        opened.callback(os.close, top)
        yield top, name
        # fwalk opens whatever it is given, and would wait forever at a named pipe.
        if not stat.S_ISDIR(os.lstat(name, dir_fd=top).st_mode):
            return
        for _, _, names, directory in os.fwalk(name, dir_fd=top):
            for each in names:
                yield directory, each


def _hash(directory: int, name: str, sizes: set[int]) -> str | None:
    """None unless it is a readable file of one of these sizes."""
    try:
        status = os.lstat(name, dir_fd=directory)
        if not stat.S_ISREG(status.st_mode) or status.st_size not in sizes:
            return None
        digest = hashlib.sha256()
        with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory), 'rb', 0) as file:
            while data := file.read(CHUNK):
                digest.update(data)
        return digest.hexdigest()
    except OSError:
        return None


def locate(request: dict[str, Any]) -> dict[str, list[int | None]]:
    """Answers each file with the number of the first place that has its contents."""
    sizes = {file['size'] for file in request['files']}
    found: dict[str | None, int] = {}
    root = os.open(f'{WORK}/{request["folder"]}', os.O_RDONLY | os.O_DIRECTORY)
    try:
        for number, place in enumerate(request['places']):
            for directory, name in _files_at(root, from_wire(place)):
                found.setdefault(_hash(directory, name, sizes), number)
    finally:
        os.close(root)
    return {'places': [found.get(file['hash']) for file in request['files']]}
