"""Stands in for the user's clean and smudge filters, which run only on the host.

It knows what the user's filters made of the files that the copy was given, and gives the same answers. Any other
contents pass unchanged, and the host filters them when it makes a branch. The protocol is that of gitattributes(5),
"Long Running Filter Process".
"""

from __future__ import annotations

import functools
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from commands import OURS

# Records of "SHA-256 BLOB PATH", each ended by a NUL.
TABLE = OURS / 'filtered'
# The files as the user has them, by their blobs, so that git can check them out again.
ORIGINALS = OURS / 'originals'
MOST_KEPT = 1 << 30
PACKET = 65516


def records_in(file: Path) -> list[list[bytes]]:
    return [record.split(b' ', 2) for record in file.read_bytes().split(b'\0')[:-1]] if file.exists() else []


def hash_of(file: Path) -> bytes:
    digest = hashlib.sha256()
    with file.open('rb') as source:
        while data := source.read(1 << 20):
            digest.update(data)
    return digest.hexdigest().encode()


def remember(incoming: Path) -> None:
    """Replaces the table. An original goes when its record does, since its file may be withheld now."""
    records = records_in(incoming)
    if not records and not TABLE.exists():
        return
    ORIGINALS.mkdir(exist_ok=True)
    paths = {path for _, _, path in records}
    given = {tuple(record) for record in records}
    records += [old for old in records_in(TABLE) if old[2] in paths and tuple(old) not in given]
    TABLE.write_bytes(b''.join(b' '.join(record) + b'\0' for record in records))
    blobs = {blob.decode() for _, blob, _ in records}
    for file in ORIGINALS.iterdir():
        if file.name not in blobs:
            file.unlink()
    room = MOST_KEPT - sum(file.stat().st_size for file in ORIGINALS.iterdir())
    files = [(Path(os.fsdecode(path)), digest, ORIGINALS / blob.decode()) for digest, blob, path in given]
    for size, file, digest, original in sorted((each[0].stat().st_size, *each) for each in files if each[0].is_file()):
        if size <= room and not original.exists() and hash_of(file) == digest:
            shutil.copyfile(file, OURS / 'original')
            (OURS / 'original').replace(original)
            room -= size


def read_packets() -> Iterator[bytes]:
    """Up to the next flush packet."""
    while size := int(sys.stdin.buffer.read(4) or sys.exit(0), 16):
        yield sys.stdin.buffer.read(size - 4)


def write_packets(packets: Iterator[bytes] | list[bytes]) -> None:
    for packet in packets:
        sys.stdout.buffer.write(b'%04x%b' % (len(packet) + 4, packet))
    sys.stdout.buffer.write(b'0000')
    sys.stdout.buffer.flush()


def answer(source: IO[bytes]) -> None:
    write_packets([b'status=success\n'])
    write_packets(iter(lambda: source.read(PACKET), b''))
    write_packets([])


@functools.cache
def blobs_by_contents() -> dict[tuple[bytes, bytes | None], str]:
    """By hash and path, and by hash alone for a file that has moved."""
    return {(digest, key): blob.decode() for digest, blob, path in records_in(TABLE)[::-1] for key in (path, None)}


@functools.cache
def blob_reader() -> subprocess.Popen[bytes]:
    return subprocess.Popen(['git', 'cat-file', '--batch'], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def replace_with_blob(contents: IO[bytes], blob: str) -> None:
    reader = blob_reader()
    assert reader.stdin and reader.stdout
    reader.stdin.write(f'{blob}\n'.encode())
    reader.stdin.flush()
    _, kind, *size = reader.stdout.readline().split()
    if kind == b'blob':
        contents.seek(0)
        contents.truncate()
        contents.write(reader.stdout.read(int(size[0]) + 1)[:-1])


def original_of(contents: IO[bytes], request: dict[bytes, bytes]) -> Path:
    """Git names the blob, except where it checks out from a patch or the like."""
    if b'blob' in request:
        return ORIGINALS / request[b'blob'].decode()
    contents.seek(0)
    name = subprocess.run(['git', 'hash-object', '--stdin'], input=contents.read(), stdout=subprocess.PIPE).stdout
    return ORIGINALS / name.decode().strip()


def serve(request: dict[bytes, bytes]) -> None:
    with tempfile.SpooledTemporaryFile(1 << 24, dir='.git') as contents:
        digest = hashlib.sha256()
        for packet in read_packets():
            digest.update(packet)
            contents.write(packet)
        if request[b'command'] == b'clean':
            blobs, key = blobs_by_contents(), digest.hexdigest().encode()
            if blob := blobs.get((key, request[b'pathname'])) or blobs.get((key, None)):
                replace_with_blob(contents, blob)
        elif (original := original_of(contents, request)).is_file():
            with original.open('rb') as source:
                return answer(source)
        contents.seek(0)
        return answer(contents)


def main() -> None:
    list(read_packets())
    write_packets([b'git-filter-server\n', b'version=2\n'])
    list(read_packets())
    write_packets([b'capability=clean\n', b'capability=smudge\n'])
    while True:
        fields = (packet.removesuffix(b'\n').partition(b'=') for packet in read_packets())
        serve({name: value for name, _, value in fields})
