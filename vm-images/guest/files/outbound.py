"""From the copy to the engine: which paths differ from the index, and what they hold."""

from __future__ import annotations

import hashlib
import io
import os
import re
import stat
from collections.abc import Iterable

from changes import catch_up, is_busy, survey_of
from copies import index_of, token_of
from index import REVOKED, UNSURE, Disk, Index, Record, record_of, stamp_of, sync_disk
from refs import stamps_of
from sign_ins import VENDOR_NAMES, create_search
from token_search import TokenFoundError, TokenSearch
from wire import CHUNK, flush, from_wire, read_chunks, send, to_wire

BATCH = 200


def _head(root: str) -> str | None:
    """The commit that the copy's repository is at. Reading three files is far cheaper than starting git."""

    def read(name: str) -> str:
        try:
            with open(os.open(f'{root}/.git/{name}', os.O_RDONLY | os.O_NONBLOCK), errors='surrogateescape') as file:
                return file.read(1 << 24).strip()
        except (OSError, TypeError):
            return ''

    head = read('HEAD')
    if head.startswith('ref: '):
        ref = head[5:]
        head = read(ref) or next((line.split()[0] for line in read('packed-refs').split('\n') if line.endswith(' ' + ref)), '')
    return head if re.fullmatch('[0-9a-f]{40,64}', head) else None


def _create_search(request: dict, index: Index, paths: Iterable[str]) -> TokenSearch | None:
    """A new file among `paths` may itself be a sign-in. One that the engine has sent is the user's."""
    new = [path for path in paths if path.rpartition('/')[2] in VENDOR_NAMES and not index.find(path)]
    return create_search(request['signIn'], [f'{index.root}/{path}' for path in new])


def busy(_request: dict) -> dict:
    return {'busy': is_busy()}


def scan(request: dict) -> dict:
    """Lists each path whose stamp is new, unsure or gone. With `thorough` it walks the copy, whatever the events say."""
    index = index_of(request)
    # Asked first: if nothing runs now, nothing changes behind the scan's back.
    running = is_busy()
    if token_of(index) != request['token'] or not index.load():
        return {'known': False, 'busy': running}
    survey = survey_of(index)
    catch_up(running)
    if request.get('everything'):
        index.records.update({path: UNSURE for path, record in index.records.items() if record != REVOKED})
    if request['thorough'] or request.get('everything'):
        survey.doubt()
    walked = survey.update(request['skipNames'], [from_wire(path) for path in request['skipPaths']])
    # Sorted, so that a directory comes before what it holds.
    found = sorted(survey.differing.items())
    search = _create_search(request, index, survey.differing)
    # The engine would store a path that it is told of, so a name that holds a token is left out.
    if search and search.is_in_text('\n'.join(survey.differing)):
        found = [each for each in found if not search.is_in_text(each[0])]
    for start in range(0, len(found), BATCH):
        send({'paths': [[to_wire(path), is_directory] for path, is_directory in found[start : start + BATCH]]})
    stamps = stamps_of(index.root, request.get('repositories', []))
    return {'known': True, 'head': _head(index.root), 'stamps': stamps, 'busy': running, 'unsynced': Disk.is_behind, 'walked': walked, 'signedIn': search is not None}


def sync(_request: dict) -> dict:
    sync_disk()
    return {}


def _is_direct(root: str, path: str, checked: set[str]) -> bool:
    """Whether every parent is a real directory. A path below a link belongs to wherever the link leads."""
    parent = os.path.dirname(path)
    if parent and parent not in checked:
        if not _is_direct(root, parent, checked) or not stat.S_ISDIR(os.lstat(f'{root}/{parent}').st_mode):
            return False
        checked.add(parent)
    return True


def _hash(file: io.RawIOBase) -> str:
    digest = hashlib.sha256()
    while data := file.read(CHUNK):
        digest.update(data)
    return digest.hexdigest()


def _describe_chmod(status: os.stat_result, record: Record | None) -> dict:
    """Gives the earlier mode of a file that has changed in nothing else. A file that was made anew has a new time."""
    stamp = record and record[0]
    if not stamp or stamp[1:3] != (status.st_size, status.st_mtime_ns) or stamp[0] == status.st_mode:
        return {}
    return {'previousMode': stamp[0] & 0o777}


def _send_file(full: str, known: dict | None, record: Record | None, limit: int, search: TokenSearch | None) -> os.stat_result | None:
    with open(os.open(full, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), 'rb', 0) as file:
        # Taken before the read, so that a write during it shows in the next scan.
        status = os.fstat(file.fileno())
        mode = status.st_mode & 0o777
        if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
            send({'type': 'large' if stat.S_ISREG(status.st_mode) else 'special'})
            return None
        alike = known and (known['size'], known['mode']) == (status.st_size, mode)
        if alike and _hash(file) == known['hash']:
            send({'type': 'same', 'time': status.st_mtime_ns / 1e6})
            return status
        # This looks into archives, and spares sending the start of a held file at each collection.
        if search and search.is_in_file(file, status.st_size):
            raise TokenFoundError
        file.seek(0)
        chunks = read_chunks(file, status.st_size)
        for data in search.pass_clean(chunks) if search else chunks:
            send(data)
        send({'type': 'file', 'mode': mode, 'time': status.st_mtime_ns / 1e6, **_describe_chmod(status, record)})
        return status


def fetch(request: dict) -> dict:
    """Answers each path with its bytes, if they are new, and then with one message that says what it is."""
    index = index_of(request)
    if token_of(index) != request['token'] or not index.load():
        raise OSError('the copy was replaced while it was read')
    changes = {}
    checked = set()
    running = is_busy()
    search = _create_search(request, index, (from_wire(name) for name, _ in request['paths']))
    for name, known in request['paths']:
        path = from_wire(name)
        full = f'{index.root}/{path}'
        try:
            if not _is_direct(index.root, path, checked):
                raise FileNotFoundError
            status = os.lstat(full)
            record = record_of(status)
            target = os.readlink(full) if stat.S_ISLNK(status.st_mode) else ''
            if search and search.is_in_text(f'{path}\n{target}'):
                raise TokenFoundError
            if stat.S_ISDIR(status.st_mode):
                send({'type': 'folder', 'time': status.st_mtime_ns / 1e6})
            elif stat.S_ISLNK(status.st_mode):
                send({'type': 'link', 'target': to_wire(target), 'time': status.st_mtime_ns / 1e6})
            elif not stat.S_ISREG(status.st_mode):
                send({'type': 'special'})
                continue
            elif read := _send_file(full, known, index.find(path), request['limit'], search):
                record = (stamp_of(read), record[1] and record[0] == stamp_of(read))
                if running:
                    survey_of(index).expose(path, read.st_ino)
            else:
                continue
            changes[path] = record
        except TokenFoundError:
            send({'type': 'token'})
        except (FileNotFoundError, NotADirectoryError):
            send({'type': 'revoked' if index.records.get(path) == REVOKED else 'gone'})
            changes[path] = None
        except OSError as error:
            send({'type': 'unreadable', 'why': error.strerror or str(error)})
    # The engine stores what it got while the disk is synced.
    flush()
    index.prepare(changes)
    return {}


def commit(request: dict) -> dict:
    index_of(request).commit()
    return {}
