"""Frames on a connection from the engine: one type byte, four bytes of length, the payload."""

import json
import socket
import struct


def _exactly(connection: socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (part := connection.recv(size - len(data))):
            raise EOFError
        data += part
    return bytes(data)


def receive(connection: socket.socket) -> tuple[bytes, bytes]:
    kind, size = struct.unpack('>cI', _exactly(connection, 5))
    return kind, _exactly(connection, size)


def send(connection: socket.socket, kind: bytes, payload: bytes = b'') -> None:
    connection.sendall(struct.pack('>cI', kind, len(payload)) + payload)


def answer(connection: socket.socket, value: object) -> None:
    send(connection, b'J', json.dumps(value).encode())
