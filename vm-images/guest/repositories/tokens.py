"""Keeps commits in the sandbox while one of them holds the token of a sign-in."""

from __future__ import annotations

import base64
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from commands import as_lines
from token_search import TokenSearch
from wire import CHUNK, read_chunks

ADVICE = 'Take it out of the commit or stash. Until then new commits stay in the sandbox, but the changes are listed.'


def _read_objects(objects: set[str]) -> Iterator[tuple[str, IO[bytes], int]]:
    with tempfile.TemporaryFile() as names:
        names.write(as_lines(objects))
        names.seek(0)
        command = ['git', '--no-replace-objects', 'cat-file', '--batch']
        with subprocess.Popen(command, stdin=names, stdout=subprocess.PIPE) as git:
            assert git.stdout
            while header := git.stdout.readline().split():
                if header[1] == b'missing':
                    continue
                with tempfile.SpooledTemporaryFile(16 * CHUNK) as contents:
                    for data in read_chunks(git.stdout, int(header[2])):
                        contents.write(data)
                    git.stdout.read(1)
                    yield header[0].decode(), contents, int(header[2])
        if git.returncode:
            raise subprocess.CalledProcessError(git.returncode, command)


def _describe(search: TokenSearch, name: str, commits: list[dict[str, Any]]) -> str:
    for commit in commits:
        if commit['id'] == name:
            return f'the message of commit {name[:7]}'
        for encoded, _, blob in commit['files']:
            path = base64.b64decode(encoded).decode('utf-8', 'replace')
            if blob == name and not search.is_in_text(path):
                return f'"{path[-200:]}" in commit {commit["id"][:7]}'
    return 'a commit'


def exit_on_token(search: TokenSearch, listing: str, commits: list[dict[str, Any]], objects: set[str]) -> None:
    """`listing` and `objects` are all that is about to be sent."""
    for name, contents, size in _read_objects(objects) if objects else []:
        if search.is_in_file(contents, size):
            sys.exit(f"{_describe(search, name, commits)} holds the token of an agent's sign-in. {ADVICE}")
    if search.is_in_text(listing):
        sys.exit("the name of a branch or a stash holds the token of an agent's sign-in. Rename or delete it.")
