"""Room on the task's disk for the service's own writes.

The overlay writes with root's rights, so a command that fills /work also takes the blocks that ext4 keeps for root.
"""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Callable
from typing import TypeVar

from places import STATE

RESERVE = f'{STATE}/reserve'
RESERVE_BYTES = 64 << 20

T = TypeVar('T')


def refill() -> None:
    """The blocks are never written, so they take no room on the host."""
    with contextlib.suppress(OSError):
        disk = os.statvfs(STATE)
        if not os.path.exists(RESERVE) and disk.f_bfree * disk.f_frsize > 2 * RESERVE_BYTES:
            with open(RESERVE, 'wb') as file:
                os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)


def with_room(write: Callable[[], T]) -> T:
    """If the disk is full, gives up the reserve and tries again."""
    try:
        return write()
    except OSError as error:
        if error.errno != errno.ENOSPC or not os.path.exists(RESERVE):
            raise
    os.unlink(RESERVE)
    # ext4 hands out freed blocks only after a commit.
    os.sync()
    return write()
