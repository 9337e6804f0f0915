"""Makes a copy's repository, or brings it up to date. The engine's mirror.ts describes what the tar file holds."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path
from typing import Any

import filters
from commands import OURS, as_lines, ask, current_branch, git, list_refs
from stand_ins import overlook, replace_objects

LISTS = Path('.git/incoming')
INCLUDE = b'[include]\npath = guesthouse/config\n'
# A merge, a cherry-pick or a revert that the user is in the middle of.
IN_PROGRESS = ['MERGE_HEAD', 'CHERRY_PICK_HEAD', 'REVERT_HEAD', 'MERGE_MSG']

Plan = dict[str, Any]


def paths_in(name: str) -> set[bytes]:
    return set((LISTS / name).read_bytes().split(b'\0')[:-1])


def create(plan: Plan) -> None:
    """The user's settings are included from the first line, so that the task's own win over them."""
    for name in ['objects/pack', 'refs/heads', 'refs/tags']:
        Path('.git', name).mkdir(parents=True, exist_ok=True)
    extension = '' if plan['format'] == 'sha1' else f'[extensions]\nobjectformat = {plan["format"]}\n'
    core = f'[core]\nrepositoryformatversion = {int(bool(extension))}\nbare = false\n'
    Path('.git/config').write_bytes(INCLUDE + (core + extension).encode())
    Path('.git/HEAD').write_bytes(os.fsencode(f'ref: refs/heads/{plan["branch"] or "main"}\n'))


def install_settings(is_new: bool) -> None:
    config = Path('.git/config')
    if b'guesthouse/config' not in config.read_bytes():
        config.write_bytes(INCLUDE + config.read_bytes())
    OURS.mkdir(exist_ok=True)
    Path('.git/info').mkdir(exist_ok=True)
    for file in LISTS.glob('guesthouse/*'):
        file.replace(OURS / file.name)
    # The task may edit these, so they are given only once.
    for file in LISTS.glob('info/*'):
        if is_new or not Path('.git/info', file.name).exists():
            file.replace(Path('.git/info', file.name))


def install_hook() -> None:
    hook = Path('.git/hooks/post-index-change')
    hook.parent.mkdir(exist_ok=True)
    (LISTS / 'notice').replace(OURS / 'notice')
    (LISTS / 'hooks' / hook.name).replace(hook)
    hook.chmod(0o755)


def install_objects(plan: Plan) -> None:
    if shallow := (LISTS / 'shallow').read_text().split():
        file = Path('.git/shallow')
        file.write_bytes(as_lines(sorted({*shallow, *(file.read_text().split() if file.exists() else [])})))
    replace_objects(LISTS)
    for file in LISTS.glob('pack/*'):
        place = file.replace(Path('.git/objects/pack', file.name))
        if plan['isPartial']:
            place.with_suffix('.promisor').touch()


def update_refs(plan: Plan, refs: dict[str, str], head_stays: bool) -> None:
    """A branch that the task has moved or has checked out is left to it."""
    kept = f'refs/heads/{current_branch()}' if head_stays else None
    deletions, updates = [], []
    for name, (old, new) in plan['refs'].items():
        is_own = name == kept or (name.startswith('refs/heads/') and refs.get(name, old) != old)
        if is_own or refs.get(name) == new:
            continue
        if new is None:
            deletions.append(f'delete {name}')
        else:
            updates.append(f'update {name} {new}')
    for commands in filter(None, [deletions, updates]):
        # One ref can be in another's way, as "fix" is in that of "fix/typo".
        if ask('update-ref', '--no-deref', '--stdin', given=as_lines(commands)) is None:
            for command in commands:
                ask('update-ref', '--no-deref', '--stdin', given=as_lines([command]))
    for name, target in plan['symbolicRefs'].items():
        ask('symbolic-ref', name, target)


def check_out(branch: str, commit: str) -> None:
    """Moves HEAD and the index. The files come from the engine."""
    if not branch:
        git('update-ref', '--no-deref', 'HEAD', commit)
    elif commit:
        git('update-ref', f'refs/heads/{branch}', commit)
    if branch and branch != current_branch():
        git('symbolic-ref', 'HEAD', f'refs/heads/{branch}')
    if commit and (LISTS / 'index').exists():
        # The engine's index knows which files are unchanged. With --reset, git keeps that where the commit agrees.
        (LISTS / 'index').replace('.git/index')
        git('read-tree', '--reset', commit)
    else:
        git('read-tree', commit or '--empty')


def branch_to_follow_on(plan: Plan, refs: dict[str, str]) -> str | None:
    """None when HEAD stays: the user's has not moved, or the task has commits of its own there."""
    previous, branch = plan['previous'], current_branch()
    if (previous['commit'], previous['branch']) == (plan['commit'], plan['branch']):
        return None
    if (ask('rev-parse', '-q', '--verify', 'HEAD') or '') != previous['commit']:
        return None
    if branch != previous['branch']:
        return branch if plan['commit'] else None
    name = f'refs/heads/{plan["branch"]}'
    of_user = [None, previous['commit'], plan['commit'], *plan['refs'].get(name, [])]
    return str(plan['branch']) if refs.get(name) in of_user else None


def copy_index() -> None:
    """Gives the index what the user has staged."""
    if staged := (LISTS / 'staged').read_bytes():
        git('update-index', '-z', '--index-info', given=staged)
    if intended := b'\0'.join(path for path in paths_in('intended') if os.path.lexists(path)):
        ask('--literal-pathspecs', 'add', '-Nf', '--pathspec-from-file=-', '--pathspec-file-nul', given=intended)
    if assumed := (LISTS / 'assumed').read_bytes():
        git('update-index', '-z', '--assume-unchanged', '--stdin', given=assumed)
    for name in IN_PROGRESS:
        Path('.git', name).unlink(missing_ok=True)
        if (LISTS / name).exists():
            (LISTS / name).replace(Path('.git', name))


def mark_executables() -> None:
    """Sets the execute bits that the user's disk could not store."""
    for path in paths_in('executable'):
        with contextlib.suppress(OSError):
            mode = os.lstat(path).st_mode
            if stat.S_ISREG(mode) and not mode & stat.S_IXUSR:
                os.chmod(path, mode | 0o111)


def is_whole(commit: str) -> bool:
    """The user may have deleted the history that a commit of the task rested on."""
    return ask('rev-list', '--quiet', commit) is not None


def restore(own: Plan) -> bool:
    """Brings back the task's refs after its sandbox was replaced. True when HEAD is among them."""
    for name, commit in own['branches'].items():
        if is_whole(commit):
            ask('update-ref', f'refs/heads/{name}', commit)
    for stash in reversed(own['stashes']):
        ask('stash', 'store', '-m', stash['message'], stash['commit'])
    if not own['commit'] or not is_whole(own['commit']):
        return False
    check_out(own['branch'], own['commit'])
    return True


def main() -> None:
    if Path('.git').is_file():
        sys.exit('its .git was moved in the sandbox')
    is_new = not Path('.git/HEAD').exists()
    shutil.rmtree(LISTS, ignore_errors=True)
    LISTS.mkdir(parents=True)
    subprocess.run(['tar', '-xC', str(LISTS)], check=True)
    plan = json.loads((LISTS / 'plan').read_bytes())
    if is_new and plan['previous']:
        shutil.rmtree('.git')
        sys.exit('its .git was deleted in the sandbox')
    if is_new:
        create(plan)
    # An earlier update may have been cut off.
    is_new = is_new or (not plan['previous'] and not Path('.git/index').exists())
    install_settings(is_new)
    install_objects(plan)
    filters.remember(LISTS / 'filtered')

    refs = {} if is_new else list_refs()
    branch = branch_to_follow_on(plan, refs) if plan['previous'] else plan['branch'] if is_new else None
    update_refs(plan, refs, branch is None)
    skipped = paths_in('skipped')
    if plan['own'] and restore(plan['own']):
        branch = None
    if branch is not None:
        check_out(branch, plan['commit'])
        copy_index()
    mark_executables()
    withheld = paths_in('withheld')
    if plan['previous'] or withheld or skipped:
        overlook(withheld, skipped)
    if withheld:
        install_hook()
    shutil.rmtree(LISTS)
    subprocess.run(['sync', '-f', '.'], check=True)
