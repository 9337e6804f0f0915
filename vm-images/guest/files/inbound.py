"""From the engine into the copy. A path that changed since the engine last saw it is left alone."""

from __future__ import annotations

import contextlib
import errno
import os
import stat

from changes import is_busy
from copies import index_of
from index import DIRECTORY, UNSURE, Index, record_of, stamp_of
from places import IS_DAEMON, OWNER, STATE
from wire import from_wire, receive, to_wire

INCOMING = STATE + '/incoming'


class Moved(Exception):
    """The copy has work here that the engine has not seen."""


def _receive_file(item: dict) -> bool:
    """Reads a file's frames to their end whatever happens, so that the stream stays in step."""
    error = None
    descriptor = None
    try:
        descriptor = os.open(INCOMING, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as caught:
        error = caught
    try:
        while isinstance(frame := receive(), bytes):
            try:
                while frame and not error:
                    frame = frame[os.write(descriptor, frame) :]
            except OSError as caught:
                error = caught
        if not error:
            os.fchown(descriptor, *OWNER)
            os.fchmod(descriptor, item['mode'])
    finally:
        if descriptor is not None:
            os.close(descriptor)
    if error:
        raise error
    return frame['whole']


def _keep_execute_bits(full: str, mode: int) -> None:
    """Gives the incoming file the execute bits of the file that it is about to replace."""
    with contextlib.suppress(OSError):
        if stat.S_ISREG(old := os.lstat(full).st_mode) and old & 0o111:
            os.chmod(INCOMING, mode | old & 0o111)


def _make_directory(full: str) -> None:
    os.mkdir(full, 0o755)
    os.chown(full, *OWNER)


def _check_parents(root: str, path: str, create: bool) -> bool:
    full = root
    for part in path.split('/')[:-1]:
        full += '/' + part
        try:
            if not stat.S_ISDIR(os.lstat(full).st_mode):
                return False
        except FileNotFoundError:
            if not create:
                return False
            _make_directory(full)
    return True


def _place(index: Index, path: str, kind: str, force: bool) -> os.stat_result | None:
    full = f'{index.root}/{path}'
    if not _check_parents(index.root, path, kind != 'gone'):
        if kind == 'gone':
            return None
        raise Moved
    status = os.lstat(full) if os.path.lexists(full) else None
    is_directory = status is not None and stat.S_ISDIR(status.st_mode)
    if kind == 'folder' and is_directory:
        return status
    if not force and (status and stamp_of(status)) != (index.find(path) or UNSURE)[0]:
        raise Moved
    if is_directory:
        try:
            os.rmdir(full)
        except OSError as error:
            raise Moved if error.errno == errno.ENOTEMPTY else error
    elif status and kind in ('gone', 'folder'):
        os.unlink(full)
    if kind == 'gone':
        return None
    if kind == 'folder':
        _make_directory(full)
    else:
        os.rename(INCOMING, full)
    return os.lstat(full)


def _to_nanoseconds(milliseconds: float | None) -> int | None:
    return None if milliseconds is None else round(milliseconds * 1000) * 1000


def _set_time(full: str, milliseconds: float | None) -> None:
    if (nanoseconds := _to_nanoseconds(milliseconds)) is not None:
        os.utime(full, ns=(nanoseconds, nanoseconds), follow_symlinks=False)


def touch(request: dict) -> dict:
    """Sets the times of paths that are as the engine last saw them."""
    index = index_of(request)
    index.load()
    changes = {}
    was_idle = is_busy() is False
    for name, milliseconds in request['times']:
        path = from_wire(name)
        full = f'{index.root}/{path}'
        with contextlib.suppress(OSError):
            if not _check_parents(index.root, path, False):
                continue
            stamp = stamp_of(status := os.lstat(full))
            record = index.find(path) or UNSURE
            if abs(status.st_mtime_ns / 1e6 - milliseconds) < 0.01 or not (request['force'] or stamp == record[0]):
                continue
            _set_time(full, milliseconds)
            if stamp != DIRECTORY:
                changes[path] = (stamp_of(os.lstat(full)), record[1] and stamp == record[0])
    if not was_idle or is_busy():
        # Unsure, so that a write which came just before the new time is still found.
        changes = {path: (stamp, False) for path, (stamp, _) in changes.items()}
    if changes:
        index.prepare(changes)
    return {}


def put(request: dict) -> dict:
    index = index_of(request)
    index.load()
    changes = {}
    refused = []
    while 'path' in (item := receive()):
        path = from_wire(item['path'])
        with contextlib.suppress(OSError):
            os.unlink(INCOMING)
        try:
            if item['type'] == 'file' and not _receive_file(item):
                continue
            if item['type'] == 'file' and request.get('keepsExecutable'):
                _keep_execute_bits(f'{index.root}/{path}', item['mode'])
            if item['type'] == 'link':
                os.symlink(from_wire(item['target']), INCOMING)
                os.lchown(INCOMING, *OWNER)
            if item['type'] in ('file', 'link'):
                _set_time(INCOMING, item.get('time'))
            status = _place(index, path, item['type'], request['force'])
            # Any write would change the time that was just set, however soon it came.
            is_dated = IS_DAEMON and status and status.st_mtime_ns == _to_nanoseconds(item.get('time'))
            changes[path] = (stamp_of(status), True) if is_dated else status and record_of(status)
        except Moved:
            index.altered.add(path)
            refused.append([to_wire(path), None])
        except OSError as error:
            refused.append([to_wire(path), error.strerror or str(error)])
    with contextlib.suppress(OSError):
        os.unlink(INCOMING)
    index.prepare(changes)
    return {'refused': refused}
