"""Keeps what is withheld out of a copy's repository.

The folder `lists` holds `hidden` and `shown` (ids of objects), `notice` (what stands in for a file) and
`messages/ID.TYPE` (what stands in for a commit or a tag).
"""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

from commands import as_lines, git, stand_ins

OBJECTS = Path('.git/objects')
REPLACEMENTS = Path('.git/refs/replace')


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
    wanted = dict.fromkeys((lists / 'hidden').read_text().split(), (lists / 'notice', 'blob'))
    wanted.update({file.stem: (file, file.suffix[1:]) for file in sorted(lists.glob('messages/*'))})
    if not wanted and not shown:
        return
    new = wanted.keys() - stand_ins()
    erase(new.union(shown))
    written = {stand_in: write_object(*stand_in) for stand_in in {wanted[name] for name in new}}
    REPLACEMENTS.mkdir(parents=True, exist_ok=True)
    git('update-ref', '--stdin', given=as_lines(f'delete refs/replace/{name}' for name in shown))
    # A stand-in is stored under the withheld object's id, so that nothing is missing, and named as its replacement.
    for name in new:
        loose(name).parent.mkdir(exist_ok=True)
        shutil.copy(loose(written[wanted[name]]), loose(name))
        (REPLACEMENTS / name).write_text(f'{written[wanted[name]]}\n')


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


def overlook(withheld: set[bytes], skipped: set[bytes]) -> None:
    """Has git overlook the files that are withheld, and those that the user's git skips."""
    unstage(withheld)
    absent = withheld | skipped
    entries = [(entry[:1], entry[2:]) for entry in git('ls-files', '-z', '-t').split(b'\0') if entry]
    changes = {
        '--skip-worktree': [path for tag, path in entries if tag == b'H' and path in absent],
        '--no-skip-worktree': [
            path for tag, path in entries if tag == b'S' and path not in absent and os.path.lexists(path)
        ],
    }
    for option, paths in changes.items():
        if paths:
            git('update-index', '-z', option, '--stdin', given=b'\0'.join(paths) + b'\0')
