"""Running git in the copy."""

from __future__ import annotations

import subprocess
from collections.abc import Iterable
from pathlib import Path

# What Guesthouse keeps in a repository.
OURS = Path('.git/guesthouse')


def git(*arguments: str, given: bytes = b'') -> bytes:
    return subprocess.run(['git', *arguments], input=given, stdout=subprocess.PIPE, check=True).stdout


def ask(*arguments: str, given: bytes = b'') -> str | None:
    """Git's answer, or None when it says no."""
    result = subprocess.run(['git', *arguments], input=given, capture_output=True)
    return as_text(result.stdout).rstrip('\n') if result.returncode == 0 else None


def as_text(data: bytes) -> str:
    return data.decode('utf-8', 'surrogateescape')


def as_lines(lines: Iterable[str]) -> bytes:
    return ''.join(f'{line}\n' for line in lines).encode('utf-8', 'surrogateescape')


def list_refs(*patterns: str) -> dict[str, str]:
    listing = git('for-each-ref', '--format=%(refname) %(objectname)', *patterns)
    return dict(line.split(' ') for line in as_text(listing).split('\n')[:-1])


def current_branch() -> str:
    """Empty when HEAD is detached."""
    head = as_text(Path('.git/HEAD').read_bytes()).strip()
    return head.removeprefix('ref: refs/heads/') if head.startswith('ref: ') else ''


def stand_ins() -> set[str]:
    """The ids of the objects that are withheld."""
    return set(git('replace', '--list', '--format=short').decode().split())
