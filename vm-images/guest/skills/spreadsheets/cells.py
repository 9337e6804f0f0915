"""Shows and sets the cells of an existing xlsx or xlsm workbook, and keeps everything else in it."""

import argparse
import re
import sys
from datetime import date, datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from ooxml.xlsx import Book, Formula, RefusedError
from ooxml.xlsx.areas import LAST_COLUMN, Area, address
from ooxml.xlsx.grid import Grid, has_content
from ooxml.xlsx.values import Content
from ooxml.xlsx.workbook import Workbook
from ooxml.xlsx.writing import read

FIRST_ROWS = 15
MOST_MERGES_LISTED = 20


def show_cells(book: Workbook, grid: Grid, area: Area) -> None:
    lines: dict[int, list[str]] = {}
    for row, column, cell in grid.within(area):
        if has_content(cell):
            value, formula = read(book, grid, row, column), cell.find('{*}f')
            text = repr(value) if isinstance(value, str) else str(value)
            if formula is not None:
                text = f'={grid.formula_text(row, column, formula)} [{"no value" if value is None else text}]'
            lines.setdefault(row, []).append(f'{address(row, column)} {text}')
    for line in lines.values():
        print('  ' + ' | '.join(line))


def show(path: str, sheet: str | None, cells: str | None) -> None:
    book = Workbook(path)
    states = {entry.get('name'): entry.get('state', 'visible') for entry in book.entries()}
    for grid in [book.grid(sheet)] if sheet else book.grids():
        used = grid.used()
        facts = [str(used or 'no cells'), *(['hidden'] if states[grid.name] != 'visible' else [])]
        facts += [f'table {table.name} {table.area}' for table in grid.tables]
        facts += [f'pivot table {area}' for area in grid.pivot_areas()]
        facts += [f'merged {area}' for area in grid.merged[:MOST_MERGES_LISTED]]
        print(f'Sheet {grid.name!r}: {", ".join(facts)}')
        if cells:
            show_cells(book, grid, Area.parse(cells))
        elif used:
            show_cells(book, grid, used if sheet else Area(used.top, 1, used.top + FIRST_ROWS - 1, LAST_COLUMN))


def content_of(text: str) -> Content:
    """Reads a value as Excel reads what is typed, except that leading zeros and long numbers stay text."""
    if text.startswith("'"):
        return text[1:]
    if text.startswith('='):
        return Formula(text)
    if re.fullmatch(r'-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?', text):
        return float(text)
    if re.fullmatch(r'\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?', text):
        return datetime.fromisoformat(text) if ':' in text else date.fromisoformat(text)
    return {'TRUE': True, 'FALSE': False, '': None}.get(text, text)


def set_cells(path: str, sheet: str, pairs: list[str]) -> None:
    if not pairs or len(pairs) % 2:
        raise RefusedError('Give a value after each cell.')
    book = Book(path)
    for cells, text in zip(pairs[::2], pairs[1::2], strict=True):
        book[sheet].fill(cells, content_of(text))
    book.save()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest='command', required=True)
    showing = commands.add_parser('show', help="show each sheet's first rows, or one sheet, or a range of it")
    showing.add_argument('book')
    showing.add_argument('sheet', nargs='?')
    showing.add_argument('cells', nargs='?')
    setting = commands.add_parser('set', help="set cells to 12.5, 2025-03-31, =A1*2, TRUE, text, 'text or nothing")
    setting.add_argument('book')
    setting.add_argument('sheet')
    setting.add_argument('pairs', nargs=argparse.REMAINDER, metavar='CELL VALUE')
    given = parser.parse_args()
    try:
        if given.command == 'show':
            show(given.book, given.sheet, given.cells)
        else:
            set_cells(given.book, given.sheet, given.pairs)
    except (RefusedError, OSError, ValueError) as error:
        sys.exit(f'{error} Nothing was changed.')


if __name__ == '__main__':
    main()
