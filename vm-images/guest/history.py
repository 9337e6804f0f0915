"""Keeps what is withheld out of a copy's repository. It runs as the agent, in the copy.

    history.py objects LISTS    gives each withheld object a stand-in, and deletes those no longer needed
    history.py index LISTS      has git overlook the files that the copy lacks
    history.py paths LISTS      passes on the paths of a raw diff, but for those whose new version is withheld

The folder LISTS holds `hidden` and `shown` (ids of objects), `notice` (what stands in for a file),
`messages/ID.TYPE` (what stands in for a commit or a tag) and `withheld` (paths).
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

OBJECTS = Path('.git/objects')
REPLACEMENTS = Path('.git/refs/replace')


def git(*arguments: str, given: bytes = b'') -> bytes:
    return subprocess.run(['git', *arguments], input=given, stdout=subprocess.PIPE, check=True).stdout


def as_lines(lines: Iterable[str]) -> bytes:
    return ''.join(f'{line}\n' for line in lines).encode()


def loose(name: str) -> Path:
    return OBJECTS / name[:2] / name[2:]


def erase(names: set[str]) -> None:
    """Deletes objects, also from packs: those that are withheld now, or stand-ins that are no longer needed."""
    for name in names:
        loose(name).unlink(missing_ok=True)
    found = git('--no-replace-objects', 'cat-file', '--batch-check=%(objectname)', given=as_lines(names))
    if names.isdisjoint(found.decode().splitlines()):
        return
    present = git('--no-replace-objects', 'cat-file', '--batch-all-objects', '--batch-check=%(objectname)')
    packed = [name for name in present.decode().split() if name not in names and not loose(name).exists()]
    packs = OBJECTS / 'pack'
    kept = git('pack-objects', '-q', '--delta-base-offset', str(packs / 'pack'), given=as_lines(packed)).decode()
    for file in packs.iterdir():
        if file.stem.removeprefix('pack-') not in kept.split():
            file.unlink()


def write_object(source: Path, kind: str) -> str:
    """Returns its id. The object is left loose, since a stand-in is a copy of that file."""
    name = git('hash-object', '--literally', '-t', kind, '--stdin', given=source.read_bytes()).decode().strip()
    if not loose(name).exists():
        # Git writes no object that a pack has, so it is shown a store that is empty.
        store = source.with_suffix('.objects')
        store.mkdir()
        command = ['git', 'hash-object', '--literally', '-w', '-t', kind, '--no-filters', str(source)]
        environment = {**os.environ, 'GIT_OBJECT_DIRECTORY': str(store)}
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
        loose(name).parent.mkdir(exist_ok=True)
        (store / name[:2] / name[2:]).rename(loose(name))
    return name


def replace_objects(lists: Path) -> None:
    shown = (lists / 'shown').read_text().split()
    stand_ins = dict.fromkeys((lists / 'hidden').read_text().split(), (lists / 'notice', 'blob'))
    stand_ins.update({file.stem: (file, file.suffix[1:]) for file in sorted(lists.glob('messages/*'))})
    new = stand_ins.keys() - git('replace', '--list', '--format=short').decode().split()
    erase(new.union(shown))
    written = {stand_in: write_object(*stand_in) for stand_in in {stand_ins[name] for name in new}}
    REPLACEMENTS.mkdir(parents=True, exist_ok=True)
    # A stand-in is stored under the withheld object's id, so that nothing is missing, and named as its replacement.
    for name in new:
        loose(name).parent.mkdir(exist_ok=True)
        shutil.copy(loose(written[stand_ins[name]]), loose(name))
        (REPLACEMENTS / name).write_text(f'{written[stand_ins[name]]}\n')


def changes_in(diff: bytes) -> list[tuple[str, bytes]]:
    """The new id and the path of each entry of a raw diff."""
    fields = diff.split(b'\0')
    return [(fields[at].split()[3].decode(), fields[at + 1]) for at in range(0, len(fields) - 1, 2)]


def unstage(withheld: set[bytes]) -> None:
    """What the agent has staged of a file holds the rest of that file too."""
    diff = git('diff', '--cached', '--raw', '-z', '--no-renames', '--no-abbrev')
    staged = [(name, path) for name, path in changes_in(diff) if path in withheld]
    if not staged:
        return
    paths = b'\0'.join(path for _, path in staged)
    git('--literal-pathspecs', 'reset', '-q', '--pathspec-from-file=-', '--pathspec-file-nul', given=paths)
    listing = git('rev-list', '--objects', '--no-object-names', '--all', '--reflog', '--indexed-objects')
    erase({name for name, _ in staged}.difference(listing.decode().split()))


def pass_paths(_lists: Path) -> None:
    stand_ins = set(git('replace', '--list', '--format=short').decode().split())
    changes = changes_in(sys.stdin.buffer.read())
    sys.stdout.buffer.write(b''.join(path + b'\0' for name, path in changes if name not in stand_ins))


def mark_index(lists: Path) -> None:
    withheld = set((lists / 'withheld').read_bytes().split(b'\0'))
    unstage(withheld)
    entries = [(entry[:1], entry[2:]) for entry in git('ls-files', '-z', '-t').split(b'\0') if entry]
    changes = {
        '--skip-worktree': [path for tag, path in entries if tag == b'H' and path in withheld],
        '--no-skip-worktree': [
            path for tag, path in entries if tag == b'S' and path not in withheld and os.path.lexists(path)
        ],
    }
    for option, paths in changes.items():
        if paths:
            git('update-index', '-z', option, '--stdin', given=b'\0'.join(paths) + b'\0')


if __name__ == '__main__':
    try:
        {'objects': replace_objects, 'index': mark_index, 'paths': pass_paths}[sys.argv[1]](Path(sys.argv[2]))
    except subprocess.CalledProcessError:
        # Git has said why.
        sys.exit(1)
