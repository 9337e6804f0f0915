"""What a starting point keeps of its copies. It waits beside them, by number, until a new task has copies of its own."""

from __future__ import annotations

import os
import shutil
import stat

from index import sync_disk
from places import STATE, WORK
from wire import from_wire

STORE = STATE + '/kept'


def _inside(folder: str, name: str) -> str | None:
    """None unless every parent is a real directory: making one would be a change, and a link may lead anywhere."""
    full = WORK
    for part in [folder, *from_wire(name).split('/')]:
        try:
            if full != WORK and not stat.S_ISDIR(os.lstat(full).st_mode):
                return None
        except OSError:
            return None
        full += '/' + part
    return full


def _delete(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def _move_all(moves: dict[int, tuple[str | None, str | None]]) -> list[int]:
    moved = []
    for number, (source, target) in moves.items():
        if source and target and os.path.lexists(source) and not os.path.lexists(target):
            os.rename(source, target)
            moved.append(number)
    return moved


def put_aside(request: dict) -> dict:
    _delete(STORE)
    _delete(WORK + '/.replaced')
    os.makedirs(STORE, 0o700)
    return {'moved': _move_all({n: (_inside(folder, path), f'{STORE}/{n}') for n, folder, path in request['items']})}


def put_back(request: dict) -> dict:
    """What is not asked for, or has no place in today's copy, is deleted."""
    moved = _move_all({n: (f'{STORE}/{n}', _inside(folder, path)) for n, folder, path in request['items']})
    _delete(STORE)
    sync_disk()
    return {'moved': moved}
