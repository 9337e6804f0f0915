"""The XML of one sheet's rows and cells, with an index. It stores what it is told: the checks are in sheet.py."""

from collections.abc import Iterator
from copy import deepcopy

from ..package import Element, Package, add, ensure, is_on, remove
from .areas import Area, address
from .formulas import copied
from .values import escape, unescape

DEFAULT_WIDTH = '9.140625'


def place_of(cell: Element) -> tuple[int, int]:
    return Area.parse(cell.get('r', ''))[:2]


def area_of(element: Element) -> Area:
    return Area.parse(element.get('ref', ''))


def has_content(cell: Element) -> bool:
    return any(cell.find(f'{{*}}{name}') is not None for name in ('v', 'f', 'is'))


def _number(root: Element) -> None:
    """Some programs leave out the address of a row or cell that follows the one before it."""
    row = 0
    for line in root.iterfind('{*}sheetData/{*}row'):
        row = int(line.get('r', row + 1))
        line.set('r', str(row))
        previous = None
        for cell in line.iterfind('{*}c'):
            if cell.get('r') is None:
                cell.set('r', address(row, 1 if previous is None else place_of(previous)[1] + 1))
            previous = cell


def _put_in_order(element: Element, number: int, siblings: dict[int, Element]) -> None:
    parent = element.getparent()
    earlier = number - 1 if number - 1 in siblings else max((other for other in siblings if other < number), default=0)
    if earlier:
        siblings[earlier].addnext(element)
    elif parent is not None:
        parent.insert(0, element)
    siblings[number] = element


class Column:
    """One column of a table."""

    def __init__(self, element: Element) -> None:
        self.element = element

    @property
    def name(self) -> str:
        return unescape(self.element.get('name', ''))

    @name.setter
    def name(self, name: str) -> None:
        self.element.set('name', escape(name).replace('\n', '_x000a_'))


class Table:
    def __init__(self, root: Element) -> None:
        self.root = root
        self.name = root.get('displayName') or root.get('name', '')
        self.has_header = root.get('headerRowCount') != '0'
        self.has_totals = root.get('totalsRowCount', '0') != '0'
        self.is_linked = root.get('tableType', 'worksheet') != 'worksheet'

    @property
    def area(self) -> Area:
        return area_of(self.root)

    @property
    def body(self) -> Area:
        area = self.area
        return area._replace(top=area.top + self.has_header, bottom=area.bottom - self.has_totals)

    @property
    def columns(self) -> list[Column]:
        return [Column(element) for element in self.root.iterfind('{*}tableColumns/{*}tableColumn')]

    def insert_column(self, index: int, name: str) -> Column:
        columns = ensure(self.root, 'tableColumns')
        free = max(int(column.element.get('id', '0')) for column in self.columns) + 1
        column = Column(add(columns, 'tableColumn', id=str(free)))
        column.name = name
        columns.insert(index, column.element)
        columns.set('count', str(len(self.columns)))
        return column


class Grid:
    def __init__(self, package: Package, name: str, part: str) -> None:
        self.name, self.part = name, part
        self.root = package.xml(part, _number)
        self.tables = [Table(package.xml(table)) for table in package.linked(part, 'table')]
        self.pivots = [package.xml(pivot) for pivot in package.linked(part, 'pivotTable')]
        self.index()

    def index(self) -> None:
        self.rows = {int(row.get('r', '')): row for row in self.root.iterfind('{*}sheetData/{*}row')}
        self.cells = {
            number: {place_of(cell)[1]: cell for cell in row.iterfind('{*}c')} for number, row in self.rows.items()
        }
        self.merged = [area_of(merge) for merge in self.root.iterfind('{*}mergeCells/{*}mergeCell')]
        # An array formula or a data table is stored in the first cell of the area that it fills.
        self.arrays: list[Area] = []
        # The cells that share a formula have its number, and only the first has its text.
        self._shared: dict[str, tuple[str, int, int]] = {}
        for row, column, formula in self.formulas():
            if formula.get('t') == 'shared' and formula.text:
                self._shared[formula.get('si', '')] = (formula.text, row, column)
            elif formula.get('t') in ('array', 'dataTable') and formula.get('ref'):
                self.arrays.append(area_of(formula))

    def find(self, row: int, column: int) -> Element | None:
        return self.cells.get(row, {}).get(column)

    def within(self, area: Area) -> list[tuple[int, int, Element]]:
        rows = range(area.top, area.bottom + 1) if area.bottom - area.top < len(self.cells) else sorted(self.cells)
        found = ((row, *item) for row in rows for item in sorted(self.cells.get(row, {}).items()))
        return [(row, column, cell) for row, column, cell in found if area.holds(row, column)]

    def used(self) -> Area | None:
        """Gives the area around the cells that have content."""
        places = [(row, column) for row, cells in self.cells.items() for column in cells if has_content(cells[column])]
        rows, columns = [row for row, _ in places], [column for _, column in places]
        return Area(min(rows), min(columns), max(rows), max(columns)) if places else None

    def pivot_areas(self) -> list[Area]:
        """A pivot table's report filters stand above its stated area, with an empty row between."""
        areas = []
        for location in (found for pivot in self.pivots for found in pivot.iterfind('{*}location')):
            area, filters = area_of(location), int(location.get('rowPageCount', '0'))
            areas.append(area._replace(top=max(1, area.top - filters - 1)) if filters else area)
        return areas

    def table_at(self, row: int, column: int) -> Table | None:
        return next((table for table in self.tables if table.area.holds(row, column)), None)

    def row(self, row: int) -> Element:
        if row not in self.rows:
            _put_in_order(add(ensure(self.root, 'sheetData'), 'row', r=str(row)), row, self.rows)
            self.cells[row] = {}
        return self.rows[row]

    def cell(self, row: int, column: int) -> Element:
        """Finds a cell, or makes one that looks as the empty place did."""
        cell = self.find(row, column)
        if cell is None:
            style = self.style(row, column)
            cell = add(self.row(row), 'c', r=address(row, column), **({'s': str(style)} if style else {}))
            _put_in_order(cell, column, self.cells[row])
            self.rows[row].attrib.pop('spans', '')
            for dimension in self.root.iterchildren('{*}dimension'):
                top, left, bottom, right = area_of(dimension)
                grown = Area(min(top, row), min(left, column), max(bottom, row), max(right, column))
                dimension.set('ref', str(grown))
        return cell

    def style(self, row: int, column: int) -> int:
        cell = self.find(row, column)
        if cell is not None:
            return int(cell.get('s', '0'))
        if row in self.rows and is_on(self.rows[row], 'customFormat'):
            return int(self.rows[row].get('s', '0'))
        run = self.run_of(column)
        return 0 if run is None else int(run.get('style', '0'))

    def copy_style(self, source: tuple[int, int], target: tuple[int, int]) -> None:
        if self.style(*source) != self.style(*target):
            self.cell(*target).set('s', str(self.style(*source)))

    def run_of(self, column: int) -> Element | None:
        """Finds the `col` element, which gives the width and style of a run of columns."""
        runs = self.root.iterfind('{*}cols/{*}col')
        return next((run for run in runs if int(run.get('min', '')) <= column <= int(run.get('max', ''))), None)

    def column(self, column: int) -> Element:
        """Gives a `col` element that describes this column alone."""
        run = self.run_of(column)
        if run is None:
            runs = ensure(self.root, 'cols', before=['sheetData'])
            earlier = sum(int(other.get('min', '')) < column for other in runs.iterfind('{*}col'))
            run = add(runs, 'col', min=str(column), max=str(column), width=DEFAULT_WIDTH)
            runs.insert(earlier, run)
        for end, other_end, step in (('min', 'max', -1), ('max', 'min', 1)):
            if run.get(end) != str(column):
                rest = deepcopy(run)
                rest.set(other_end, str(column + step))
                (run.addprevious if step < 0 else run.addnext)(rest)
                run.set(end, str(column))
        return run

    def formulas(self) -> Iterator[tuple[int, int, Element]]:
        for formula in self.root.findall('{*}sheetData/{*}row/{*}c/{*}f'):
            cell = formula.getparent()
            if cell is not None:
                yield *place_of(cell), formula

    def formula_text(self, row: int, column: int, formula: Element) -> str:
        if formula.get('t') == 'shared' and not formula.text and formula.get('si') in self._shared:
            text, top, left = self._shared[formula.get('si', '')]
            return copied(text, row - top, column - left)
        return formula.text or ''

    def unshare(self, groups: set[str]) -> None:
        """Gives each cell of these shared formulas a text of its own."""
        for row, column, formula in self.formulas() if groups else []:
            if formula.get('t') == 'shared' and formula.get('si') in groups:
                formula.text = self.formula_text(row, column, formula)
                for attribute in ('t', 'si', 'ref'):
                    formula.attrib.pop(attribute, '')

    def empty(self, row: int, column: int) -> None:
        """Takes out a cell's content, and leaves its style."""
        cell = self.find(row, column)
        if cell is None:
            return
        for child in list(cell.iterchildren('{*}f', '{*}v', '{*}is')):
            if child.get('t') == 'shared' and child.text:
                self.unshare({child.get('si', '')})
            elif child.get('t') in ('array', 'dataTable'):
                self.arrays = [area for area in self.arrays if not area.holds(row, column)]
            remove(child)
        for attribute in ('t', 'cm', 'vm'):
            cell.attrib.pop(attribute, '')
