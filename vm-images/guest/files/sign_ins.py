"""Finds the sign-ins of agents in this sandbox. The tokens never leave it: the engine learns only that there is one."""

from __future__ import annotations

import contextlib
import json
import os
import re
import stat
from collections.abc import Iterable, Iterator
from typing import Any, TypedDict

from places import IS_DAEMON, WORK
from token_search import Fingerprint, TokenSearch, take_fingerprint
from wire import from_wire

# Where Claude Code, Codex, Gemini CLI and opencode keep a sign-in, below the home folder.
VENDOR_FILES = [
    '.claude/.credentials.json',
    '.codex/auth.json',
    '.gemini/oauth_creds.json',
    '.local/share/opencode/auth.json',
]
# A variable such as CODEX_HOME moves a vendor's file to any folder, but its name stays.
VENDOR_NAMES = {os.path.basename(path) for path in VENDOR_FILES}
# A custom agent's file is unknown, so these names are tried in each program's folder.
LIKELY_NAME = re.compile(r'(?:.*[-_.])?(?:o?auth|creds|credentials?|tokens?)(?:\.json)?', re.IGNORECASE)
TOKEN_KEY = re.compile('(?:token|^access|^refresh)$', re.IGNORECASE)
TOKEN = re.compile(r'(?=.*\d)[\w.~+/=-]{20,16000}', re.ASCII)
# Holds the fingerprints of the tokens seen so far, so that a copy stays held after its token is renewed or deleted.
RECORD = '.guesthouse-sign-ins'
MOST_REMEMBERED = 200
MOST_BYTES = 1024 * 1024


class Context(TypedDict):
    """What the engine knows of the task."""

    home: str
    isExpected: bool
    isCustom: bool


def _read(path: str) -> str:
    with contextlib.suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), 'rb') as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return file.read(MOST_BYTES).decode('utf-8', 'replace')
    return ''


def _list(folder: str) -> list[str]:
    try:
        return [f'{folder}/{name}' for name in os.listdir(folder)]
    except OSError:
        return []


def _list_likely_files(home: str) -> list[str]:
    hidden = [path for path in _list(home) if os.path.basename(path).startswith('.')]
    folders = [*hidden, *_list(f'{home}/.config'), *_list(f'{home}/.local/share')]
    paths = [*hidden, *(path for folder in folders for path in _list(folder))]
    return [path for path in paths if LIKELY_NAME.fullmatch(os.path.basename(path))]


def _list_vendor_files(home: str) -> list[str]:
    return [f'{each}/{name}' for each in ([home, '/root'] if IS_DAEMON else [home]) for name in VENDOR_FILES]


def _list_values(value: object, key: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _list_values(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _list_values(inner, key)
    elif isinstance(value, str) and TOKEN_KEY.search(key):
        yield value


def _read_tokens(path: str) -> list[str]:
    """The file is JSON, or holds nothing but a token."""
    text = _read(path)
    try:
        values = list(_list_values(json.loads(text), '')) if text else []
    except (ValueError, RecursionError):
        values = [text.strip()]
    return [value for value in values if TOKEN.fullmatch(value)]


def _read_record(path: str) -> list[Fingerprint]:
    lines = re.findall(r'^(\S{6}) (\d{1,5}) ([0-9a-f]{64})$', _read(path), re.MULTILINE)
    return [Fingerprint(ending, int(length), digest) for ending, length, digest in lines]


def _write_record(path: str, fingerprints: list[Fingerprint]) -> None:
    temporary = f'{path}.{os.urandom(4).hex()}'
    # On a full disk the present tokens are still found, since their files are read each time.
    with contextlib.suppress(OSError):
        try:
            with open(temporary, 'x') as file:
                os.fchmod(file.fileno(), 0o644)
                file.writelines(f'{ending} {length} {digest}\n' for ending, length, digest in fingerprints)
            os.rename(temporary, path)
        finally:
            os.unlink(temporary)


def _is_moved_sign_in(path: str) -> bool:
    name = os.path.basename(path)
    if name not in VENDOR_NAMES:
        return False
    search = TokenSearch([], with_google=name == 'oauth_creds.json')
    return any(search.is_in_text(token) for token in _read_tokens(path))


def _is_unreadable(path: str) -> bool:
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except OSError as error:
        return not isinstance(error, (FileNotFoundError, NotADirectoryError))
    return False


def _update_fingerprints(context: Context, others: Iterable[str]) -> list[Fingerprint]:
    """Returns the fingerprints of the present and earlier tokens, and records the new ones."""
    home = context['home']
    likely = _list_likely_files(home) if context['isCustom'] else []
    paths = [*_list_vendor_files(home), *likely, *filter(_is_moved_sign_in, others)]
    present = list(dict.fromkeys(take_fingerprint(token) for path in paths for token in _read_tokens(path)))
    earlier = _read_record(f'{home}/{RECORD}')
    known = [*[each for each in earlier if each not in present][-MOST_REMEMBERED:], *present]
    if not set(present) <= set(earlier):
        _write_record(f'{home}/{RECORD}', known)
    return known


def create_search(context: Context, others: Iterable[str] = ()) -> TokenSearch | None:
    """Returns None unless there may be a sign-in, since a search takes time and holds back lifelike examples.

    `others` are further files, which may be a vendor's sign-in in another place.
    """
    fingerprints = _update_fingerprints(context, others)
    if fingerprints or context['isExpected'] or any(map(_is_unreadable, _list_vendor_files(context['home']))):
        return TokenSearch(fingerprints)
    return None


def _find_vendor_names(home: str) -> Iterator[str]:
    for top in (home, WORK):
        for folder, folders, files in os.walk(top):
            folders[:] = [name for name in folders if name not in ('node_modules', 'site-packages')]
            yield from (f'{folder}/{name}' for name in VENDOR_NAMES.intersection(files))


def detect(request: dict[str, Any]) -> dict[str, bool]:
    context: Context = request['signIn']
    others = _find_vendor_names(context['home']) if request['thorough'] else ()
    return {'signedIn': create_search(context, others) is not None}


def search_file(request: dict[str, Any]) -> dict[str, bool]:
    path = from_wire(request['path'])
    search = create_search(request['signIn'], [path])
    if not search or not os.path.isfile(path):
        return {'found': False}
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), 'rb') as file:
        return {'found': search.is_in_text(path) or search.is_in_file(file, os.fstat(file.fileno()).st_size)}


def remove_files(request: dict[str, Any]) -> dict[str, bool]:
    home = request['signIn']['home']
    for path in [*_list_vendor_files(home), f'{home}/.gemini/gemini-credentials.json']:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(path)
    return {}
