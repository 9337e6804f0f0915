"""What the agent's file tools need, done with the agent's own rights."""

import contextlib
import errno
import hashlib
import json
import os
import stat
from collections.abc import Iterator

from index import Disk
from places import AGENT, IS_DAEMON
from wire import CHUNK, from_wire, receive, send, to_wire


@contextlib.contextmanager
def _as_agent() -> Iterator[None]:
    if not IS_DAEMON:
        yield
        return
    os.setegid(AGENT)
    os.seteuid(AGENT)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)


def _judged(request: dict) -> str:
    """The gate judged a path without links. If one has appeared since, the verdict was about another file."""
    path = from_wire(request['path'])
    if os.path.realpath(path) != path:
        raise OSError('the path leads to another place than when the call was checked, so make the call again')
    return path


def _read(path: str, limit: int) -> bytes:
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), 'rb') as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError('it is not a regular file')
        data = file.read(limit + 1)
    if len(data) > limit:
        raise OSError(f'it is larger than {limit >> 20} MB, so use bash for it')
    return data


def resolve(request: dict) -> dict:
    path = os.path.realpath(from_wire(request['path']))
    return {'path': to_wire(path), 'exists': os.path.lexists(path)}


def list_nearest(request: dict) -> dict:
    """Counts the names at the end of a path that do not exist, and lists about `limit` bytes of the directory before them."""
    path = from_wire(request['path'])
    room = request['limit']
    missing = 0
    names: list[str] = []
    with _as_agent():
        while path != '/' and not os.path.lexists(path):
            path = os.path.dirname(path)
            missing += 1
        if missing:
            with contextlib.suppress(OSError), os.scandir(path) as entries:
                for entry in entries:
                    names.append(to_wire(entry.name))
                    room -= len(json.dumps(names[-1])) + 2
                    if room < 0:
                        break
    return {'missing': missing, 'names': names}


def read(request: dict) -> dict:
    with _as_agent():
        try:
            data = _read(_judged(request), request['limit'])
        except FileNotFoundError:
            return {'exists': False}
    for start in range(0, len(data), CHUNK):
        send(data[start : start + CHUNK])
    return {'exists': True}


def write(request: dict) -> dict:
    """Replaces the file whole or not at all. With `expect`, only if it still has that hash."""
    chunks = []
    while isinstance(frame := receive(), bytes):
        chunks.append(frame)
    with _as_agent():
        path = _judged(request)
        if request['expect'] and hashlib.sha256(_read(path, request['limit'])).hexdigest() != request['expect']:
            raise OSError('it changed during the edit, so read it again')
        if os.path.isdir(path):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        exists = os.path.exists(path)
        if exists and not os.access(path, os.W_OK, effective_ids=True):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        Disk.is_behind |= IS_DAEMON
        os.makedirs(os.path.dirname(path), exist_ok=True)
        temporary = f'{os.path.dirname(path)}/.guesthouse-{os.urandom(8).hex()}.tmp'
        try:
            with open(temporary, 'xb') as file:
                file.writelines(chunks)
                if exists:
                    os.fchmod(file.fileno(), os.stat(path).st_mode & 0o777)
            os.rename(temporary, path)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(temporary)
    return {}
