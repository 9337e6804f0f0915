"""
The warden: does in a fence, or under full access, what sshd and cgroups do in a VM. In a fence it is on the inside.

    warden own|container|shared [MEMORY-MB PROCESSES]

The first says whether the loopback is the sandbox's own, or the host's. A container has its own, and no relay.
The others are the limits of a Linux fence.
Descriptor 3 is a listening socket. Each connection starts with a request, and most get a process of their own.
It prints "ready", followed by the reason if a Linux fence could not be given the relay's device.
When standard input ends, the engine has gone, and all that was started here is ended.
"""

import contextlib
import json
import os
import select
import signal
import socket
import sys
import time
import traceback

import frames
import keeper
import limits
import loopback
import processes
import tcp_network

SHARED = sys.argv[1] == 'shared'
WARDEN = os.getpid()
LIMITS = limits.Limits(*map(int, sys.argv[2:])) if sys.argv[2:] else None

door = socket.socket(fileno=3)
# By the id of their command.
keepers: dict[str, int] = {}
children: set[int] = set()
listeners: dict[int, socket.socket] = {}


def stop(connection: socket.socket, request: dict) -> None:
    """A keeper leaves only once it has no descendant, which no listing of processes could prove."""
    waited = {pid for command, pid in keepers.items() if request['id'] in (None, command)}
    while True:
        table = processes.table()
        waited &= {each.pid for each in table if each.parent == WARDEN}
        if not waited:
            return frames.answer(connection, True)
        for pid in waited:
            processes.signal_to(pid, signal.SIGCONT)
            for each in processes.below(pid, table):
                processes.signal_to(each.pid)
        if select.select([connection], [], [], 0.005)[0]:
            return


def running(connection: socket.socket, _request: dict) -> None:
    table = processes.table()
    names = {command: [each.name for each in processes.below(pid, table)][-8:] for command, pid in keepers.items()}
    frames.answer(connection, {command: each for command, each in names.items() if each})


def service(connection: socket.socket, request: dict) -> None:
    """A program of the engine's own, which speaks on the connection and counts as no command."""
    frames.answer(connection, True)
    for place in (0, 1):
        os.dup2(connection.fileno(), place)
    # The file service must outlast a command that signals every Python.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.execve(request['argv'][0], request['argv'], request['env'])


def accept(connection: socket.socket, request: dict) -> None:
    """On the host's loopback any account could connect, and would get the task's hosts and credentials."""

    def admits(port: int) -> bool:
        if not SHARED or not processes.LINUX:
            return True
        # Commands that began after this process did are not in its copy of `keepers`.
        return loopback.command_on(port, [request['port']], {'any': WARDEN}) is not None

    loopback.accept(connection, listeners[request['port']], admits)


def dial(connection: socket.socket, request: dict) -> None:
    # On the host's loopback, only what a command serves is the sandbox's.
    port = request['port']
    loopback.dial(connection, port, loopback.served_at(port, keepers) if SHARED and processes.LINUX else loopback.ADDRESSES)


FORKED = {
    'run': lambda connection, request: keeper.keep(connection, request, LIMITS),
    'stop': stop,
    'running': running,
    'service': service,
    'accept': accept,
    'dial': dial,
    'ports': lambda connection, _: frames.answer(connection, loopback.listening(keepers)),
    'owner': lambda connection, request: frames.answer(connection, loopback.command_on(request['port'], request['ours'], keepers, not SHARED)),
}


def listen(port: int) -> bool:
    try:
        listeners[port] = socket.create_server(('127.0.0.1', port), backlog=512)
    except OSError:
        return False
    listeners[port].setblocking(False)
    return True


def serve(connection: socket.socket) -> None:
    request = json.loads(frames.receive(connection)[1])
    operation = request['operation']
    if operation == 'listen':
        return frames.answer(connection, listen(request['port']))
    if operation == 'unlisten':
        listeners.pop(request['port']).close()
        return frames.answer(connection, True)
    if pid := os.fork():
        children.add(pid)
        if operation == 'run':
            keepers[request['id']] = pid
        return
    try:
        signal.set_wakeup_fd(-1)
        door.close()
        for port, listener in listeners.items():
            if (operation, port) != ('accept', request.get('port')):
                listener.close()
        FORKED[operation](connection, request)
    except (OSError, EOFError, KeyError):
        pass
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def start_relay(device: int) -> int:
    if pid := os.fork():
        children.add(pid)
        return pid
    try:
        signal.set_wakeup_fd(-1)
        for each in (door, *listeners.values()):
            each.close()
        tcp_network.run_relay(device)
    finally:
        # A relay that keeps failing must not be restarted in a tight loop.
        time.sleep(1)
        os._exit(0)


def bury() -> None:
    ended, _ = processes.reap()
    killed = [pid for pid in ended if pid in children and ended[pid] != 0]
    children.difference_update(ended)
    for command in [command for command, pid in keepers.items() if pid in ended]:
        pid = keepers.pop(command)
        if pid in killed and not processes.LINUX:
            processes.clear(pid)
    # What a command leaves by killing its keeper could no longer be stopped, so it ends now.
    if killed and processes.LINUX:
        processes.clear(WARDEN, children)


def main() -> None:
    door.set_inheritable(False)
    with contextlib.suppress(OSError):
        os.close(4)
    device, problem = tcp_network.receive_device() if sys.argv[1] == 'own' else (None, '')
    relay = None
    processes.control(processes.PR_SET_NAME, b'guesthouse')
    # Commands have the same user, and could otherwise open this process's memory and descriptors.
    processes.control(processes.PR_SET_DUMPABLE, 0)
    processes.shrug_off_signals()
    wake = processes.watch_children()
    print('ready', problem, flush=True)
    while True:
        patience = limits.INTERVAL if LIMITS and keepers else None
        # The relay starts at the first packet, and again at the next one if it has ended.
        unread = [] if device is None or relay in children else [device]
        if keeper.LIFELINE in (ready := select.select([keeper.LIFELINE, wake, door, *unread], [], [], patience)[0]):
            break
        if LIMITS and keepers:
            LIMITS.enforce(keepers.values())
        if wake in ready:
            os.read(wake, 4096)
            bury()
        if device in ready:
            relay = start_relay(device)
        if door in ready:
            with contextlib.suppress(OSError, EOFError, KeyError), door.accept()[0] as connection:
                serve(connection)
    if not processes.LINUX:
        for pid in keepers.values():
            processes.clear(pid)
    processes.clear(WARDEN)


main()
