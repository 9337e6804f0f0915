"""Adds rows and columns that look like their neighbours, and grows the tables, filters and rules that they join."""

from collections.abc import Sequence

from ..package import RefusedError, add, is_on
from .areas import LAST_COLUMN, Area, Shift, address, column_letters
from .formulas import Formula, copied, sheets_of, stored_form, tokens
from .grid import Grid, Table, area_of, has_content, place_of
from .shifting import shift_lines
from .values import Content
from .workbook import Holder, Workbook
from .writing import check_header, write

MOST_NOTED = 5


def _is_free(grid: Grid, area: Area) -> bool:
    taken = [*grid.merged, *grid.pivot_areas(), *(table.area for table in grid.tables)]
    return not any(map(area.meets, taken)) and not any(has_content(cell) for _, _, cell in grid.within(area))


def _copy_row_look(grid: Grid, source: int, new: Area) -> None:
    columns = [column for column in grid.cells.get(source, {}) if new.left <= column <= new.right]
    for row in range(new.top, new.bottom + 1):
        if source in grid.rows and row not in grid.rows and is_on(grid.rows[source], 'customHeight'):
            grid.row(row).attrib.update({'ht': grid.rows[source].get('ht', '15'), 'customHeight': '1'})
        for column in columns:
            grid.copy_style((source, column), (row, column))


def _copy_column_look(grid: Grid, source: int, new: Area) -> None:
    run = grid.run_of(source)
    for column in range(new.left, new.right + 1):
        if run is not None and grid.run_of(column) is None:
            look = {name: run.attrib[name] for name in ('width', 'customWidth', 'style') if name in run.attrib}
            grid.column(column).attrib.update(look)
        for row, _, _ in grid.within(new._replace(left=source, right=source)):
            grid.copy_style((row, source), (row, column))


def _fill_calculated_columns(book: Workbook, grid: Grid, table: Table, new: Area) -> None:
    body = table.body
    for column, heading in enumerate(table.columns, body.left):
        for formula in heading.element.iterfind('{*}calculatedColumnFormula'):
            for row in range(max(new.top, body.top), min(new.bottom, body.bottom) + 1) if formula.text else []:
                # The table's formula is written for its first row, and is already in the form that a file holds.
                book.touch(grid, Area(row, column, row, column))
                grid.empty(row, column)
                array = {'t': 'array', 'ref': address(row, column)} if is_on(formula, 'array') else {}
                add(grid.cell(row, column), 'f', **array).text = copied(formula.text or '', row - body.top, 0)


def _note_short_ranges(book: Workbook, grid: Grid, new: Area) -> None:
    """Excel does not stretch a range over rows that are added just below it, and a total then leaves them out."""

    def stops_short(area: Area) -> bool:
        return area.top < area.bottom == new.top - 1 and area.left <= new.right and new.left <= area.right

    short = []
    for holder in book.holders():
        if holder.cell is not None and holder.home == grid.name and place_of(holder.cell)[0] == new.top - 1:
            continue
        ours = (token['area'] for token in tokens(holder.text) if sheets_of(token, holder.home) == [grid.name.lower()])
        if any(stops_short(Area.parse(area)) for area in ours if area):
            short.append(str(holder))
    sources = [source for source in book.pivot_sources() if source.get('sheet') == grid.name and source.get('ref')]
    short += [f"a pivot table's source ({area_of(source)})" for source in sources if stops_short(area_of(source))]
    if short:
        more = f', and {len(short) - MOST_NOTED} more' if len(short) > MOST_NOTED else ''
        book.note(f'The new rows from {new.top} on are left out by {", ".join(short[:MOST_NOTED])}{more}.')


def _stretch(book: Workbook, grid: Grid, new: Area) -> None:
    """Takes new rows into the filter and the rules that end just above them."""

    def stretched(text: str) -> str:
        area = Area.parse(text)
        joins = area.bottom == new.top - 1 and area.left <= new.right and new.left <= area.right
        return str(area._replace(bottom=new.bottom)) if joins else text

    for rule in grid.root.iter('{*}conditionalFormatting', '{*}dataValidation'):
        child = rule.find('{*}sqref')
        holder = Holder(rule, '', 'sqref') if child is None else Holder(child, '')
        if not any(Area.parse(area).meets(new) for area in holder.text.split()):
            holder.put(' '.join(map(stretched, holder.text.split())))
    for found in grid.root.iterfind('{*}autoFilter[@ref]'):
        _set_filter(book, grid, Area.parse(stretched(found.get('ref', ''))))


def _set_filter(book: Workbook, grid: Grid, area: Area) -> None:
    """A sheet's filter is recorded twice: in the sheet, and as a hidden name."""
    for found in grid.root.iterfind('{*}autoFilter[@ref]'):
        if area_of(found) == area:
            return
        found.set('ref', str(area))
    corners = [f'${column_letters(column)}${row}' for row, column in (area[:2], area[2:])]
    for name in book.defined_names():
        if name.home == grid.name and name.element.get('name') == '_xlnm._FilterDatabase':
            name.put(f'{name.text.rpartition("!")[0]}!{":".join(corners)}')


def insert_lines(book: Workbook, grid: Grid, shift: Shift) -> None:
    """New lines look like the one before them, unless that is a header or there is none."""
    used = grid.used()
    headers = [table.area.top for table in grid.tables if table.has_header] + ([used.top] if used else [])
    shift_lines(book, grid, shift)
    new = shift.band
    if shift.of_rows:
        _copy_row_look(grid, new.bottom + 1 if shift.at - 1 in (0, *headers) else shift.at - 1, new)
        for table in grid.tables:
            _fill_calculated_columns(book, grid, table, new)
        return
    _copy_column_look(grid, shift.at - 1 or new.right + 1, new)
    for table in grid.tables:
        for column, heading in enumerate(table.columns, table.area.left):
            if table.has_header and new.holds(1, column):
                write(book, grid, table.area.top, column, heading.name)


def insert_rows(book: Workbook, grid: Grid, before: int, count: int) -> None:
    shift = Shift(of_rows=True, at=before, by=count)
    insert_lines(book, grid, shift)
    _note_short_ranges(book, grid, shift.band)


def _make_room_in_table(book: Workbook, grid: Grid, table: Table, count: int) -> Area:
    book.edits += 1
    body = table.body
    # A table without data still has one row, which is empty.
    is_blank = body.top == body.bottom and not any(has_content(cell) for _, _, cell in grid.within(body))
    added = body._replace(top=body.bottom + 1, bottom=body.bottom + count - is_blank)
    if added.top <= added.bottom:
        if table.has_totals or not _is_free(grid, added):
            shift_lines(book, grid, Shift(of_rows=True, at=added.top, by=count - is_blank))
            book.note(f'Whole rows were inserted at row {added.top} of {grid.name}, to make room in {table.name}.')
        bottom = added.bottom + table.has_totals
        table.root.set('ref', str(table.area._replace(bottom=bottom)))
        for found in table.root.iterfind('{*}autoFilter[@ref]'):
            found.set('ref', str(area_of(found)._replace(bottom=added.bottom)))
        _copy_row_look(grid, body.bottom, added)
        _stretch(book, grid, added)
    table.root.attrib.pop('insertRow', '')
    new = added._replace(top=added.top - is_blank)
    _fill_calculated_columns(book, grid, table, new)
    return new


def append_rows(book: Workbook, grid: Grid, rows: Sequence[Sequence[Content]], table: Table | None) -> Area:
    if not rows or any(isinstance(row, str | dict) or not hasattr(row, '__len__') for row in rows):
        raise RefusedError("Give a list of rows, each a list of values, such as [['Rent', 1200]].")
    if table and max(map(len, rows)) > len(table.columns):
        raise RefusedError(f'{table.name} has only the columns {[column.name for column in table.columns]}.')
    if table:
        new = _make_room_in_table(book, grid, table, len(rows))
    else:
        used = grid.used()
        last = max([used.bottom, *(area.bottom for area in grid.merged if area.meets(used))]) if used else 0
        new = Area(last + 1, 1, last + len(rows), LAST_COLUMN)
        book.edits += 1
        if used and used.top < last:
            _copy_row_look(grid, last, new)
        _stretch(book, grid, new)
    for row, values in enumerate(rows, new.top):
        for column, value in enumerate(values, new.left):
            if value is not None:
                write(book, grid, row, column, value)
    _note_short_ranges(book, grid, new)
    return new if table else new._replace(right=max(1, *map(len, rows)))


def add_column(book: Workbook, grid: Grid, header: str, fill: Formula | Sequence[Content], block: Table | Area) -> Area:
    """Adds a column at the right of a table, or of an area whose first row is its header."""
    table = block if isinstance(block, Table) else None
    area = block.area if isinstance(block, Table) else block
    body = table.body if table else area._replace(top=area.top + 1)
    column, height = area.right + 1, body.bottom - body.top + 1
    new = area._replace(left=column, right=column)
    if isinstance(fill, str) or (not isinstance(fill, Formula) and len(fill) > height):
        raise RefusedError(f'Give a Formula, or a list of at most {height} values.')
    if not _is_free(grid, new):
        raise RefusedError(f'{new} is not empty. Insert a column there first.')
    if table:
        formula = stored_form(fill, book.names(), table.name) if isinstance(fill, Formula) else None
        heading = table.insert_column(len(table.columns), check_header(table, header))
        if isinstance(fill, Formula):
            add(heading.element, 'calculatedColumnFormula', **({'array': '1'} if fill.array else {})).text = formula
        for element in [table.root, *table.root.iterfind('{*}autoFilter[@ref]')]:
            element.set('ref', str(area_of(element)._replace(right=column)))
    for found in [] if table else grid.root.findall('{*}autoFilter[@ref]'):
        if area_of(found).right == area.right:
            _set_filter(book, grid, area_of(found)._replace(right=column))
    book.edits += 1
    _copy_column_look(grid, area.right, new)
    if body.top > area.top:
        write(book, grid, area.top, column, header)
    if isinstance(fill, Formula):
        fill = [Formula(copied(fill.text, down, 0), fill.array) for down in range(height)]
    for row, value in enumerate(fill, body.top):
        # The neighbour lends its look, but its dates or percentages would misstate another kind of number.
        if book.styles.number_format(grid.style(row, column)) != 'General':
            style = book.styles.derive(grid.style(row, column), {'number_format': 'General'})
            grid.cell(row, column).set('s', str(style))
        write(book, grid, row, column, value)
    return new
