"""
Keeps the commands of a Linux fence, or of a container without cgroups, within their memory and number of processes.

An account can rarely make a cgroup, so the warden measures what runs and ends the worst of it.
"""

from __future__ import annotations

import contextlib
import os
import re
import resource
import stat
import time
from collections.abc import Iterable

import processes

INTERVAL = 0.5
KB = 1024


def _sum_of(text: str, *fields: str) -> int:
    return sum(int(value) for name, value in re.findall(r'^(\w+):\s+(\d+)', text, re.M) if name in fields)


def _read(pid: int, name: str) -> str:
    try:
        with open(f'/proc/{pid}/{name}', errors='replace') as file:
            return file.read()
    except OSError:
        return ''


def _tell(pid: int, text: str) -> None:
    """Writes to a process's errors, unless they go to a file, which may be one of the user's."""
    with contextlib.suppress(OSError):
        errors = os.open(f'/proc/{pid}/fd/2', os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            if stat.S_ISFIFO(os.fstat(errors).st_mode) or os.isatty(errors):
                os.write(errors, f'guesthouse: {text}\n'.encode())
        finally:
            os.close(errors)


class Limits:
    def __init__(self, memory_mb: int, tasks: int) -> None:
        self.memory_mb = memory_mb
        # Threads count, as they do for the kernel.
        self.tasks = tasks
        self._checked = 0.0

    def bind_command(self) -> None:
        """Has the kernel refuse a fork too many. Before Linux 5.14 it would count the user's own processes too."""
        if tuple(map(int, re.findall(r'\d+', os.uname().release)[:2])) >= (5, 14):
            with contextlib.suppress(ValueError):
                resource.setrlimit(resource.RLIMIT_NPROC, (self.tasks, self.tasks))

    def enforce(self, keepers: Iterable[int]) -> None:
        if time.monotonic() - self._checked < INTERVAL:
            return
        table = processes.table()
        commands = {keeper: [each.pid for each in processes.below(keeper, table)] for keeper in keepers}
        statuses = {pid: _read(pid, 'status') for pids in commands.values() for pid in pids}
        self._bound_tasks(commands, statuses)
        self._bound_memory(statuses)
        self._checked = time.monotonic()

    def _bound_tasks(self, commands: dict[int, list[int]], statuses: dict[int, str]) -> None:
        """The kernel's own limit does not hold for root."""
        counts = {keeper: sum(_sum_of(statuses[pid], 'Threads') for pid in pids) for keeper, pids in commands.items()}
        if sum(counts.values()) > self.tasks:
            keeper = max(counts, key=counts.__getitem__)
            _tell(commands[keeper][0], f'this command was ended, since this sandbox may run {self.tasks} processes.')
            processes.clear(keeper)

    def _bound_memory(self, statuses: dict[int, str]) -> None:
        sizes = {pid: _sum_of(status, 'RssAnon', 'RssShmem', 'VmSwap') for pid, status in statuses.items()}
        if sum(sizes.values()) <= self.memory_mb * KB:
            return
        # That counts shared pages once for each process. The exact figure is slow to get, and may be withheld.
        for pid in sizes:
            if 'Pss_Anon' in (exact := _read(pid, 'smaps_rollup')):
                sizes[pid] = _sum_of(exact, 'Pss_Anon', 'Pss_Shmem', 'SwapPss')
        while sum(sizes.values()) > self.memory_mb * KB:
            pid = max(sizes, key=sizes.__getitem__)
            _tell(pid, f'process {pid} was ended, since this sandbox may use {self.memory_mb} MB of memory.')
            processes.signal_to(pid)
            del sizes[pid]
