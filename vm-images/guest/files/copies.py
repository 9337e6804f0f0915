"""The life of a folder's copy: its identity, its making and its removal."""

import os
import shutil
import time

from index import STATE, WORK, Index, stamp_of, sync_disk

AGENT = 1000
TOKEN = 'trusted.guesthouse.copy'

_indexes: dict[str, Index] = {}


def index_of(request: dict) -> Index:
    folder = request['folder']
    if folder not in _indexes:
        _indexes[folder] = Index(folder)
    return _indexes[folder]


def token_of(index: Index) -> str | None:
    try:
        return os.getxattr(index.root, TOKEN, follow_symlinks=False).decode()
    except OSError:
        return None


def identify(request: dict) -> dict:
    index = index_of(request)
    token = token_of(index)
    return {'token': token if token and index.load() else None}


def remove(request: dict) -> dict:
    index = _indexes.pop(request['folder'], None) or Index(request['folder'])
    if os.path.lexists(index.journal):
        os.unlink(index.journal)
    if os.path.isdir(index.root) and not os.path.islink(index.root):
        shutil.rmtree(index.root)
    elif os.path.lexists(index.root):
        os.unlink(index.root)
    return {}


def create(request: dict) -> dict:
    """Makes an empty root. With `keep`, whatever stands in its place is moved aside and not deleted."""
    root = index_of(request).root
    aside = None
    if request['keep'] and os.path.lexists(root):
        aside = f'{WORK}/.replaced/{request["folder"]}-{time.time_ns()}'
        os.makedirs(os.path.dirname(aside), exist_ok=True)
        os.rename(root, aside)
    remove(request)
    os.makedirs(STATE, 0o700, exist_ok=True)
    os.mkdir(root)
    os.chown(root, AGENT, AGENT)
    return {'aside': aside}


def seal(request: dict) -> dict:
    """Takes the copy as it stands for what the engine sent, which spares hashing all of it."""
    index = index_of(request)
    records = {}
    directories = ['']
    while directories:
        prefix = directories.pop()
        with os.scandir(f'{index.root}/{prefix}') as entries:
            for entry in entries:
                if entry.name == '.git':
                    continue
                records[prefix + entry.name] = (stamp_of(entry.stat(follow_symlinks=False)), True)
                if entry.is_dir(follow_symlinks=False):
                    directories.append(f'{prefix}{entry.name}/')
    index.replace(records)
    os.setxattr(index.root, TOKEN, request['token'].encode())
    sync_disk()
    return {}
