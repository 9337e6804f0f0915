"""Prints a line of the TCP ports that listen on loopback, whenever they change. It sleeps while no command runs."""

import os
import select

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


def main() -> None:
    os.nice(15)
    events = os.open('/sys/fs/cgroup/commands/cgroup.events', os.O_RDONLY)
    # Nothing is ever sent here, so input means that the engine has gone.
    hang_up, change = select.poll(), select.poll()
    hang_up.register(0, select.POLLIN)
    change.register(0, select.POLLIN)
    change.register(events, select.POLLPRI)
    told = None
    while True:
        busy = b'populated 1' in os.pread(events, 100, 0)
        ports = listening()
        if ports != told:
            print(*ports, flush=True)
            told = ports
        if not busy:
            change.poll()
        if hang_up.poll(INTERVAL_MS):
            return


main()
