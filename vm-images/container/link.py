"""Starts the warden in a container, and carries the engine's connections to it over standard input and output.

    link.py IMAGE [MEMORY-MB PROCESSES]

IMAGE is passed to the script "setup". The other two are limits for the warden, where the runtime can set none.
It needs no socket of the runtime's and no network, and may run on a Python as old as 3.9.

A frame is a letter, a 32-bit channel, a 32-bit length and the payload. sandbox/container/link.ts lists the letters.
"""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
import struct
import sys
import time
from importlib.machinery import SourceFileLoader

from mounts import find_foreign_mount

HEADER = struct.Struct('>cII')
COUNT = struct.Struct('>I')
# Each side may send this much on a channel before the other confirms that it has passed the bytes on.
WINDOW = 1024 * 1024
# A frame to the engine uses up at least this much of the window.
MIN_FRAME_COST = 1024
CHUNK = 128 * 1024
WARDEN_SOCKET = '/run/warden.sock'


def send(kind: bytes, number: int = 0, payload: bytes = b'') -> None:
    """This may block, since the engine always reads. If the connection is dead, process 1 ends the container."""
    frame = memoryview(HEADER.pack(kind, number, len(payload)) + payload)
    while frame:
        frame = frame[os.write(1, frame) :]


class Channel:
    """One connection to the warden."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(WARDEN_SOCKET)
        self.socket.setblocking(False)
        self.unwritten = bytearray()
        self.credit = WINDOW
        self.is_reading = True
        self.is_input_over = False
        self.is_closed = False

    @property
    def events(self) -> int:
        return (select.POLLIN if self.is_reading and self.credit > 0 else 0) | (select.POLLOUT if self.unwritten else 0)

    def handle(self, kind: bytes, payload: bytes) -> None:
        if kind == b'D':
            self.unwritten += payload
        elif kind == b'W':
            self.credit += COUNT.unpack(payload)[0]
        elif kind == b'E':
            self.is_input_over = True
        elif kind == b'C':
            self.is_closed, self.is_reading = True, False
            # What the engine sent before it closed is still delivered, and the other end must not wait to write.
            with contextlib.suppress(OSError):
                self.socket.shutdown(socket.SHUT_RD)
        self.write()

    def write(self) -> None:
        if self.unwritten:
            try:
                count = self.socket.send(self.unwritten)
            except BlockingIOError:
                return
            except OSError:
                # Input for a process that has ended is dropped.
                count = len(self.unwritten)
            del self.unwritten[:count]
            send(b'W', self.number, COUNT.pack(count))
        if self.is_input_over and not self.unwritten:
            with contextlib.suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)

    def read(self) -> None:
        if not self.events & select.POLLIN:
            return
        try:
            data = self.socket.recv(min(CHUNK, self.credit))
        except BlockingIOError:
            return
        except OSError:
            data = b''
        self.credit -= max(len(data), MIN_FRAME_COST)
        self.is_reading = bool(data)
        send(b'D' if data else b'E', self.number, data)


def connect_to_init() -> socket.socket:
    """Process 1 may still be starting."""
    for _ in range(3000):
        lifeline = socket.socket(socket.AF_UNIX)
        if lifeline.connect_ex('\0guesthouse-lifeline') == 0:
            return lifeline
        lifeline.close()
        time.sleep(0.005)
    sys.exit("The container's first process does not answer.")


def start_warden(limits: list[str]) -> tuple[int, int]:
    """Returns the warden's process id, and the descriptor on which it says that it is ready."""
    door = socket.socket(socket.AF_UNIX)
    door.bind(WARDEN_SOCKET)
    door.listen(1024)
    # The warden ends when its input does, so the other end of that pipe stays open for as long as this process runs.
    (lifeline, _), (output, to_output) = os.pipe(), os.pipe()
    handed = {0: lifeline, 1: to_output, 3: door.fileno()}
    argv = [sys.executable, '-X', 'utf8', '-ESB', '/run/warden', 'container', *limits]
    actions = [(os.POSIX_SPAWN_DUP2, descriptor, place) for place, descriptor in handed.items()]
    pid = os.posix_spawn(argv[0], argv, {}, file_actions=actions)
    door.close()
    os.close(to_output)
    return pid, output


def compile_file_service() -> None:
    """Half of the file service's start is compiling it. That is done here, while the warden starts."""
    sys.dont_write_bytecode = False
    for entry in os.scandir('/run/guesthouse/files'):
        if entry.name.endswith('.py'):
            SourceFileLoader(entry.name, entry.path).get_code(entry.name)
    sys.dont_write_bytecode = True


def start_shell(arguments: list[str], source: str = os.devnull) -> int:
    streams = [(os.POSIX_SPAWN_OPEN, 0, source, os.O_RDONLY, 0), (os.POSIX_SPAWN_DUP2, 2, 1)]
    variables = {'PATH': '/usr/sbin:/usr/bin:/sbin:/bin'}
    return os.posix_spawn('/bin/sh', ['sh', *arguments], variables, file_actions=streams)


def await_setup(lifeline: socket.socket, setup: int) -> None:
    """A slow set-up must not pass for a dead container, so this gives a sign of life about once a second."""
    turns = 0
    while os.waitpid(setup, os.WNOHANG)[0] == 0:
        time.sleep(0.005)
        if (turns := turns + 1) % 200 == 0:
            send(b'P')
            lifeline.send(b'.')


def put_file(payload: bytes) -> None:
    """The payload is the file's path, a zero byte and its content."""
    path, _, content = payload.partition(b'\0')
    with contextlib.suppress(OSError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path + b'.new', 'wb') as file:
            file.write(content)
        os.rename(path + b'.new', path)


def handle_frame(channels: dict[int, Channel], kind: bytes, number: int, payload: bytes) -> None:
    if kind == b'P':
        send(b'P')
    elif kind == b'F':
        put_file(payload)
    elif kind == b'S':
        source, *arguments = payload.decode().split('\0')
        with contextlib.suppress(OSError):
            os.waitpid(start_shell(arguments, source), 0)
    elif kind == b'O':
        try:
            channels[number] = Channel(number)
        except OSError:
            send(b'C', number)
    elif number in channels:
        channels[number].handle(kind, payload)


def relay(lifeline: socket.socket, warden: int, setup: int) -> None:
    """Returns when the engine or the warden has gone. The engine's pings keep the loop turning."""
    channels: dict[int, Channel] = {}
    received = bytearray()
    skipped = 0
    while os.waitpid(warden, os.WNOHANG)[0] == 0:
        waiting = {channel.socket.fileno(): channel for channel in channels.values() if channel.events}
        poll = select.poll()
        for descriptor in (0, *waiting):
            poll.register(descriptor, waiting[descriptor].events if descriptor in waiting else select.POLLIN)
        for descriptor, _ in poll.poll():
            if descriptor in waiting:
                waiting[descriptor].write()
                waiting[descriptor].read()
            elif data := os.read(0, WINDOW):
                lifeline.send(b'.')
                # The engine sends a zero after each Ctrl-P, and a read can end between the two.
                received += data[skipped:].replace(b'\x10\0', b'\x10')
                skipped = int(data.endswith(b'\x10'))
            else:
                return
        while len(received) >= HEADER.size:
            kind, number, size = HEADER.unpack_from(received)
            if len(received) < HEADER.size + size:
                break
            payload = bytes(received[HEADER.size : HEADER.size + size])
            del received[: HEADER.size + size]
            if kind == b'A':
                await_setup(lifeline, setup)
            else:
                handle_frame(channels, kind, number, payload)
        for channel in [each for each in channels.values() if each.is_closed and not each.unwritten]:
            channels.pop(channel.number).socket.close()


def main(arguments: list[str]) -> None:
    image, *limits = arguments
    lifeline = connect_to_init()
    if place := find_foreign_mount():
        sys.exit(f'guesthouse: foreign mount at {place}')
    # What a command sends to every Python is not meant for this one. A handler, unlike SIG_IGN, is not inherited.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    with contextlib.suppress(OSError), open('/proc/self/comm', 'w') as name:
        name.write('guesthouse')
    warden, output = start_warden(limits)
    # A full disk must not stop the start, so the set-up may fail. The engine awaits it before the first command.
    setup = start_shell(['/run/container/setup', image])
    compile_file_service()
    if not os.read(output, 100):
        sys.exit('The warden ended at once.')
    send(b'R')
    relay(lifeline, warden, setup)
