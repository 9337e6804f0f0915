"""Searches bytes for the token of a subscription, by the vendors' forms and by the fingerprints of tokens seen here."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from wire import read_chunks

LONGEST_TOKEN = 16 * 1024
# A made-up token in an example repeats a few characters.
FEWEST_DISTINCT = 20

CLAUDE = re.compile(rb'sk-ant-o[ar]t\d\d-[\w-]{60,}')
JWT_CLAIMS = re.compile(rb'\.(eyJ[\w-]{100,8000})\.[\w-]{80}')
# All of Google's OAuth tokens have these forms, and not only those of Gemini CLI.
GOOGLE = [re.compile(rb'ya29\.[\w.-]{60,}'), re.compile(rb'1//0(?<![\w+/]1//0)[\w-]{80,}')]


class TokenFoundError(Exception):
    pass


class Fingerprint(NamedTuple):
    """Enough to recognise a token after it has been replaced, and too little to use it."""

    ending: str
    length: int
    digest: str


def take_fingerprint(token: str) -> Fingerprint:
    return Fingerprint(token[-6:], len(token), hashlib.sha256(token.encode()).hexdigest())


def _find_fingerprint(data: bytes, fingerprint: Fingerprint) -> Iterator[bytes]:
    for match in re.finditer(b'(?=%s)' % re.escape(fingerprint.ending.encode()), data):
        end = match.start() + len(fingerprint.ending)
        candidate = data[max(0, end - fingerprint.length) : end]
        if hashlib.sha256(candidate).hexdigest() == fingerprint.digest:
            yield candidate


def _is_from_openai(claims: bytes) -> bool:
    return b'https://api.openai.com/auth' in base64.urlsafe_b64decode(claims[: len(claims) // 4 * 4])


class TokenSearch:
    def __init__(self, fingerprints: Iterable[Fingerprint], with_google: bool = True) -> None:
        self._fingerprints = list(fingerprints)
        self._forms = [CLAUDE, *GOOGLE] if with_google else [CLAUDE]

    def _find(self, data: bytes) -> Iterator[bytes]:
        for fingerprint in self._fingerprints:
            if fingerprint.ending.encode() in data:
                yield from _find_fingerprint(data, fingerprint)
        for form in self._forms:
            yield from (token for token in form.findall(data) if len(set(token)) >= FEWEST_DISTINCT)
        yield from (claims for claims in JWT_CLAIMS.findall(data) if _is_from_openai(claims))

    def is_in_text(self, text: str) -> bool:
        return any(self._find(text.encode('utf-8', 'surrogateescape')))

    def pass_clean(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Raises TokenFoundError before it yields any part of a token. For that, it stays one chunk behind."""
        previous = searched = b''
        for data in chunks:
            searched = searched[-LONGEST_TOKEN:] + data
            if any(self._find(searched)):
                raise TokenFoundError
            if previous:
                yield previous
            previous = data
        if previous:
            yield previous

    def is_in_file(self, file: IO[bytes], size: int) -> bool:
        """It also searches inside an archive. It leaves the file at any position."""
        file.seek(0)
        if self._is_in_chunks(read_chunks(file, size)):
            return True
        # The modules for archives are slow to load, and most sandboxes never need them.
        from unpacking import unpack

        return self._is_in_chunks(unpack(file))

    def _is_in_chunks(self, chunks: Iterable[bytes]) -> bool:
        try:
            for _ in self.pass_clean(chunks):
                pass
        except TokenFoundError:
            return True
        return False
