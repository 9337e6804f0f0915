"""Which processes belong to whom, and how they are ended."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import struct
import sys
import time
from collections import namedtuple

LINUX = sys.platform == 'linux'
PR_SET_DUMPABLE, PR_SET_NAME, PR_SET_CHILD_SUBREAPER = 4, 15, 36
PROC_PIDT_SHORTBSDINFO, SZOMB = 13, 5

Process = namedtuple('Process', 'pid parent session started name')

_libc = ctypes.CDLL(None)


def control(option: int, value: int | bytes) -> None:
    if LINUX:
        _libc.prctl(option, value if isinstance(value, bytes) else ctypes.c_ulong(value), *[ctypes.c_ulong(0)] * 3)


def _on_linux():
    for pid in filter(str.isdigit, os.listdir('/proc')):
        with contextlib.suppress(OSError, IndexError), open(f'/proc/{pid}/stat', errors='replace') as file:
            name, _, rest = file.read().partition('(')[2].rpartition(')')
            fields = rest.split()
            # A process whose first thread has left shows as a zombie while the others run.
            if fields[0] != 'Z' or fields[17] != '1':
                yield Process(int(pid), int(fields[1]), int(fields[3]), int(fields[19]), name)


def _on_macos():
    pids, info = (ctypes.c_int * 65536)(), ctypes.create_string_buffer(64)
    for pid in pids[: max(0, _libc.proc_listallpids(pids, ctypes.sizeof(pids)))]:
        if _libc.proc_pidinfo(pid, PROC_PIDT_SHORTBSDINFO, ctypes.c_uint64(0), info, 64) != 64:
            continue
        _, parent, _, status, name = struct.unpack_from('4I16s', info)
        with contextlib.suppress(OSError):
            if status != SZOMB:
                yield Process(pid, parent, os.getsid(pid), pid, name.partition(b'\0')[0].decode(errors='replace'))


def table() -> list[Process]:
    return list(_on_linux() if LINUX else _on_macos())


def below(top: int, processes: list[Process], spared=()) -> list[Process]:
    """
    All that `top` started, oldest first, leaving out `spared` and what they started. On Linux orphans come to `top`.
    On macOS they do not, so the session that it leads stands in, and one that left both is missed.
    """
    children = {}
    for each in processes:
        if each.pid != top and each.pid not in spared:
            children.setdefault(top if not LINUX and each.session == top else each.parent, []).append(each)
    found = children.pop(top, [])
    for each in found:
        found.extend(children.pop(each.pid, []))
    return sorted(found, key=lambda each: (each.started, each.pid))


def signal_to(pid: int, number: int = signal.SIGKILL) -> None:
    with contextlib.suppress(OSError):
        os.kill(pid, number)


def clear(top: int, spared=()) -> None:
    """Kills all below `top`. It gives up on what it may not signal, such as a program that sudo started."""
    deadline = time.monotonic() + 1.5
    while (left := below(top, table(), spared)) and time.monotonic() < deadline:
        for each in left:
            signal_to(each.pid)
        time.sleep(0.005)


def shrug_off_signals() -> None:
    """What a command sends to its group, or to all of a name, is not meant for us. Unlike SIG_IGN, this ends at exec."""
    for name in 'HUP INT QUIT TERM USR1 USR2 ALRM TSTP TTIN TTOU'.split():
        signal.signal(getattr(signal, f'SIG{name}'), lambda *_: None)


def watch_children() -> int:
    """A descriptor that becomes readable when a child has ended, or another signal has come."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    control(PR_SET_CHILD_SUBREAPER, 1)
    return reader


def reap() -> tuple[dict[int, int], bool]:
    """The exit codes of the children that have ended, negative for a signal, and whether any child is left."""
    ended = {}
    try:
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = os.waitstatus_to_exitcode(child[1])
    except ChildProcessError:
        return ended, False
    return ended, True
