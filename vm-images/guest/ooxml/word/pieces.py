"""Reads a paragraph as pieces: text that can be edited, and marks that stand for everything else."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lxml import etree

from ..package import XML_SPACE, Element, RefusedError, add, name_of, remove

CHARACTERS = {'tab': '\t', 'br': '\n', 'cr': '\n', 'noBreakHyphen': '\u2011'}
REFERENCES = {'footnoteReference': 'footnote', 'endnoteReference': 'endnote', 'commentReference': 'comment'}
OBJECTS = {'oMath': 'equation', 'oMathPara': 'equation', 'object': 'object', 'sym': 'symbol'}
DRAWINGS = ('drawing', 'pict')
FIELD_ENDS = {'begin': '[field]', 'end': '[/field]'}
SKIPPED = ('pPr', 'rPr', 'sdtPr', 'Fallback')


class Piece(NamedTuple):
    element: Element
    text: str

    @property
    def is_text(self) -> bool:
        return name_of(self.element) == 't'


def key(element: Element, name: str) -> str:
    """Gives the full name of an attribute, which Word puts in the namespace of its element."""
    return etree.QName(etree.QName(element).namespace, name).text


def _mark_of(element: Element) -> str | None:
    name = name_of(element)
    if name in REFERENCES:
        return f'[{REFERENCES[name]} {element.get(key(element, "id"))}]'
    if name in OBJECTS:
        return f'[{OBJECTS[name]}]'
    if name in DRAWINGS:
        return '[picture]' if element.find('.//{*}txbxContent') is None else '[text box]'
    if name in ('del', 'moveFrom'):
        return f'[deleted: {"".join(text.text or "" for text in element.iter("{*}delText", "{*}t"))}]'
    if name == 'fldChar':
        return FIELD_ENDS.get(element.get(key(element, 'fldCharType'), ''))
    return CHARACTERS.get(name)


def pieces_of(parent: Element) -> Iterator[Piece]:
    for child in parent.iterfind('{*}*'):
        if name_of(child) == 't':
            yield Piece(child, child.text or '')
        elif mark := _mark_of(child):
            yield Piece(child, mark)
        elif name_of(child) not in SKIPPED:
            yield from pieces_of(child)


def check_text(text: str) -> None:
    if re.search(r'[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]', text):
        raise RefusedError('The text has a control character that a document cannot hold.')


def put_text(element: Element, text: str) -> None:
    """Replaces a `t` element. Word ignores tabs and line breaks inside one, so those become elements beside it."""
    for chunk in filter(None, re.split(r'([\t\n])', text)):
        made = add(element, {'\t': 'tab', '\n': 'br'}.get(chunk, 't'))
        if name_of(made) == 't':
            made.text = chunk
            made.set(XML_SPACE, 'preserve')
        element.addprevious(made)
    remove(element)
