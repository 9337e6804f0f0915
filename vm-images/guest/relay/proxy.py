"""Opens a tunnel through the engine's proxy, and copies a connection's bytes through it."""

from __future__ import annotations

import contextlib
import socket
import struct
import threading
from collections.abc import Callable

PROXY = ('127.0.0.1', 3128)
# Other programs connect from 127.0.0.1, where a port stays taken for a minute after its connection has closed.
SOURCE_ADDRESS = '127.0.0.2'
CHUNK_BYTES = 256 * 1024
MAX_HEAD_BYTES = 4096
CHECK_INTERVAL_SECONDS = 1


def connect_to_proxy(client_port: int) -> socket.socket:
    """Connects from the client's own port number, by which the engine finds the command to name on a card."""
    try:
        return socket.create_connection(PROXY, source_address=(SOURCE_ADDRESS, client_port))
    except OSError:
        # That port is taken, or only root may use it.
        return socket.create_connection(PROXY)


def request_tunnel(proxy: socket.socket, host: str, port: int, is_wanted: Callable[[], bool]) -> bytes | None:
    """Waits for the proxy's answer, which may need a person's decision, and returns what the server has sent so far.

    Returns None if `is_wanted` turns false first, and raises ConnectionRefusedError if the proxy refuses.
    """
    proxy.sendall(f'CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n\r\n'.encode())
    proxy.settimeout(CHECK_INTERVAL_SECONDS)
    received = b''
    while b'\r\n\r\n' not in received:
        try:
            data = proxy.recv(MAX_HEAD_BYTES)
        except socket.timeout:  # noqa: UP041 (before Python 3.10, this is no TimeoutError)
            if is_wanted():
                continue
            return None
        if not data or len(received) > MAX_HEAD_BYTES:
            raise ConnectionRefusedError
        received += data
    if not received.startswith(b'HTTP/1.1 200 '):
        raise ConnectionRefusedError
    proxy.settimeout(None)
    return received.partition(b'\r\n\r\n')[2]


def copy_until_end(source: socket.socket, sink: socket.socket) -> None:
    """Passes the end on too, so that one direction can close while the other stays open."""
    while data := source.recv(CHUNK_BYTES):
        sink.sendall(data)
    sink.shutdown(socket.SHUT_WR)


def copy_both_ways(client: socket.socket, proxy: socket.socket, first_bytes: bytes) -> None:
    def copy(source: socket.socket, sink: socket.socket, first: bytes) -> None:
        try:
            sink.sendall(first)
            copy_until_end(source, sink)
        except OSError:
            # A failure ends the other direction too, and the client sees a reset.
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0))
            for end, how in ((client, socket.SHUT_RD), (proxy, socket.SHUT_RDWR)):
                with contextlib.suppress(OSError):
                    end.shutdown(how)

    for end in (client, proxy):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    upload = threading.Thread(target=copy, args=(client, proxy, b''), daemon=True)
    upload.start()
    copy(proxy, client, first_bytes)
    upload.join()
