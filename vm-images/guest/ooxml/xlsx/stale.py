"""Removes the stored result of each formula that an edit may have changed, so that no reader shows a wrong number."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from typing import NamedTuple

from lxml import etree

from ..package import Element, ensure
from .areas import Area
from .formulas import sheets_of, tokens
from .grid import area_of
from .workbook import Holder, Workbook

# The text of a formula does not say which cells these functions read.
OPAQUE = frozenset({'INDIRECT', 'OFFSET'})
POSITIONAL = frozenset({'ROW', 'COLUMN', 'CELL', '_XLFN.FORMULATEXT'})
# A chain of formulas that runs against the order of the cells takes one pass a step. After these, all count as stale.
MOST_PASSES = 30
AFTER_CALCULATION = ['oleSize', 'customWorkbookViews', 'pivotCaches', 'smartTagPr', 'smartTagTypes', 'webPublishing']
AFTER_CALCULATION += ['fileRecoveryPr', 'webPublishObjects', 'extLst']

Source = tuple[str, Area]


class Dependent(NamedTuple):
    formula: Element
    output: Source
    inputs: list[Source | None]


class Changes:
    """The changed areas of all sheets. Single cells, which may be very many, are sorted by column."""

    def __init__(self) -> None:
        self._areas: dict[str, list[Area]] = {}
        self._cells: dict[str, dict[int, list[int]]] = {}

    def add(self, sheet: str, area: Area) -> None:
        if area[:2] == area[2:]:
            insort(self._cells.setdefault(sheet, {}).setdefault(area.left, []), area.top)
        else:
            self._areas.setdefault(sheet, []).append(area)

    def reach(self, source: Source | None) -> bool:
        if source is None:
            return True
        sheet, area = source
        for column, rows in self._cells.get(sheet, {}).items():
            if area.left <= column <= area.right and bisect_left(rows, area.top) < bisect_left(rows, area.bottom + 1):
                return True
        return any(area.meets(other) for other in self._areas.get(sheet, []))


class Inputs:
    """Finds what formulas read, by way of names and tables too. None stands for "possibly anything"."""

    def __init__(self, book: Workbook, opaque: frozenset[str]) -> None:
        self._book, self._opaque = book, opaque
        grids = book.grids()
        self._tables = {table.name.lower(): (grid.name.lower(), table.area) for grid in grids for table in grid.tables}
        self._names: dict[str, list[Holder]] = {}
        for holder in book.defined_names():
            self._names.setdefault(holder.element.get('name', '').lower(), []).append(holder)

    def of(self, formula: str, home: str, inside: str = '', through: tuple[str, ...] = ()) -> Iterator[Source | None]:
        for token in tokens(formula):
            name = (token['name'] or '').lower()
            if token['area']:
                # A relative reference in a name depends on the cell that uses the name.
                if through and token['area'].count('$') < 2:
                    yield None
                for sheet in self._book.between(sheets_of(token, home)):
                    yield sheet, Area.parse(token['area'])
                if formula[token.end() :].startswith(':'):
                    yield None
            elif token['call'] and name.upper() in self._opaque:
                yield None
            elif name in self._tables or token['columns']:
                yield self._tables.get(name or inside.lower())
            elif name not in through:
                for holder in self._names.get(name, []):
                    yield from self.of(holder.text, holder.home or home, inside, (*through, name))


def _dependents(book: Workbook, inputs: Inputs) -> Iterator[Dependent]:
    for grid in book.grids():
        for row, column, formula in grid.formulas():
            fills = formula.get('t') in ('array', 'dataTable') and formula.get('ref')
            output = area_of(formula) if fills else Area(row, column, row, column)
            text = grid.formula_text(row, column, formula)
            table = grid.table_at(row, column)
            sources = inputs.of(text, grid.name, table.name if table else '') if text else [None]
            yield Dependent(formula, (grid.name.lower(), output), list(sources))


def _forget(formula: Element) -> None:
    cell = formula.getparent()
    # The stored value of a cell that shows a picture is what leads to the picture.
    if cell is not None and cell.get('vm') is None:
        etree.strip_elements(cell, '{*}v', '{*}is')
        cell.attrib.pop('t', '')


def forget_stale_results(book: Workbook, *, moving: bool = False) -> None:
    """Deals with the edits that are recorded in the workbook. `moving` says that cells are about to change places."""
    if not book.changed:
        return
    changes = Changes()
    for grid, areas in book.changed.items():
        for area in areas:
            changes.add(grid.name.lower(), area)
    book.changed.clear()
    inputs = Inputs(book, OPAQUE | POSITIONAL if moving else OPAQUE)
    waiting = list(_dependents(book, inputs))
    total = len(waiting)
    for passes in range(MOST_PASSES + 1):
        fresh = []
        for dependent in waiting:
            if passes == MOST_PASSES or changes.reach(dependent.output) or any(map(changes.reach, dependent.inputs)):
                _forget(dependent.formula)
                changes.add(*dependent.output)
            else:
                fresh.append(dependent)
        if len(fresh) == len(waiting):
            break
        waiting = fresh
    if len(waiting) < total:
        ensure(book.root, 'calcPr', before=AFTER_CALCULATION).set('fullCalcOnLoad', '1')
        book.note('Some formulas have no value until they are computed. Run recalculate.py.')
    for source in book.pivot_sources():
        if any(map(changes.reach, inputs.of(source.get('ref') or source.get('name', ''), source.get('sheet', '')))):
            book.note('A pivot table reads cells that changed. It shows its old figures until the user refreshes it.')
