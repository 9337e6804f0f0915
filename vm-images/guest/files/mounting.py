"""The requests that put the folder image under /work, make copies of it, and take it away."""

from __future__ import annotations

import contextlib
import os
import stat
from typing import Any

import copies
import layer
import reserve
from index import sync_disk
from places import STATE, WORK


def _unmount() -> None:
    layer.unmount()
    copies.forget_all()


def mount(request: dict[str, Any]) -> dict[str, Any]:
    """Without a tree, /work is left as the plain disk. Whatever stands at the names in `fresh` is deleted."""
    layer.refresh()
    if layer.Mounted.tree != request['tree'] or request['fresh']:
        _unmount()
        for folder in request['fresh']:
            copies.delete(folder)
        if request['tree']:
            reserve.with_room(lambda: layer.mount(request['tree'], request['packs']))
    return {}


def adopt(request: dict[str, Any]) -> dict[str, Any]:
    """Makes a copy of what the image holds. The index starts empty, since the image speaks for its paths."""
    index = copies.index_of(request)
    os.makedirs(STATE, 0o700, exist_ok=True)
    os.symlink(str(layer.Mounted.tree), index.tree_link)
    os.utime(index.root)
    index.start_on_image()
    copies.mark(index, request['token'])
    reserve.refill()
    sync_disk()
    return {}


def _keep_moved_paths(moved: list[str]) -> None:
    for top in moved:
        for path, status in layer.walk_unwritten(top):
            if not copies.is_known(path, status):
                layer.copy_up(path, status)


def keep_moved(_request: dict[str, Any]) -> dict[str, Any]:
    """
    Copies to the task's own disk the image's files that were moved to where they are never collected. The host may
    erase them from the image while the sandbox is off, and could not send them again.
    """
    if layer.Mounted.tree:
        _keep_moved_paths(layer.find_moved_directories())
        reserve.refill()
    return {}


def _delete_whiteouts(directory: str, names: list[str]) -> None:
    """The overlay marks a deleted name with a character device."""
    for name in names:
        if stat.S_ISCHR(os.lstat(f'{directory}/{name}').st_mode):
            os.unlink(f'{directory}/{name}')


def detach(_request: dict[str, Any]) -> dict[str, Any]:
    """Makes all but the copies independent of the image, and unmounts it. The copies are of no use afterwards."""
    if not layer.Mounted.tree:
        return {}
    moved = layer.find_moved_directories()
    _keep_moved_paths(moved)
    _unmount()
    for top in moved:
        for directory, _, names in os.walk(f'{WORK}/{top}'):
            _delete_whiteouts(directory, names)
            with contextlib.suppress(OSError):
                os.removexattr(directory, layer.REDIRECT)
    _delete_whiteouts(WORK, os.listdir(WORK))
    return {}
