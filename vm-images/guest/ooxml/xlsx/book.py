"""A workbook, as a script sees it."""

import posixpath
import re
import sys
from functools import partial
from html import escape
from itertools import count
from pathlib import Path

from lxml import etree

from ..package import RefusedError, add, ensure, name_of
from .anchors import rewrite_controls
from .formulas import Token, quoted, rewrite, sheets_of
from .sheet import Sheet
from .stale import forget_stale_results
from .workbook import Workbook

WORKSHEET = 'application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml'


class Book:
    def __init__(self, path: str | Path) -> None:
        self._book = Workbook(path)

    @property
    def sheet_names(self) -> list[str]:
        """Names the sheets that have cells, hidden ones included."""
        worksheets = self._book.package.linked(self._book.package.main, 'worksheet')
        return [name for name, part in self._book.parts().items() if part in worksheets]

    def __getitem__(self, name: str) -> Sheet:
        grid = self._book.grid(name)
        if name_of(grid.root) != 'worksheet':
            raise RefusedError(f'{name} is not a sheet of cells. Those are {self.sheet_names}.')
        return Sheet(self._book, grid)

    def add_sheet(self, name: str) -> Sheet:
        """Adds an empty sheet after the others."""
        self._check_name(name)
        book, package = self._book, self._book.package
        paths = (posixpath.join(posixpath.dirname(package.main), f'worksheets/sheet{n}.xml') for n in count(1))
        part = next(path for path in paths if not package.find(path))
        link_key = next(str(key) for key in book.entries()[0].attrib if str(key).endswith('}id'))
        empty = f'<worksheet xmlns="{etree.QName(book.root).namespace}"><dimension ref="A1"/><sheetData/></worksheet>'
        link = package.create(part, empty.encode(), WORKSHEET, f'{etree.QName(link_key).namespace}/worksheet')
        number = max(int(entry.get('sheetId', '0')) for entry in book.entries()) + 1
        add(ensure(book.root, 'sheets'), 'sheet', name=name, sheetId=str(number)).set(link_key, link)
        return self[name]

    def rename_sheet(self, old: str, new: str) -> None:
        """Renames a sheet, also in the formulas, charts, names and pivot tables that refer to it."""
        book, package, grid = self._book, self._book.package, self._book.grid(old)
        if new.lower() != old.lower():
            self._check_name(new)
        names = {name.lower(): name for name in book.names()} | {old.lower(): new}

        def renamed(token: Token) -> str:
            sheets = sheets_of(token, '')
            return (
                quoted(':'.join(names.get(name, name) for name in sheets)) if old.lower() in sheets else token['sheet']
            )

        for holder in book.holders():
            holder.put(rewrite(holder.text, 'sheet', renamed))
            if 'INDIRECT(' in holder.text.upper():
                book.note('Sheet names that are given to INDIRECT as text were not changed. Check them.')
        in_xml = partial(rewrite, group='sheet', change=lambda token: escape(renamed(token), quote=False))
        for other in book.grids():
            for part in package.linked(other.part, 'vmlDrawing'):
                package.write(part, rewrite_controls(package.read(part), in_xml))
        for attribute, elements in (('sheet', book.pivot_sources()), ('name', book.entries())):
            for element in elements:
                if element.get(attribute, '').lower() == old.lower():
                    element.set(attribute, new)
        grid.name = new
        if package.linked(package.main, 'vbaProject'):
            book.note('A sheet was renamed, and the macros may still use its old name. Tell the user.')

    def save(self, path: str | Path | None = None) -> list[str]:
        """Saves in place, or to another path. Prints and gives notes on what is left to check."""
        book = self._book
        if book.is_half_edited:
            raise RefusedError('An earlier edit stopped halfway, so nothing was saved. Open the workbook again.')
        forget_stale_results(book)
        book.blank_unused_strings()
        book.package.save(path)
        notes, book.notes = book.notes, []
        for note in notes:
            print(f'Note: {note}', file=sys.stderr)
        return notes

    def _check_name(self, name: str) -> None:
        if not re.fullmatch(r"(?!')[^\[\]:*?/\\\x00-\x1f]{1,31}(?<!')", name) or name.lower() == 'history':
            raise RefusedError(f'{name!r} cannot name a sheet. It may have 31 characters, and none of []:*?/\\.')
        if name.lower() in map(str.lower, self._book.names()):
            raise RefusedError(f'There is a sheet {name!r} already.')
