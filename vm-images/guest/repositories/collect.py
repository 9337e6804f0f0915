"""Tells the engine of the task's commits.

Standard input lists the commits that the engine knows, and the argument is the context of sign_ins.py. The output is
one line of JSON, and then a pack with the objects of the other commits. Paths are in base64, since they need not be
UTF-8.
"""

from __future__ import annotations

import base64
import json
import subprocess
import sys
from typing import Any

from commands import as_lines, ask, current_branch, git, list_refs, stand_ins
from sign_ins import create_search
from tokens import exit_on_token

MOST_COMMITS = 5000
REAL = '--no-replace-objects'


def readable(text: str) -> str:
    return text.encode('utf-8', 'surrogateescape').decode('utf-8', 'replace')


def read_commits(revisions: bytes) -> list[dict[str, Any]]:
    """Parents come before their children."""
    options = ['--topo-order', '--reverse', '--encoding=UTF-8', '--date=raw', '--format=%x00%H%x00%P%x00%ad%x00%B%x00']
    output = git(REAL, 'rev-list', '--ignore-missing', *options, '--stdin', given=revisions)
    fields = output.decode('utf-8', 'replace').split('\0')
    return [
        {'id': fields[at], 'parents': fields[at + 1].split(), 'date': fields[at + 2], 'message': fields[at + 3]}
        for at in range(1, len(fields), 5)
    ]


def add_files(commits: list[dict[str, Any]]) -> None:
    """What each commit changed, against its first parent."""
    pairs = as_lines(' '.join([commit['id'], *commit['parents'][:1]]) for commit in commits)
    options = ['--always', '--root', '-r', '-z', '--raw', '--no-renames', '--no-abbrev', '--ignore-submodules=none']
    fields = iter(git(REAL, 'diff-tree', '--stdin', *options, given=pairs).split(b'\0')[:-1])
    remaining = iter(commits)
    files: list[list[str]] = []
    for field in fields:
        if field.startswith(b':'):
            _, mode, _, name, _ = field.decode().split()
            files.append([base64.b64encode(next(fields)).decode(), mode, name])
        else:
            files = next(remaining)['files'] = []


def read_stashes() -> list[dict[str, str]]:
    lines = readable(ask('log', '-g', '--format=%H %gs', 'refs/stash', '--') or '').split('\n')
    return [{'commit': line.partition(' ')[0], 'message': line.partition(' ')[2]} for line in lines if line]


def list_objects(revisions: bytes) -> set[str]:
    options = ['--ignore-missing', '--objects', '--no-object-names', '--missing=allow-any']
    return set(git(REAL, 'rev-list', *options, '--stdin', given=revisions).decode().split()) - stand_ins()


def main() -> None:
    known = [f'^{name}' for name in sys.stdin.read().split()]
    head = ask('rev-parse', '-q', '--verify', 'HEAD') or ''
    branches = {readable(name).removeprefix('refs/heads/'): value for name, value in list_refs('refs/heads').items()}
    stashes = read_stashes()
    revisions = as_lines([*filter(None, [head]), *branches.values(), *(stash['commit'] for stash in stashes), *known])
    commits = read_commits(revisions)
    if len(commits) > MOST_COMMITS:
        sys.exit(f'it has more than {MOST_COMMITS:,} commits that the real repository lacks')
    if commits:
        add_files(commits)
    refs = {'commit': head, 'branch': readable(current_branch()), 'branches': branches, 'stashes': stashes}
    objects = list_objects(revisions) if commits else set()
    if search := create_search(json.loads(sys.argv[2])):
        exit_on_token(search, json.dumps(refs), commits, objects)
    print(json.dumps({'refs': refs, 'commits': commits}), flush=True)
    if commits:
        subprocess.run(['git', 'pack-objects', '-q', '--stdout'], input=as_lines(objects), check=True)
