"""Moves what is pinned to cells (pictures, charts, shapes, controls and comments) when rows or columns shift."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from ..package import Element, RefusedError, remove
from .areas import Shift
from .formulas import Token, rewrite, sheets_of, shifted
from .grid import Grid, area_of
from .workbook import Holder, Workbook

# Excel writes legacy drawings that are not always well-formed XML, so they are edited as text.
SHAPE = re.compile(r'<(\w+):shape\b(?:[^>]*/>|.*?</\1:shape>)', re.DOTALL)
CONTROL_FORMULA = re.compile(r'(<\w+:Fmla(?:Link|Range|Group|Pict|Txbx)>)([^<]+)')


def _moved(shift: Shift, first: int, last: int, *, stretches: bool) -> tuple[int, int]:
    """Gives the new ends of an anchor, which count from 0. Nothing is squeezed flat by a deletion."""
    start, end = shift.line(first + 1) - 1, shift.line(last + 1) - 1
    return start, end if stretches and end > start else start + last - first


def _plan_drawing(root: Element, shift: Shift) -> Iterator[Callable[[], object]]:
    axis = 'row' if shift.of_rows else 'col'
    for anchor in root.iter('{*}twoCellAnchor', '{*}oneCellAnchor', '{*}anchor'):
        ends = [*anchor.findall(f'{{*}}from/{{*}}{axis}'), *anchor.findall(f'{{*}}to/{{*}}{axis}')]
        if ends and anchor.get('editAs') != 'absolute':
            first, last = int(ends[0].text or 0), int(ends[-1].text or 0)
            lines = _moved(shift, first, last, stretches=anchor.get('editAs') != 'oneCell')
            for end, line in zip(ends, lines, strict=False):
                yield partial(Holder(end, '').put, str(line))


def _moved_shape(shift: Shift, found: re.Match[str]) -> str:
    shape = found[0]
    cell = re.search(rf'<\w+:{"Row" if shift.of_rows else "Column"}>\s*(\d+)', shape)
    if cell:
        line = int(cell[1]) + 1
        if shift.deletes(line):
            return ''
        shape = f'{shape[: cell.start(1)]}{shift.line(line) - 1}{shape[cell.end(1) :]}'
    anchor = re.search(r'<\w+:Anchor>((?:\s*-?\d+\s*,){7}\s*-?\d+)', shape)
    if not anchor:
        return shape
    # The numbers are the left column, top row, right column and bottom row, each followed by an offset.
    old = [int(number) for number in anchor[1].split(',')]
    new, start = list(old), 2 if shift.of_rows else 0
    if cell:
        step = max(shift.line(line) - line, -old[start])
        new[start], new[start + 4] = old[start] + step, old[start + 4] + step
    else:
        new[start], new[start + 4] = _moved(shift, old[start], old[start + 4], stretches=False)
    return shape if new == old else shape[: anchor.start(1)] + ', '.join(map(str, new)) + shape[anchor.end(1) :]


def rewrite_controls(drawing: bytes, change: Callable[[str], str]) -> bytes:
    """Rewrites the formulas of the form controls in a legacy drawing."""
    text = drawing.decode(errors='surrogateescape')
    return CONTROL_FORMULA.sub(lambda found: found[1] + change(found[2]), text).encode(errors='surrogateescape')


def plan_anchors(book: Workbook, grid: Grid, shift: Shift) -> Iterator[Callable[[], object]]:
    package = book.package
    for part in [grid.part, *package.linked(grid.part, 'drawing')]:
        yield from _plan_drawing(package.xml(part), shift)
    for part in package.linked(grid.part, 'comments', 'threadedComment'):
        yield from _plan_drawing(package.xml(part), shift)
        for comment in package.xml(part).iter('{*}comment', '{*}threadedComment'):
            moved = shift.area(area_of(comment))
            if moved:
                yield partial(comment.set, 'ref', str(moved))
            else:
                yield partial(remove, comment)
                yield partial(book.note, f'The comment on {grid.name}!{comment.get("ref")} was deleted with it.')

    def move(home: str, token: Token) -> str:
        moved = shifted(token['area'], shift) if sheets_of(token, home) == [grid.name.lower()] else token['area']
        if moved is None:
            raise RefusedError(f'The cells to delete are used by a control on {home}.')
        return moved

    for other in book.grids():
        for part in package.linked(other.part, 'vmlDrawing'):
            data = rewrite_controls(
                package.read(part), partial(rewrite, group='area', change=partial(move, other.name))
            )
            if other is grid:
                text = SHAPE.sub(partial(_moved_shape, shift), data.decode(errors='surrogateescape'))
                data = text.encode(errors='surrogateescape')
            yield partial(package.write, part, data)
