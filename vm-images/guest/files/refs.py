"""Tells cheaply whether a repository's refs have changed. Starting git after each command would cost far more."""

from __future__ import annotations

import hashlib
import os

from copies import index_of
from wire import from_wire


def _stamp(directory: str) -> str | None:
    """A digest of HEAD, the branches and the stashes. None when there is no repository."""
    if not os.path.isfile(f'{directory}/HEAD'):
        return None
    names = [f'{directory}/{name}' for name in ['HEAD', 'packed-refs', 'refs/stash', 'logs/refs/stash']]
    for parent, _, files in os.walk(f'{directory}/refs/heads'):
        names += [f'{parent}/{name}' for name in files]
    digest = hashlib.sha256()
    for name in sorted(names):
        try:
            with open(os.open(name, os.O_RDONLY | os.O_NONBLOCK), 'rb') as file:
                digest.update(os.fsencode(name[len(directory) :]) + file.read(1 << 24))
        except (OSError, TypeError):
            continue
    return digest.hexdigest()


def stamps_of(root: str, repositories: list[str]) -> list[str | None]:
    return [_stamp(os.path.join(root, from_wire(path), '.git')) for path in repositories]


def stamps(request: dict[str, list[str]]) -> dict[str, list[str | None]]:
    return {'stamps': stamps_of(index_of(request).root, request['repositories'])}
