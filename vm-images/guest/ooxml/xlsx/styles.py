"""Reads number formats, and derives new cell styles. A style that exists is never changed, since cells share it."""

import re
from copy import deepcopy
from typing import Literal, TypedDict

from lxml import etree

from ..package import Element, Package, RefusedError, add, ensure, remove

FONT_ORDER = ['b', 'i', 'strike', 'condense', 'extend', 'outline', 'shadow', 'u', 'vertAlign', 'sz', 'color']
FONT_ORDER += ['name', 'family', 'charset', 'scheme']
FIRST_CUSTOM_FORMAT = 164
# Built-in dates and times look different in each locale. These stand for them.
BUILT_IN = {
    0: 'General',
    1: '0',
    2: '0.00',
    3: '#,##0',
    4: '#,##0.00',
    9: '0%',
    10: '0.00%',
    49: '@',
    **dict.fromkeys([14, 15, 16, 17, *range(27, 32), 36, *range(50, 59)], 'm/d/yy'),
    **dict.fromkeys([18, 19, 20, 21, *range(32, 36), 45, 47], 'h:mm:ss'),
    22: 'm/d/yy h:mm',
    46: '[h]:mm:ss',
}


class Look(TypedDict, total=False):
    """What to change about a cell's look. Colours are written as RRGGBB."""

    number_format: str
    bold: bool
    italic: bool
    size: float
    color: str
    fill: str
    align: Literal['left', 'center', 'right']
    wrap: bool


def _color(text: str) -> str:
    if not re.fullmatch('#?[0-9A-Fa-f]{6}', text):
        raise RefusedError(f'{text!r} is not a colour, such as FFCC00.')
    return f'FF{text[-6:].upper()}'


def _index_of(items: Element, item: Element) -> int:
    """Gives the number of an equal item in a list of styles, to which it is added if there is none."""
    items.append(item)
    listed = [etree.tostring(other, with_tail=False) for other in items.iterfind('{*}*')]
    index = listed.index(listed[-1])
    if index < len(listed) - 1:
        remove(item)
    else:
        items.set('count', str(len(listed)))
    return index


class Styles:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._derived: dict[tuple[int, str], int] = {}
        self._formats: dict[int, str] = {}

    def _root(self) -> Element:
        package = self._package
        if not package.linked(package.main, 'styles'):
            raise RefusedError('This workbook has no styles, so it cannot hold a format or a date.')
        return package.xml(package.linked(package.main, 'styles')[0])

    def _custom_formats(self) -> dict[int, str]:
        formats = self._root().iterfind('{*}numFmts/{*}numFmt')
        return {int(item.get('numFmtId', '0')): item.get('formatCode', '') for item in formats}

    def _copy(self, group: str, index: int | str) -> Element:
        items = self._root().findall(f'{{*}}{group}/{{*}}*')
        if int(index) >= len(items):
            raise RefusedError('The cell has a style that the workbook does not define.')
        return deepcopy(items[int(index)])

    def number_format(self, style: int) -> str:
        if style not in self._formats:
            try:
                number = int(self._copy('cellXfs', style).get('numFmtId', '0'))
                self._formats[style] = (BUILT_IN | self._custom_formats()).get(number, '')
            except RefusedError:
                return 'General'
        return self._formats[style]

    def derive(self, style: int, look: Look) -> int:
        """Gives a style that is like another, but for what the look names."""
        key = (style, repr(look))
        if key not in self._derived:
            self._derived[key] = _index_of(ensure(self._root(), 'cellXfs'), self._restyled(style, look))
        return self._derived[key]

    def _restyled(self, style: int, look: Look) -> Element:
        if look.keys() - Look.__optional_keys__ or look.get('align', 'left') not in ('left', 'center', 'right'):
            raise RefusedError(f'A look has {sorted(Look.__optional_keys__)}, and aligns left, center or right.')
        made = self._copy('cellXfs', style)
        if 'number_format' in look:
            made.attrib.update({'numFmtId': str(self._format_id(look['number_format'])), 'applyNumberFormat': '1'})
        if look.keys() & {'bold', 'italic', 'size', 'color'}:
            made.attrib.update({'fontId': str(self._font_id(made.get('fontId', '0'), look)), 'applyFont': '1'})
        if 'fill' in look:
            color, fills = _color(look['fill']), ensure(self._root(), 'fills')
            fill = add(fills, 'fill')
            add(add(fill, 'patternFill', patternType='solid'), 'fgColor', rgb=color)
            made.attrib.update({'fillId': str(_index_of(fills, fill)), 'applyFill': '1'})
        if look.keys() & {'align', 'wrap'}:
            made.set('applyAlignment', '1')
            alignment = ensure(made, 'alignment', before=['protection', 'extLst'])
            if 'align' in look:
                alignment.set('horizontal', look['align'])
            if 'wrap' in look:
                alignment.set('wrapText', str(int(look['wrap'])))
        return made

    def _format_id(self, code: str) -> int:
        custom = self._custom_formats()
        for number, known in (BUILT_IN | custom).items():
            if known == code and (number in custom or not re.search('[dh]', code)):
                return number
        number = max([FIRST_CUSTOM_FORMAT - 1, *custom]) + 1
        formats = ensure(self._root(), 'numFmts', before=['fonts'])
        _index_of(formats, add(formats, 'numFmt', numFmtId=str(number), formatCode=code))
        return number

    def _font_id(self, base: str, look: Look) -> int:
        font = self._copy('fonts', base)
        changes: dict[str, dict[str, str] | None] = {}
        if 'bold' in look:
            changes['b'] = {} if look['bold'] else None
        if 'italic' in look:
            changes['i'] = {} if look['italic'] else None
        if 'size' in look:
            changes['sz'] = {'val': f'{look["size"]:g}'}
        if 'color' in look:
            changes['color'] = {'rgb': _color(look['color'])}
        for name, attributes in changes.items():
            etree.strip_elements(font, f'{{*}}{name}')
            if attributes is not None:
                ensure(font, name, before=FONT_ORDER[FONT_ORDER.index(name) + 1 :]).attrib.update(attributes)
        return _index_of(ensure(self._root(), 'fonts'), font)
