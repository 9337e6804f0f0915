"""How the engine reaches the service. In both ways a new connection ends the one before it."""

import _thread
import contextlib
import fcntl
import os
import select
import signal
import socket
import sys
from collections.abc import Callable

import wire
from places import RUN

GRACE_SECONDS = 2
INHERITED = 'GUESTHOUSE_LISTENER'


def serve_once(converse: Callable[[], None]) -> None:
    # An earlier service may still be busy with a request that the engine gave up on.
    lock = os.open(f'{RUN}/files.pid', os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        with contextlib.suppress(ProcessLookupError, ValueError):
            # In another PID namespace the number means something else.
            pid, space = os.pread(lock, 64, 0).split()
            if int(space) == _pid_space():
                os.kill(int(pid), signal.SIGKILL)
        fcntl.flock(lock, fcntl.LOCK_EX)
    os.pwrite(lock, b'%16d %24d' % (os.getpid(), _pid_space()), 0)
    wire.attach(sys.stdin.buffer, sys.stdout.buffer)
    converse()


def _pid_space() -> int:
    try:
        return os.stat('/proc/self/ns/pid').st_ino
    except OSError:
        return 0


def _listen() -> socket.socket:
    if INHERITED in os.environ:
        # The process before may have been acting as the agent.
        os.seteuid(0)
        os.setegid(0)
        return socket.socket(fileno=int(os.environ[INHERITED]))
    listener = socket.socket(socket.AF_UNIX)
    # It gets its name only when it is closed to others and listens.
    draft = f'{RUN}/files.{os.getpid()}'
    listener.bind(draft)
    os.chmod(draft, 0o600)
    listener.listen()
    os.rename(draft, f'{RUN}/files.sock')
    return listener


def _make_way(listener: socket.socket, connection: socket.socket, over: int) -> None:
    """Ends `connection` when another waits. `over` becomes readable once it has ended."""
    try:
        if over in select.select([listener, over], [], [])[0]:
            return
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        if select.select([over], [], [], GRACE_SECONDS)[0]:
            return
        # Its request is stuck, or long. A fresh process takes over the listener, with whoever waits there.
        listener.set_inheritable(True)
        os.execve(sys.executable, sys.orig_argv, {**os.environ, INHERITED: str(listener.fileno())})
    finally:
        os.close(over)


def serve_forever(converse: Callable[[], None]) -> None:
    listener = _listen()
    while True:
        connection, _ = listener.accept()
        over, ending = os.pipe()
        _thread.start_new_thread(_make_way, (listener, connection, over))
        # Closing flushes, which fails when the engine has gone.
        with contextlib.suppress(OSError), connection, connection.makefile('rb', wire.CHUNK) as input:
            with connection.makefile('wb', wire.CHUNK) as output:
                wire.attach(input, output)
                converse()
        os.close(ending)
