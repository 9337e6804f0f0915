"""The life of a folder's copy: its identity, its making and its removal."""

from __future__ import annotations

import os
import shutil
import time

import changes
from index import Index, stamp_of, sync_disk
from places import IS_DAEMON, OWNER, STATE, WORK

TOKEN = 'trusted.guesthouse.copy' if IS_DAEMON else 'user.guesthouse.copy'

_indexes: dict[str, Index] = {}


def index_of(request: dict) -> Index:
    folder = request['folder']
    if folder not in _indexes:
        _indexes[folder] = Index(folder)
    return _indexes[folder]


def locate(path: str) -> tuple[Index | None, str]:
    """The index of the copy that a path below /work lies in, if any, and the path inside that copy."""
    folder, _, inside = path.partition('/')
    index = index_of({'folder': folder})
    return (index if index.load() and token_of(index) else None), inside


def is_known(path: str, status: os.stat_result) -> bool:
    """Whether the engine has been told of exactly this file, at a path below /work."""
    index, inside = locate(path)
    return bool(index) and index.find(inside) == (stamp_of(status), True)


def forget_all() -> None:
    for index in _indexes.values():
        changes.forget(index)
    _indexes.clear()


def drop_pending() -> None:
    """Nobody can say any more whether the engine took note of them."""
    for index in _indexes.values():
        index.pending = {}


def _identity(index: Index) -> str:
    status = os.lstat(index.root)
    return f'{status.st_ino}:{getattr(status, "st_birthtime", "")}'


def mark(index: Index, token: str) -> None:
    """Without extended attributes, the token lies beside the index and names the directory that it is for."""
    try:
        os.setxattr(index.root, TOKEN, token.encode())
    except (AttributeError, OSError):
        if IS_DAEMON:
            raise
        with open(index.token, 'w') as file:
            file.write(f'{_identity(index)} {token}')


def token_of(index: Index) -> str | None:
    try:
        return os.getxattr(index.root, TOKEN, follow_symlinks=False).decode()
    except (AttributeError, OSError):
        pass
    try:
        with open(index.token) as file:
            identity, _, token = file.read().partition(' ')
        return token if identity == _identity(index) else None
    except OSError:
        return None


def identify(request: dict) -> dict:
    index = index_of(request)
    token = token_of(index)
    return {'token': token if token and index.load() else None}


def delete(folder: str) -> None:
    index = _indexes.pop(folder, None) or Index(folder)
    changes.forget(index)
    for path in (index.journal, index.token, index.tree_link):
        if os.path.lexists(path):
            os.unlink(path)
    if os.path.isdir(index.root) and not os.path.islink(index.root):
        shutil.rmtree(index.root)
    elif os.path.lexists(index.root):
        os.unlink(index.root)


def remove(request: dict) -> dict:
    delete(request['folder'])
    # The engine does not ask again, so a crash must not bring it back.
    sync_disk()
    return {}


def create(request: dict) -> dict:
    """Makes an empty root. With `keep`, whatever stands in its place is moved aside and not deleted."""
    root = index_of(request).root
    aside = None
    if request['keep'] and os.path.lexists(root):
        aside = f'{WORK}/.replaced/{request["folder"]}-{time.time_ns()}'
        os.makedirs(os.path.dirname(aside), exist_ok=True)
        os.rename(root, aside)
    delete(request['folder'])
    os.makedirs(STATE, 0o700, exist_ok=True)
    os.mkdir(root)
    os.chown(root, *OWNER)
    return {'aside': aside}


def seal(request: dict) -> dict:
    """Takes the copy as it stands for what the engine sent, which spares hashing all of it."""
    index = index_of(request)
    changes.catch_up(False)
    changes.survey_of(index).seal()
    index.replace(index.records)
    mark(index, request['token'])
    sync_disk()
    return {}
