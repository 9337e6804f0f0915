"""Runs as a hook. A notice does not match the id that the index has for its file, so git would refuse to move on."""

from __future__ import annotations

import os
from pathlib import Path

from commands import OURS, git


def main() -> None:
    notice = (OURS / 'notice').read_bytes().replace(b'\n', b'')
    for entry in git('ls-files', '-z', '-t').split(b'\0'):
        file = Path(os.fsdecode(entry[2:]))
        is_small = entry.startswith(b'S') and file.is_file() and file.stat().st_size <= len(notice) + 2
        # Git may have converted its line ending.
        if is_small and file.read_bytes().rstrip(b'\r\n') == notice:
            file.unlink()
