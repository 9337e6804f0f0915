"""Reads what an archive holds, so that it can be searched."""

from __future__ import annotations

import bz2
import contextlib
import gzip
import lzma
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from wire import CHUNK

MOST_BYTES = 256 * 1024 * 1024


def _read_to_damage(stream: Any) -> Iterator[bytes]:
    # Unlike read1, read would drop what it has unpacked when it meets the damage.
    while data := stream.read1(CHUNK):
        yield data


def _read_members(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    start = file.read(6)
    file.seek(0)
    if start.startswith(b'PK\3\4'):
        with zipfile.ZipFile(file) as archive:
            for entry in archive.infolist():
                with contextlib.suppress(Exception), archive.open(entry) as member:
                    yield from _read_to_damage(member)
    for magic, reader in ((b'\x1f\x8b', gzip), (b'BZh', bz2), (b'\xfd7zXZ\0', lzma)):
        if start.startswith(magic):
            with reader.open(file) as unpacked:
                yield from _read_to_damage(unpacked)


def unpack(file: IO[bytes]) -> Iterator[bytes]:
    """Yields the first MOST_BYTES of the contents of a zip, gzip, bzip2 or xz file, and nothing for any other."""
    left = MOST_BYTES
    # A damaged or encrypted archive is read as far as it can be. Each format fails with errors of its own.
    with contextlib.suppress(Exception):
        for data in _read_members(file):
            yield data
            left -= len(data)
            if left <= 0:
                return
