"""Plans a replacement in a paragraph. Only the words that differ are rewritten, so the others keep their look."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

from ..package import Element, RefusedError, name_of
from .pieces import Piece

# Text must not move into or out of one of these.
CONTAINERS = ('hyperlink', 'ins', 'moveTo', 'sdt', 'fldSimple', 'p')


class Change(NamedTuple):
    """Replaces the characters from `start` up to `end` of a paragraph's text."""

    start: int
    end: int
    text: str


def container_of(element: Element) -> Element:
    return next(parent for parent in element.iterancestors() if name_of(parent) in CONTAINERS)


def _differences(old: str, new: str, offset: int) -> list[Change]:
    before, after = (re.findall(r'\w+|\W', text) for text in (old, new))
    starts = list(accumulate(map(len, before), initial=offset))
    return [
        Change(starts[first], starts[last], ''.join(after[new_first:new_last]))
        for kind, first, last, new_first, new_last in SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        if kind != 'equal'
    ]


def _spans(pieces: list[Piece]) -> Iterator[tuple[Piece, int, int]]:
    end = 0
    for piece in pieces:
        start, end = end, end + len(piece.text)
        yield piece, start, end


def _changes(pieces: list[Piece], whole: Change) -> Iterator[Change]:
    """Each mark in the old text must be in the new one. The text between two marks is compared on its own."""
    text, position, rest = ''.join(piece.text for piece in pieces), whole.start, whole.text
    for piece, start, end in _spans(pieces):
        if piece.is_text or end <= whole.start or start >= whole.end:
            continue
        ahead, found, rest = rest.partition(piece.text)
        if not found or start < whole.start or end > whole.end:
            raise RefusedError(f'That would remove or change {piece.text!r}. Keep it whole in the new text.')
        yield from _differences(text[position:start], ahead, position)
        position = end
    yield from _differences(text[position : whole.end], rest, position)


def _targets(pieces: list[Piece], change: Change) -> list[tuple[Element, int, int]]:
    """Finds the `t` elements that a change falls in, each with the part of its text that goes."""
    spans = [(piece.element, start, end) for piece, start, end in _spans(pieces) if piece.is_text]
    if change.start < change.end:
        found = [span for span in spans if span[1] < change.end and change.start < span[2]]
    else:
        # Text that is added at the edge of a link or a tracked insertion stays outside it, where it can.
        touching = [span for span in spans if span[1] <= change.start <= span[2]]
        found = sorted(touching, key=lambda span: name_of(container_of(span[0])) != 'p')[:1]
    if not found:
        raise RefusedError(f'There is no text at the place for {change.text!r}. Add it beside some, or append it.')
    if len({container_of(element) for element, _, _ in found}) > 1:
        raise RefusedError('That runs over the edge of a link, field or tracked change. Replace each side on its own.')
    return [(element, max(change.start - start, 0), change.end - start) for element, start, _ in found]


def plan_replacement(pieces: list[Piece], wholes: list[Change]) -> dict[Element, str]:
    """Gives the new text of each `t` element that changes. The replacements are in order, and do not overlap."""
    texts: dict[Element, str] = {}
    # Working backwards leaves the positions of the earlier changes true.
    for change in reversed([change for whole in wholes for change in _changes(pieces, whole)]):
        for index, (element, start, end) in enumerate(_targets(pieces, change)):
            text = texts.get(element, element.text or '')
            texts[element] = text[:start] + ('' if index else change.text) + text[end:]
    for container in {container_of(element) for element in texts}:
        is_emptied = not any(texts.get(element, element.text) for element in container.iter('{*}t'))
        if is_emptied and name_of(container) not in ('p', 'sdt'):
            raise RefusedError('That would remove all the text of a link, field or tracked change.')
    return texts
