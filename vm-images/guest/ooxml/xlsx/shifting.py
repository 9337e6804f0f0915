"""Inserts and deletes rows and columns. Every change is planned first, so that a refusal leaves the workbook whole."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

from ..package import Element, RefusedError, is_on, name_of, remove
from .anchors import plan_anchors
from .areas import Area, Shift, address, column_letters
from .formulas import Token, copied, rewrite, sheets_of, shifted, tokens, with_column_renamed
from .grid import Grid, Table, area_of, has_content, place_of
from .stale import forget_stale_results
from .workbook import Holder, Workbook

Step = Callable[[], object]

# A sheet that has anything else may hold addresses that this module would fail to move.
KNOWN_ELEMENTS = """sheetPr dimension sheetViews sheetFormatPr cols sheetData sheetCalcPr sheetProtection
    protectedRanges autoFilter sortState mergeCells phoneticPr conditionalFormatting dataValidations hyperlinks
    printOptions pageMargins pageSetup headerFooter rowBreaks colBreaks customProperties ignoredErrors drawing
    legacyDrawing legacyDrawingHF drawingHF picture oleObjects controls tableParts extLst AlternateContent""".split()
KNOWN_EXTENSIONS = """conditionalFormattings dataValidations sparklineGroups slicerList timelineRefs protectedRanges
    ignoredErrors PLV""".split()
KNOWN_LINKS = """drawing vmlDrawing comments threadedComment table pivotTable printerSettings image ctrlProp control
    oleObject package slicer timeline customProperty hyperlink""".split()
# Excel calls a file damaged if one of these lists is empty.
LISTS = """mergeCells dataValidations hyperlinks protectedRanges ignoredErrors cols conditionalFormattings sparklines
    sparklineGroups ext extLst sortState rowBreaks colBreaks definedNames""".split()
RANGED = """mergeCell hyperlink autoFilter sortState sortCondition conditionalFormatting dataValidation protectedRange
    ignoredError sparkline""".split()


def _prune(element: Element) -> None:
    """Removes an element, and each list that this leaves empty."""
    parent = element.getparent()
    if parent is None:
        return
    parent.remove(element)
    if parent.get('count'):
        parent.set('count', str(len(parent)))
    if name_of(element) == 'sparklines' or (len(parent) == 0 and name_of(parent) in LISTS):
        _prune(parent)


def _range_of(element: Element, home: str) -> Holder | None:
    """Finds the list of areas to which a rule, link or filter applies. Newer features keep it in a child."""
    if name_of(element) not in RANGED:
        return None
    child = element.find('{*}sqref')
    return Holder(element, home, 'sqref' if element.get('sqref') else 'ref') if child is None else Holder(child, home)


def _refuse_the_unknown(book: Workbook, grid: Grid, shift: Shift) -> None:
    package = book.package
    unknown = [name_of(child) for child in grid.root.iterfind('{*}*') if name_of(child) not in KNOWN_ELEMENTS]
    extensions = map(name_of, grid.root.iterfind('{*}extLst/{*}ext/{*}*'))
    unknown += [name for name in extensions if name not in KNOWN_EXTENSIONS]
    unknown += [link.kind for link in package.links(grid.part) if link.kind not in KNOWN_LINKS]
    unknown += ['tracked changes' for _ in package.linked(package.main, 'revisionHeaders')]
    unknown += ['a what-if data table' for _, _, formula in grid.formulas() if formula.get('t') == 'dataTable']
    if unknown:
        raise RefusedError(f'{grid.name} has {unknown[0]}, whose cells this tool cannot move. Ask the user to do it.')
    for area in grid.arrays:
        if shift.resizes(area) and shift.area(area):
            raise RefusedError(f'That would cut through the array formula in {area}.')
    for area in grid.pivot_areas():
        if shift.resizes(area):
            raise RefusedError(f'That would cut through the pivot table in {area}.')
    used = grid.used()
    if used and shift.ends(used)[1] + shift.by > shift.last:
        raise RefusedError('That would push cells off the end of the sheet.')


def _plan_formula(book: Workbook, grid: Grid, shift: Shift, holder: Holder) -> Iterator[Step]:
    text, ours = holder.text, grid.name.lower()
    if (
        holder.home == grid.name
        and holder.cell is not None
        and shift.band.holds(*place_of(holder.cell))
        and shift.by < 0
    ):
        return
    rule = next(filter(None, (_range_of(owner, '') for owner in holder.element.iterancestors())), None)
    if rule and holder.home == grid.name:
        areas = [Area.parse(area) for area in rule.text.split()]
        left = [area for area in areas if shift.area(area)]
        if not left:
            return
        # A rule's formula is written for its first cell. If that is deleted, it is rewritten for the next.
        start = shift.ends(left[0])[0]
        skipped = shift.at - shift.by - start if shift.deletes(start) else 0
        down, across = left[0].top - areas[0].top, left[0].left - areas[0].left
        text = copied(text, down + skipped, across) if shift.of_rows else copied(text, down, across + skipped)
    is_name = name_of(holder.element) == 'definedName'

    def move(token: Token) -> str:
        sheets = book.between(sheets_of(token, holder.home))
        if ours not in sheets:
            return token['area']
        moved = shifted(token['area'], shift, only_fixed=is_name)
        if len(sheets) > 1 and moved != token['area']:
            raise RefusedError(f'The same cells of several sheets are read by {holder}, and would no longer match.')
        if moved is None and not holder.element.get('name', '').startswith('_xlnm.'):
            raise RefusedError(f'The cells to delete are used by {holder}. Change that first, or clear them instead.')
        return moved or '#REF!'

    text = rewrite(text, 'area', move)
    if text != holder.text:
        yield partial(holder.put, text)
    if 'INDIRECT(' in text.upper():
        yield partial(book.note, 'Addresses that are given to INDIRECT as text were not moved. Check them.')


def _plan_ranges(root: Element, shift: Shift) -> Iterator[Step]:
    for element in root.iter(*(f'{{*}}{name}' for name in RANGED)):
        holder = _range_of(element, '')
        if holder is None or not holder.text:
            continue
        areas = [Area.parse(area) for area in holder.text.split()]
        moved = [area for area in map(shift.area, areas) if area]
        if not moved or (name_of(element) == 'mergeCell' and moved[0][:2] == moved[0][2:]):
            yield partial(_prune, element)
        elif moved != areas:
            yield partial(holder.put, ' '.join(map(str, moved)))
            for column in [] if shift.of_rows else element.findall('{*}filterColumn'):
                line = areas[0].left + int(column.get('colId', '0'))
                number = str(shift.line(line) - moved[0].left)
                yield partial(remove, column) if shift.deletes(line) else partial(column.set, 'colId', number)


def _plan_table(book: Workbook, grid: Grid, shift: Shift, table: Table) -> Iterator[Step]:
    area, moved = table.area, shift.area(table.area)
    edges = [area.top] * table.has_header + [area.bottom] * table.has_totals
    if moved is None or shift.area(table.body) is None or (shift.of_rows and any(map(shift.deletes, edges))):
        raise RefusedError(f'The table {table.name} must keep its header, its totals and a row. Clear cells instead.')
    yield partial(table.root.set, 'ref', str(moved))
    yield from _plan_ranges(table.root, shift)
    if shift.of_rows or not shift.resizes(area):
        return
    if table.is_linked:
        raise RefusedError(f'The columns of {table.name} come from a query, and cannot be changed here.')
    taken = {column.name.lower() for column in table.columns}
    free = (name for name in map('Column{}'.format, count(1)) if name.lower() not in taken)
    for offset in range(shift.by):
        yield partial(table.insert_column, shift.at - area.left + offset, next(free))
    for line, column in enumerate(table.columns, area.left):
        if not shift.deletes(line):
            continue
        doomed = {cell for _, _, cell in grid.within(shift.band)} | {column.element}
        for holder in book.holders():
            uses = with_column_renamed(holder.text, holder.table, table.name, column.name, '') != holder.text
            if uses and holder.element.getparent() not in doomed:
                raise RefusedError(f'The column {column.name} is used by {holder}. Change that first.')
        yield partial(_prune, column.element)


def _plan_pivots(book: Workbook, grid: Grid, shift: Shift) -> Iterator[Step]:
    for location in (found for pivot in grid.pivots for found in pivot.iterfind('{*}location')):
        yield partial(location.set, 'ref', str(shift.area(area_of(location))))
    for source in book.pivot_sources():
        if source.get('ref') and source.get('sheet', '').lower() == grid.name.lower():
            area = area_of(source)
            if shift.deletes(area.top) if shift.of_rows else shift.resizes(area):
                raise RefusedError(f'A pivot table reads {area}, and would lose a header or a column of it.')
            if shift.area(area) != area:
                yield partial(source.set, 'ref', str(shift.area(area)))


def _plan_layout(grid: Grid, shift: Shift) -> Iterator[Step]:
    for dimension in grid.root.iterfind('{*}dimension'):
        yield partial(dimension.set, 'ref', str(shift.area(area_of(dimension)) or 'A1'))
    for run in [] if shift.of_rows else grid.root.findall('{*}cols/{*}col'):
        span = shift.span(int(run.get('min', '')), int(run.get('max', '')))
        yield partial(run.attrib.update, {'min': str(span[0]), 'max': str(span[1])}) if span else partial(_prune, run)
    for breaks in grid.root.iterfind('{*}rowBreaks' if shift.of_rows else '{*}colBreaks'):
        for mark in breaks.iterfind('{*}brk'):
            # A break is stored as the number of lines before it.
            line = int(mark.get('id', '0')) + 1
            yield partial(_prune, mark) if shift.deletes(line) else partial(mark.set, 'id', str(shift.line(line) - 1))
        manual = [int(mark.get('id', '0')) + 1 for mark in breaks if is_on(mark, 'man')]
        yield partial(breaks.set, 'manualBreakCount', str(sum(not shift.deletes(line) for line in manual)))
    split = 'ySplit' if shift.of_rows else 'xSplit'
    for pane in grid.root.iterfind('{*}sheetViews/{*}sheetView/{*}pane'):
        frozen = int(float(pane.get(split, '0'))) if pane.get('state', '').startswith('frozen') else 0
        span = shift.span(1, frozen) if frozen >= shift.at else None
        if span:
            row, column = Area.parse(pane.get('topLeftCell', 'A1'))[:2]
            corner = address(span[1] + 1, column) if shift.of_rows else address(row, span[1] + 1)
            yield partial(pane.attrib.update, {split: str(span[1]), 'topLeftCell': corner})


def _move_cells(grid: Grid, shift: Shift) -> None:
    for _, _, formula in grid.formulas():
        if formula.get('ref'):
            formula.set('ref', str(shift.area(area_of(formula))))
    for number, row in grid.rows.items():
        if shift.of_rows and (shift.deletes(number) or shift.line(number) > shift.last):
            remove(row)
            continue
        new_row = shift.line(number) if shift.of_rows else number
        row.set('r', str(new_row))
        if not shift.of_rows:
            row.attrib.pop('spans', '')
        for column, cell in grid.cells[number].items():
            if not shift.of_rows and (shift.deletes(column) or shift.line(column) > shift.last):
                remove(cell)
            else:
                cell.set('r', f'{column_letters(column if shift.of_rows else shift.line(column))}{new_row}')
    grid.index()


def _unshare(book: Workbook, grid: Grid) -> None:
    """The cells of a shared formula may each move in another way, so those that mention the sheet stop sharing."""
    ours = grid.name.lower()
    for other in book.grids():
        groups = set()
        for _, _, formula in other.formulas():
            sheets = (book.between(sheets_of(token, other.name)) for token in tokens(formula.text or ''))
            if formula.get('t') == 'shared' and (other is grid or any(ours in found for found in sheets)):
                groups.add(formula.get('si', ''))
        other.unshare(groups)


def shift_lines(book: Workbook, grid: Grid, shift: Shift) -> None:
    if shift.by == 0 or not 1 <= shift.at <= shift.last - abs(shift.by) + 1:
        raise RefusedError('Those rows or columns are not on the sheet. Both count from 1.')
    _refuse_the_unknown(book, grid, shift)
    _unshare(book, grid)
    steps = [step for holder in book.holders() for step in _plan_formula(book, grid, shift, holder)]
    steps += [step for table in grid.tables for step in _plan_table(book, grid, shift, table)]
    steps += [*_plan_ranges(grid.root, shift), *_plan_pivots(book, grid, shift), *_plan_layout(grid, shift)]
    steps += plan_anchors(book, grid, shift)

    if shift.by < 0:
        book.touch(grid, shift.band)
        for row, column, cell in grid.within(shift.band):
            if cell.get('vm') and has_content(cell):
                book.note(f'The picture or linked data in {grid.name}!{address(row, column)} was deleted with it.')
    else:
        book.changed.setdefault(grid, []).append(shift._replace(by=1).band)
    forget_stale_results(book, moving=True)
    for step in steps:
        step()
    _move_cells(grid, shift)
    book.drop_calculation_chain()
    if book.package.linked(book.package.main, 'vbaProject'):
        book.note('Cells moved, and addresses in the macros did not. Tell the user.')
