"""Reads and writes single cells, and refuses a write that would damage something larger."""

from datetime import datetime, time

from ..package import XML_SPACE, Element, RefusedError, add, ensure, remove
from .areas import Area, address
from .formulas import Formula, stored_form, with_column_renamed
from .grid import Column, Grid, Table
from .values import Content, Value, date_codes, decode_number, encode, escape, text_of, unescape
from .workbook import Workbook

MOST_HEADER_CHARACTERS = 255


def read(book: Workbook, grid: Grid, row: int, column: int) -> Value:
    cell = grid.find(row, column)
    if cell is None:
        return None
    kind, text, inline = cell.get('t', 'n'), cell.findtext('{*}v'), cell.find('{*}is')
    if cell.get('vm'):
        return '[picture or linked data]'
    if inline is not None:
        return text_of(inline)
    if not text:
        return text if kind == 'str' else None
    if kind == 's':
        return text_of(book.strings[int(text)])
    if kind == 'b':
        return text in ('1', 'true')
    if kind == 'd':
        return datetime.fromisoformat(text) if '-' in text else time.fromisoformat(text)
    if kind == 'n':
        return decode_number(text, book.styles.number_format(grid.style(row, column)), from_1904=book.from_1904)
    return unescape(text)


def check_replaceable(grid: Grid, area: Area, *, pictures: bool = False) -> None:
    for array in grid.arrays:
        if area.meets(array) and not area.covers(array):
            raise RefusedError(f'{area} is part of the array formula in {array}. Clear all of that first.')
    for pivot in grid.pivot_areas():
        if area.meets(pivot):
            raise RefusedError(f'{area} is part of the pivot table in {pivot}. Edit the cells that it reads instead.')
    for row, column, cell in [] if pictures else grid.within(area):
        if cell.get('vm'):
            place = address(row, column)
            raise RefusedError(
                f"{place} holds a picture or linked data. To remove it: clear('{place}', pictures=True)."
            )


def check_header(table: Table, name: Content, replaces: Column | None = None) -> str:
    if table.is_linked:
        raise RefusedError(f'The columns of {table.name} come from a query, and cannot be changed here.')
    others = [column.name.lower() for column in table.columns if not replaces or column.element is not replaces.element]
    if not isinstance(name, str) or not 0 < len(name) <= MOST_HEADER_CHARACTERS or name.lower() in others:
        raise RefusedError(f'A header of the table {table.name} must be a short text that no other header has.')
    return name


def _rename(book: Workbook, table: Table, column: Column, name: str) -> None:
    if name != column.name:
        for holder in book.holders():
            holder.put(with_column_renamed(holder.text, holder.table, table.name, column.name, name))
        column.name = name


def _set_total(column: Element, content: Content, formula: str | None) -> None:
    """A table keeps its own record of what its totals row holds, which must agree with the cells."""
    for attribute in ('totalsRowLabel', 'totalsRowFunction'):
        column.attrib.pop(attribute, '')
    for old in column.findall('{*}totalsRowFormula'):
        remove(old)
    if formula:
        column.set('totalsRowFunction', 'custom')
        ensure(column, 'totalsRowFormula', before=['xmlColumnPr', 'extLst']).text = formula
    elif isinstance(content, str):
        column.set('totalsRowLabel', escape(content))


def write(book: Workbook, grid: Grid, row: int, column: int, content: Content) -> None:
    area = Area.parse(address(row, column))
    check_replaceable(grid, area)
    for merged in [] if content is None else grid.merged:
        if merged.holds(row, column) and merged[:2] != (row, column):
            raise RefusedError(f'{area} is hidden in the merged cells {merged}. Write to {address(*merged[:2])}.')
    table = grid.table_at(row, column)
    formula = (
        stored_form(content, book.names(), table.name if table else None) if isinstance(content, Formula) else None
    )
    stored = None if content is None or formula else encode(content, from_1904=book.from_1904)
    style = grid.style(row, column)
    if stored and stored.date_format and not date_codes(book.styles.number_format(style)):
        style = book.styles.derive(style, {'number_format': stored.date_format})
    if table and not table.body.holds(row, column):
        heading = table.columns[column - table.area.left]
        if row < table.body.top:
            _rename(book, table, heading, check_header(table, content, heading))
        elif stored and not isinstance(content, str):
            raise RefusedError(f'{area} is in the totals row of {table.name}, which holds only text and formulas.')
        else:
            _set_total(heading.element, content, formula)

    book.touch(grid, area)
    grid.empty(row, column)
    if content is None:
        return
    cell = grid.cell(row, column)
    if style:
        cell.set('s', str(style))
    if stored is None:
        child = add(cell, 'f')
        child.text = formula
        if isinstance(content, Formula) and content.array:
            child.attrib.update({'t': 'array', 'ref': str(area)})
    elif stored.kind == 'inlineStr':
        child = add(cell, 'is')
        add(child, 't', **{XML_SPACE: 'preserve'}).text = stored.text
        if stored.text.startswith('='):
            book.note('Text that begins with = was stored as text. A formula is written as Formula("=...").')
    else:
        child = add(cell, 'v')
        child.text = stored.text
    cell.insert(0, child)
    if stored and stored.kind != 'n':
        cell.set('t', stored.kind)
