"""One paragraph, as a script sees it."""

import re
from copy import deepcopy

from lxml import etree

from ..package import Element, RefusedError, add, ensure, name_of, remove
from .pieces import check_text, key, pieces_of, put_text
from .replacing import Change, plan_replacement

# A paragraph that holds only these can be deleted without anything else going with it.
PLAIN = ('pPr', 'r', 'proofErr', 'rPr', 't', 'tab', 'br', 'cr', 'noBreakHyphen', 'softHyphen', 'lastRenderedPageBreak')
# These say something about one paragraph or run, and are not part of the look that a new one takes from it.
NOT_INHERITED = ('{*}sectPr', '{*}pPrChange', '{*}rPrChange', '{*}ins', '{*}del', '{*}moveFrom', '{*}moveTo')


def _text_of(paragraph: Element) -> str:
    return ''.join(piece.text for piece in pieces_of(paragraph))


def _inherit(parent: Element, look: Element | None) -> None:
    if look is not None:
        parent.append(deepcopy(look))
        etree.strip_elements(parent, *NOT_INHERITED)


def _main_look(paragraph: Element) -> Element | None:
    """Finds the look of a paragraph's longest run, or that which Word keeps for typing into an empty one."""
    runs = paragraph.findall('{*}r[{*}t]')
    if not runs:
        return paragraph.find('{*}pPr/{*}rPr')
    return max(runs, key=lambda run: len(_text_of(run))).find('{*}rPr')


def _add_run(paragraph: Element, text: str, look: Element | None) -> None:
    run = add(paragraph, 'r')
    _inherit(run, look)
    put_text(add(run, 't'), text)


def _check_unbound(element: Element) -> None:
    if any(control.find('{*}sdtPr/{*}dataBinding') is not None for control in element.iterancestors('{*}sdt')):
        raise RefusedError("Word fills that text from the document's properties or data, and would undo the edit.")


def _end_placeholder(element: Element) -> None:
    """A content control shows its text as a grey prompt until it is told that it has been filled in."""
    control = next(element.iterancestors('{*}sdt'), None)
    if control is not None and control.find('{*}sdtPr/{*}showingPlcHdr') is not None:
        for prompt in [*control.findall('{*}sdtPr/{*}showingPlcHdr'), *control.findall('{*}sdtContent//{*}rStyle')]:
            remove(prompt)


def _is_needed(paragraph: Element) -> bool:
    """A cell, a note, a header and the body must each end with a paragraph, and only one keeps two tables apart."""
    earlier = [name_of(block) for block in paragraph.itersiblings('{*}p', '{*}tbl', preceding=True)][:1]
    later = [name_of(block) for block in paragraph.itersiblings('{*}p', '{*}tbl')][:1]
    return (earlier, later) in (([], []), (['tbl'], []), (['tbl'], ['tbl']))


class Paragraph:
    def __init__(self, element: Element, place: str, styles: dict[str, str]) -> None:
        self.element = element
        self.place = place
        self._styles = styles

    @property
    def text(self) -> str:
        """Gives the text, with a mark such as [footnote 2] for each thing in it that is not text."""
        return _text_of(self.element)

    @property
    def style(self) -> str:
        style = self.element.find('{*}pPr/{*}pStyle')
        return '' if style is None else self._styles.get(style.get(key(style, 'val'), ''), '')

    def replace(self, old: str, new: str) -> int:
        """Replaces each occurrence in this paragraph, and gives their number."""
        texts = self.plan(old, new)
        count = self.text.count(old)
        carry_out(texts)
        return count

    def plan(self, old: str, new: str) -> dict[Element, str]:
        """Checks a replacement, and gives what `carry_out` takes. Nothing changes yet."""
        check_text(new)
        if not old or old not in self.text:
            raise RefusedError(f'{old!r} is not in the paragraph, which reads {self.text!r}.')
        wholes = [Change(*found.span(), new) for found in re.finditer(re.escape(old), self.text)]
        texts: dict[Element, str] = {}
        for element in self._copies():
            texts |= plan_replacement(list(pieces_of(element)), wholes)
        for element in texts:
            _check_unbound(element)
        return texts

    def append(self, text: str) -> None:
        """Adds text at the end. This is how an empty paragraph or table cell is filled."""
        check_text(text)
        _check_unbound(self.element)
        for element in self._copies():
            _end_placeholder(element)
            _add_run(element, text, _main_look(element))

    def insert(self, text: str, style: str | None = None, *, before: bool = False) -> 'Paragraph':
        """Adds a paragraph after or before this one. It looks like this one, unless a style is named."""
        check_text(text)
        style_id = None if style is None else self._style_id(style)
        made = []
        for element in self._copies():
            new = add(element, 'p')
            (element.addprevious if before else element.addnext)(new)
            if style_id is None:
                _inherit(new, element.find('{*}pPr'))
            else:
                add(add(new, 'pPr'), 'pStyle').set(key(new, 'val'), style_id)
            _add_run(new, text, _main_look(element) if style_id is None else None)
            # The last paragraph of a section holds the section's page layout.
            section = element.find('{*}pPr/{*}sectPr')
            if section is not None and not before:
                ensure(new, 'pPr').append(section)
            made.append(new)
        return Paragraph(made[0], self.place, self._styles)

    def delete(self) -> None:
        """Deletes a paragraph of plain text. One that its cell or note cannot do without is emptied."""
        held = [*self.element.iterfind('{*}*'), *self.element.iterfind('{*}r/{*}*')]
        held += [found for look in self.element.iterfind('{*}pPr') for found in look.iter(*NOT_INHERITED)]
        others = sorted({name_of(element) for element in held} - set(PLAIN))
        if others:
            raise RefusedError(f'The paragraph holds more than text ({", ".join(others)}). Replace its words instead.')
        for element in self._copies():
            if _is_needed(element):
                etree.strip_elements(element, '{*}r')
            else:
                remove(element)

    def _style_id(self, name: str) -> str:
        for style_id, known in self._styles.items():
            if name.lower() in (style_id.lower(), known.lower()):
                return style_id
        raise RefusedError(f'There is no style {name!r}. The document has {sorted(self._styles.values())}.')

    def _copies(self) -> list[Element]:
        """Word stores a text box twice, once for older programs, and the two must agree."""
        choice = next(self.element.iterancestors('{*}Choice'), None)
        if choice is None:
            return [self.element]
        older = [paragraph for fallback in choice.itersiblings('{*}Fallback') for paragraph in fallback.iter('{*}p')]
        pairs = zip(choice.iter('{*}p'), older, strict=False)
        return [self.element, *(twin for own, twin in pairs if own is self.element and _text_of(twin) == self.text)]


def carry_out(texts: dict[Element, str]) -> None:
    for element, text in texts.items():
        _end_placeholder(element)
        put_text(element, text)
