"""
Runs one command, and stays until the last of its descendants has ended.

From the engine: I input, N the end of input, W a terminal's size.
To the engine: O output, E errors, X the command's own end, C the end of its output, D no descendant is left.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import select
import signal
import socket
import struct
import termios
import threading

import frames
import processes
from limits import Limits

CHUNK = 64 * 1024
LIFELINE = 0
MOST_NAMED = 50


def _resize(terminal: int, size: dict) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack('4H', size['rows'], size['cols'], 0, 0))


def _become(request: dict, streams: tuple[int, int, int], limits: Limits | None) -> None:
    status = 125
    try:
        for place, descriptor in enumerate(streams):
            os.dup2(descriptor, place)
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        if limits:
            limits.bind_command()
        subject = request['cwd']
        os.chdir(subject)
        status, subject = 126, request['argv'][0]
        os.execvpe(subject, request['argv'], request['env'])
    except OSError as error:
        os.write(2, os.fsencode(f'{subject}: {error.strerror}\n'))
        if status == 126 and isinstance(error, FileNotFoundError):
            status = 127
    finally:
        os._exit(status)


def _feed(connection: socket.socket, sink: int, is_terminal: bool) -> None:
    with contextlib.suppress(EOFError, OSError, ValueError):
        while True:
            kind, payload = frames.receive(connection)
            if kind == b'N' and not is_terminal:
                _let_go(sink)
            with contextlib.suppress(OSError):
                if kind == b'W':
                    _resize(sink, json.loads(payload))
                while kind == b'I' and payload:
                    payload = payload[os.write(sink, payload) :]
    _let_go(sink)


def _let_go(descriptor: int) -> None:
    """Closes it, but keeps its number taken, since another thread may still use that."""
    with open(os.devnull, 'wb') as nothing:
        os.dup2(nothing.fileno(), descriptor)


def _follow_engine() -> None:
    """Covers a warden that was killed, which could not end what it started."""
    os.read(LIFELINE, 1)
    processes.clear(os.getpid())
    os._exit(0)


class Output:
    def __init__(self, connection: socket.socket, sources: dict[int, bytes]) -> None:
        self.connection = connection
        self.sources = sources

    def tell(self, kind: bytes, payload: bytes = b'') -> None:
        # With nobody to tell, the descendants must still be kept.
        with contextlib.suppress(OSError):
            frames.send(self.connection, kind, payload)

    def relay(self, source: int) -> int:
        try:
            data = os.read(source, CHUNK)
        except OSError:
            data = b''
        if data:
            self.tell(self.sources[source], data)
        else:
            self.close(source)
        return len(data)

    def drain(self) -> None:
        """Sends what was written so far. A pipe holds a megabyte at most, so more than that is newer."""
        for source in list(self.sources):
            room = 1024 * 1024
            while room > 0 and source in self.sources and select.select([source], [], [], 0)[0]:
                room -= self.relay(source)

    def close(self, *sources: int) -> None:
        for source in sources:
            del self.sources[source]
            if not self.sources:
                self.tell(b'C')


def keep(connection: socket.socket, request: dict, limits: Limits | None) -> None:
    os.setsid()
    wake = processes.watch_children()
    is_terminal = bool(request.get('terminal'))
    if is_terminal:
        master, slave = os.openpty()
        _resize(master, request['terminal'])
        fcntl.ioctl(slave, termios.TIOCSCTTY, 0)
        modes = termios.tcgetattr(slave)
        modes[0] |= 0x4000  # IUTF8, so that Backspace takes a whole character.
        termios.tcsetattr(slave, termios.TCSANOW, modes)
        streams, sink, sources = (slave, slave, slave), os.dup(master), {master: b'O'}
    else:
        (given, sink), (out, to_out), (errors, to_errors) = os.pipe(), os.pipe(), os.pipe()
        streams = (given, to_out, to_out if request.get('merged') else to_errors)
        sources = {out: b'O', errors: b'E'}
        if request.get('merged'):
            os.close(to_errors)
    if not (command := os.fork()):
        _become(request, streams, limits)
    for descriptor in set(streams):
        os.close(descriptor)
    frames.answer(connection, True)
    threading.Thread(target=_feed, args=(connection, sink, is_terminal), daemon=True).start()
    threading.Thread(target=_follow_engine, daemon=True).start()

    output = Output(connection, sources)
    me = os.getpid()
    while True:
        ended, has_children = processes.reap()
        if command in ended:
            output.drain()
            left = processes.below(me, processes.table()) if has_children or not processes.LINUX else []
            names = [f'{each.name} (pid {each.pid})' for each in left[:MOST_NAMED]]
            status = ended[command] if ended[command] >= 0 else 128 - ended[command]
            output.tell(b'X', json.dumps({'status': status, 'stillRunning': names}).encode())
            if is_terminal:
                output.close(*sources)
                os.close(master)
                _let_go(sink)
            command = None
        if not has_children and (processes.LINUX or not processes.below(me, processes.table())):
            break
        for source in select.select([wake, *sources], [], [], None if has_children else 0.2)[0]:
            if source == wake:
                os.read(wake, CHUNK)
            else:
                output.relay(source)
    output.drain()
    output.close(*sources)
    output.tell(b'D')
    # Leaving while the engine still writes would cost it what it has not read yet.
    while connection.recv(CHUNK):
        pass
