"""One worksheet, as a script sees it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Unpack

from ..package import RefusedError
from . import growing
from .areas import LAST_COLUMN, LAST_ROW, Area, Shift
from .formulas import Formula, copied
from .grid import Grid, Table
from .shifting import shift_lines
from .styles import Look
from .values import Content, Value
from .workbook import Workbook
from .writing import check_replaceable, read, write

MOST_WIDTH = 255


def _place(cell: str) -> tuple[int, int]:
    area = Area.parse(cell)
    if area[:2] != area[2:]:
        raise RefusedError(f'{cell} is a range. Use rows() to read one, and fill() to write one.')
    return area[:2]


def _column(letters: str) -> int:
    return Area.parse(f'{letters}:{letters}' if str(letters).isalpha() else f'column {letters}').left


def _positive(count: int) -> int:
    if count < 1:
        raise RefusedError('The count must be at least 1.')
    return count


class Sheet:
    def __init__(self, book: Workbook, grid: Grid) -> None:
        self._book, self._grid = book, grid

    @property
    def name(self) -> str:
        return self._grid.name

    def __getitem__(self, cell: str) -> Value:
        """Gives a cell's value. For a formula that is its stored result, which an edit does not recompute."""
        return read(self._book, self._grid, *_place(cell))

    def __setitem__(self, cell: str, content: Content) -> None:
        write(self._book, self._grid, *_place(cell), content)

    def formula(self, cell: str) -> str | None:
        row, column = _place(cell)
        found = self._grid.find(row, column)
        formula = None if found is None else found.find('{*}f')
        return None if formula is None else f'={self._grid.formula_text(row, column, formula)}'

    def rows(self, cells: str | None = None) -> list[list[Value]]:
        """Gives the values of a range, or of everything from A1 on."""
        area = self._bounded(cells or f'1:{LAST_ROW}')
        columns = range(area.left, area.right + 1)
        rows = range(area.top, area.bottom + 1)
        return [[read(self._book, self._grid, row, column) for column in columns] for row in rows]

    def fill(self, cells: str, content: Content) -> None:
        """Writes to each cell of a range. A formula is given for the first cell, and is adjusted for the others."""
        area = self._bounded(cells)
        with self._whole():
            for row, column in area.places():
                if isinstance(content, Formula):
                    moved = Formula(copied(content.text, row - area.top, column - area.left), content.array)
                    write(self._book, self._grid, row, column, moved)
                else:
                    write(self._book, self._grid, row, column, content)

    def clear(self, cells: str, *, pictures: bool = False) -> None:
        """Empties a range and keeps its look. Pictures in its cells are removed only if that is asked for."""
        area, grid = Area.parse(cells), self._grid
        check_replaceable(grid, area, pictures=pictures)
        for table in grid.tables:
            if table.has_header and area.meets(table.area._replace(bottom=table.area.top)):
                raise RefusedError(f'{cells} takes in the header of the table {table.name}, which cannot be empty.')
        self._book.touch(grid, area)
        for row, column, _ in grid.within(area):
            grid.empty(row, column)
            around = grid.table_at(row, column)
            if around and row > around.body.bottom:
                write(self._book, grid, row, column, None)

    def format(self, cells: str, like: str | None = None, **look: Unpack[Look]) -> None:
        """Changes what the look names and nothing else. With `like`, the cells first take that cell's style."""
        model = None if like is None else self._grid.style(*_place(like))
        for row, column in self._bounded(cells).places():
            style = self._grid.style(row, column) if model is None else model
            style = self._book.styles.derive(style, look) if look else style
            self._grid.cell(row, column).set('s', str(style))

    def set_width(self, column: str, characters: float) -> None:
        if not 0 < characters <= MOST_WIDTH:
            raise RefusedError(f'A column is more than 0 and at most {MOST_WIDTH} characters wide.')
        self._grid.column(_column(column)).attrib.update({'width': f'{characters:g}', 'customWidth': '1'})

    def append_rows(self, rows: Sequence[Sequence[Content]], table: str | None = None) -> str:
        """Adds rows to the sheet's table, or else under its last row, from column A on. Gives their range."""
        chosen = self._table(table)
        with self._whole():
            return str(growing.append_rows(self._book, self._grid, rows, chosen))

    def add_column(
        self, header: str, fill: Formula | Sequence[Content] = (), table: str | None = None, header_row: int = 0
    ) -> str:
        """Adds a column at the right of the sheet's table, or else of its cells. Gives its range."""
        used = self._grid.used() or Area(1, 1, 1, 0)
        block = self._table(table) or used._replace(top=header_row or used.top)
        with self._whole():
            return str(growing.add_column(self._book, self._grid, header, fill, block))

    def insert_rows(self, before: int, count: int = 1) -> None:
        growing.insert_rows(self._book, self._grid, before, _positive(count))

    def delete_rows(self, first: int, count: int = 1) -> None:
        shift_lines(self._book, self._grid, Shift(of_rows=True, at=first, by=-_positive(count)))

    def insert_columns(self, before: str, count: int = 1) -> None:
        growing.insert_lines(self._book, self._grid, Shift(of_rows=False, at=_column(before), by=_positive(count)))

    def delete_columns(self, first: str, count: int = 1) -> None:
        shift_lines(self._book, self._grid, Shift(of_rows=False, at=_column(first), by=-_positive(count)))

    def _bounded(self, cells: str) -> Area:
        """Whole columns and rows end where the sheet's content does."""
        area = Area.parse(cells)
        if area.bottom < LAST_ROW and area.right < LAST_COLUMN:
            return area
        used = self._grid.used() or Area(0, 0, 0, 0)
        bottom = used.bottom if area.bottom == LAST_ROW else area.bottom
        return area._replace(bottom=bottom, right=used.right if area.right == LAST_COLUMN else area.right)

    def _table(self, name: str | None) -> Table | None:
        tables = self._grid.tables
        found = [table for table in tables if name is None or table.name.lower() == name.lower()]
        if len(found) > 1 or (name and not found):
            raise RefusedError(f'Say which table, with table=. {self.name} has {[table.name for table in tables]}.')
        return found[0] if found else None

    @contextmanager
    def _whole(self) -> Iterator[None]:
        """An edit of many cells may be refused halfway. If a script carries on after that, it must not save."""
        edits = self._book.edits
        try:
            yield
        except Exception:
            self._book.is_half_edited |= self._book.edits != edits
            raise
