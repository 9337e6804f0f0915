"""Frames: one type byte (JSON, Data or Heartbeat), four bytes of length, the payload."""

from __future__ import annotations

import _thread
import io
import json
import re
import struct
import time
from collections.abc import Iterator
from typing import IO

CHUNK = 256 * 1024

_input: io.BufferedReader
_output: io.BufferedWriter
_waiting = True


class HangUp(Exception):
    """The engine has gone. It is no OSError, so that nothing takes it for trouble with a file."""


def attach(input: io.BufferedReader, output: io.BufferedWriter) -> None:
    global _input, _output
    _input, _output = input, output


def _exactly(size: int) -> bytes:
    try:
        data = _input.read(size)
    except OSError:
        raise HangUp from None
    if len(data) < size:
        raise HangUp
    return data


def flush() -> None:
    try:
        _output.flush()
    except OSError:
        raise HangUp from None


def receive() -> dict | bytes:
    global _waiting
    _waiting = True
    flush()
    kind, size = struct.unpack('>cI', _exactly(5))
    payload = _exactly(size)
    _waiting = False
    return json.loads(payload) if kind == b'J' else payload


def send(message: dict | bytes) -> None:
    kind, payload = (b'D', message) if isinstance(message, bytes) else (b'J', json.dumps(message).encode())
    try:
        # One write for each frame, so that no heartbeat can land inside it.
        _output.write(struct.pack('>cI', kind, len(payload)) + payload)
    except OSError:
        raise HangUp from None


def read_chunks(file: IO[bytes], size: int) -> Iterator[bytes]:
    """Yields up to `size` bytes, in pieces that fit a frame."""
    while size > 0 and (data := file.read(min(CHUNK, size))):
        size -= len(data)
        yield data


def _beat() -> None:
    while True:
        time.sleep(5)
        try:
            if not _waiting:
                _output.write(struct.pack('>cI', b'H', 0))
                _output.flush()
        except (OSError, ValueError):
            pass  # That connection is over.


def start_heartbeat() -> None:
    """Lets the engine tell long work, such as hashing a huge file, from a service that hangs."""
    _thread.start_new_thread(_beat, ())


# On the wire a byte that is not UTF-8 is U+F700 plus its value, and a real character of that range is its three bytes.
_ESCAPED = re.compile('[\uf780-\uf7ff]')
_TO_ESCAPE = re.compile('[\udc80-\udcff\uf780-\uf7ff]')


def to_wire(name: str) -> str:
    if name.isascii():
        return name
    return _TO_ESCAPE.sub(lambda m: ''.join(chr(0xF700 + b) for b in m[0].encode('utf-8', 'surrogateescape')), name)


def from_wire(name: str) -> str:
    if name.isascii():
        return name
    raw = _ESCAPED.sub(lambda m: chr(ord(m[0]) - 0xF700 + 0xDC00), name).encode('utf-8', 'surrogateescape')
    return raw.decode('utf-8', 'surrogateescape')
