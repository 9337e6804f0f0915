"""Writes a line of the TCP ports that listen on loopback, whenever they change.

With --daemon it writes to the latest connection to its socket, and sleeps while no command runs. Without, it writes to
standard output until standard input ends.
"""

import contextlib
import os
import select
import socket
import sys

RUN = os.environ.get('GUESTHOUSE_RUN', '/run/guesthouse')
INTERVAL_MS = 1000
LISTENING = '0A'
# As /proc writes them: any address and localhost, in IPv4, in IPv6, and in IPv4 within IPv6.
REACHABLE = {'00000000', '0100007F', '0' * 32, '0' * 24 + '01000000', '0' * 16 + 'FFFF00000100007F'}


def listening() -> list[int]:
    ports = set()
    for table in ('/proc/net/tcp', '/proc/net/tcp6'):
        with open(table, encoding='ascii') as rows:
            next(rows)
            for row in rows:
                _, local, _, state, _ = row.split(None, 4)
                # The kernel lists the listeners first.
                if state != LISTENING:
                    break
                address, port = local.split(':')
                if address in REACHABLE:
                    ports.add(int(port, 16))
    return sorted(ports)


def report(output: int, endings: list[int], commands: 'int | None') -> None:
    """Returns when one of `endings` is readable. Nothing is ever sent here, so input means that the engine has gone."""
    ending, change = select.poll(), select.poll()
    for descriptor in endings:
        ending.register(descriptor, select.POLLIN)
        change.register(descriptor, select.POLLIN)
    if commands is not None:
        change.register(commands, select.POLLPRI)
    told = None
    while True:
        busy = commands is None or b'populated 1' in os.pread(commands, 100, 0)
        # Reading the tables is slow under emulation, and at a start nothing listens yet.
        ports = listening() if busy or told is not None else []
        if ports != told:
            os.write(output, f'{" ".join(map(str, ports))}\n'.encode())
            told = ports
        if not busy:
            change.poll()
        if ending.poll(INTERVAL_MS):
            return


def serve() -> None:
    os.nice(5)
    commands = os.open('/sys/fs/cgroup/commands/cgroup.events', os.O_RDONLY)
    listener = socket.socket(socket.AF_UNIX)
    # It gets its name only when it is closed to others and listens.
    draft = f'{RUN}/ports.{os.getpid()}'
    listener.bind(draft)
    os.chmod(draft, 0o600)
    listener.listen()
    os.rename(draft, f'{RUN}/ports.sock')
    while True:
        with listener.accept()[0] as connection, contextlib.suppress(ConnectionError):
            report(connection.fileno(), [connection.fileno(), listener.fileno()], commands)


if '--daemon' in sys.argv:
    serve()
else:
    report(1, [0], None)
