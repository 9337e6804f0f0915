"""Places on a sheet, and where they go when rows or columns are inserted or deleted. Both count from 1."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..package import RefusedError

LAST_ROW = 1_048_576
LAST_COLUMN = 16_384
CORNER = re.compile(r'\$?([A-Za-z]{1,3})?\$?([0-9]+)?')


def column_number(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + ord(letter) - ord('A') + 1
    return number


def column_letters(number: int) -> str:
    return column_letters((number - 1) // 26) + chr(ord('A') + (number - 1) % 26) if number else ''


def address(row: int, column: int) -> str:
    return f'{column_letters(column)}{row}'


class Area(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @staticmethod
    def parse(text: str) -> 'Area':
        """Reads B2, B2:D9, B:D or 2:9."""
        corners = [CORNER.fullmatch(corner) for corner in text.split(':')]
        rows = [int(corner[2]) for corner in corners if corner and corner[2]]
        columns = [column_number(corner[1]) for corner in corners if corner and corner[1]]
        shaped = (len(corners), len(rows), len(columns)) in ((1, 1, 1), (2, 2, 2), (2, 2, 0), (2, 0, 2))
        rows, columns = rows or [1, LAST_ROW], columns or [1, LAST_COLUMN]
        if not shaped or min(rows) < 1 or max(rows) > LAST_ROW or max(columns) > LAST_COLUMN:
            raise RefusedError(f'{text!r} is not a cell or a range, such as B2 or B2:D9.')
        return Area(min(rows), min(columns), max(rows), max(columns))

    def __str__(self) -> str:
        first, last = address(self.top, self.left), address(self.bottom, self.right)
        return first if first == last else f'{first}:{last}'

    def holds(self, row: int, column: int) -> bool:
        return self.top <= row <= self.bottom and self.left <= column <= self.right

    def covers(self, other: 'Area') -> bool:
        return self.holds(other.top, other.left) and self.holds(other.bottom, other.right)

    def meets(self, other: 'Area') -> bool:
        rows_meet = self.top <= other.bottom and other.top <= self.bottom
        return rows_meet and self.left <= other.right and other.left <= self.right

    def places(self) -> Iterator[tuple[int, int]]:
        for row in range(self.top, self.bottom + 1):
            for column in range(self.left, self.right + 1):
                yield row, column


class Shift(NamedTuple):
    """Inserts lines (rows or columns) before the line `at`, or deletes them from there if `by` is negative."""

    of_rows: bool
    at: int
    by: int

    @property
    def last(self) -> int:
        return LAST_ROW if self.of_rows else LAST_COLUMN

    @property
    def band(self) -> Area:
        """The lines that are deleted, or those that are new."""
        end = self.at + abs(self.by) - 1
        return Area(self.at, 1, end, LAST_COLUMN) if self.of_rows else Area(1, self.at, LAST_ROW, end)

    def ends(self, area: Area) -> tuple[int, int]:
        return (area.top, area.bottom) if self.of_rows else (area.left, area.right)

    def deletes(self, line: int) -> bool:
        return self.at <= line < self.at - self.by

    def line(self, line: int) -> int:
        """Gives a line's new number. A deleted line gives that of the line that takes its place."""
        return line if line < self.at else max(self.at, line + self.by)

    def span(self, first: int, last: int) -> tuple[int, int] | None:
        """Gives the new ends of a run of lines, or None if none of it is left."""
        if (first, last) == (1, self.last):
            return first, last
        start = self.line(first)
        end = self.at - 1 if self.deletes(last) else min(self.line(last), self.last)
        return (start, end) if start <= end else None

    def area(self, area: Area) -> Area | None:
        span = self.span(*self.ends(area))
        if span is None:
            return None
        if self.of_rows:
            return area._replace(top=span[0], bottom=span[1])
        return area._replace(left=span[0], right=span[1])

    def resizes(self, area: Area) -> bool:
        first, last = self.ends(area)
        span = self.span(first, last)
        return span is None or span[1] - span[0] != last - first
