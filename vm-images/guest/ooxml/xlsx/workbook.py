"""What the sheets of one workbook share: its strings, styles and names, and the record of what was edited."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..package import Element, Package, RefusedError, add, is_on, name_of
from .areas import Area
from .grid import Grid, place_of
from .styles import Styles

# These elements of a sheet or a table hold a formula, as do these attributes of links, shapes and form controls.
FORMULA_ELEMENTS = ('f', 'formula', 'formula1', 'formula2', 'calculatedColumnFormula', 'totalsRowFormula')
FORMULA_ATTRIBUTES = ['location', 'textlink', 'fmlaLink', 'fmlaRange', 'fmlaGroup', 'fmlaTxbx']
FORMULA_ATTRIBUTES += ['linkedCell', 'listFillRange']


class Holder(NamedTuple):
    """A place that holds a formula. `home` and `table` are those that a reference means if it names none."""

    element: Element
    home: str
    attribute: str = ''
    table: str = ''

    @property
    def text(self) -> str:
        return (self.element.get(self.attribute) if self.attribute else self.element.text) or ''

    @property
    def cell(self) -> Element | None:
        parent = self.element.getparent()
        return parent if parent is not None and name_of(parent) == 'c' else None

    def put(self, text: str) -> None:
        if self.attribute:
            self.element.set(self.attribute, text)
        elif text != self.text:
            self.element.text = text

    def __str__(self) -> str:
        if self.cell is not None:
            return f'{self.home}!{self.cell.get("r")} (={self.text})'
        if name_of(self.element) == 'definedName':
            return f'the name {self.element.get("name")} (={self.text})'
        owner = {'chartSpace': 'chart', 'table': 'table'}.get(name_of(self.element.getroottree().getroot()))
        return f'a {owner or "rule, link or control"} on {self.home} (={self.text})'


def _holders_in(root: Element, home: str) -> Iterator[Holder]:
    for element in root.iter(*(f'{{*}}{name}' for name in FORMULA_ELEMENTS)):
        if element.text:
            yield Holder(element, home)
    for element in root.iter('{*}hyperlink', '{*}sp', '{*}formControlPr', '{*}controlPr'):
        # A link that has a relationship leads out of the workbook, and its location is a place there.
        if not any(str(key).endswith('}id') for key in element.attrib) or name_of(element) != 'hyperlink':
            yield from (Holder(element, home, name) for name in FORMULA_ATTRIBUTES if element.get(name))
    yield from (Holder(limit, home, 'val') for limit in root.iter('{*}cfvo') if limit.get('val'))


class Workbook:
    def __init__(self, path: str | Path) -> None:
        self.package = Package(path)
        if self.package.main.endswith('.bin') or name_of(self.package.xml(self.package.main)) != 'workbook':
            raise RefusedError(f'{path} is not an xlsx or xlsm workbook.')
        self.root = self.package.xml(self.package.main)
        self.styles = Styles(self.package)
        self.from_1904 = any(is_on(settings, 'date1904') for settings in self.root.iterfind('{*}workbookPr'))
        self.notes: list[str] = []
        # These are the areas, by sheet, that were edited since stale results were last looked for.
        self.changed: dict[Grid, list[Area]] = {}
        self.edits = 0
        self.is_half_edited = False
        self._released: set[str] = set()
        self._grids: dict[str, Grid] = {}

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def entries(self) -> list[Element]:
        return self.root.findall('{*}sheets/{*}sheet')

    def names(self) -> list[str]:
        return [entry.get('name', '') for entry in self.entries()]

    def parts(self) -> dict[str, str]:
        """Gives each sheet's part by its name. A macro module of an old workbook is listed as a sheet and has none."""
        targets = {link.id: link.part for link in self.package.links(self.package.main)}
        return {
            entry.get('name', ''): targets[str(value)]
            for entry in self.entries()
            for key, value in entry.attrib.items()
            if str(key).endswith('}id') and value in targets
        }

    def grid(self, name: str) -> Grid:
        for known, part in self.parts().items():
            if known.lower() == name.lower():
                if part not in self._grids:
                    self._grids[part] = Grid(self.package, known, part)
                return self._grids[part]
        raise RefusedError(f'There is no sheet {name!r}. The sheets are {self.names()}.')

    def grids(self) -> list[Grid]:
        return [self.grid(name) for name in self.parts()]

    def between(self, ends: list[str]) -> list[str]:
        """Lists in lower case the sheets that a reference such as Jan:Dec!B2 takes in."""
        if len(ends) < 2:
            return ends
        names = [name.lower() for name in self.names()]
        found = [names.index(end) for end in ends if end in names]
        return names[min(found) : max(found) + 1] if found else []

    @cached_property
    def strings(self) -> list[Element]:
        parts = self.package.linked(self.package.main, 'sharedStrings')
        return self.package.xml(parts[0]).findall('{*}si') if parts else []

    def defined_names(self) -> Iterator[Holder]:
        names = self.names()
        for element in self.root.findall('{*}definedNames/{*}definedName'):
            index = int(element.get('localSheetId', len(names)))
            yield Holder(element, names[index] if index < len(names) else '')

    def holders(self) -> Iterator[Holder]:
        """Finds every formula: in cells, rules, sparklines, links, tables, charts, shapes, controls and names."""
        package = self.package
        for grid in self.grids():
            for holder in _holders_in(grid.root, grid.name):
                around = None if holder.cell is None else grid.table_at(*place_of(holder.cell))
                yield holder._replace(table=around.name) if around else holder
            for table in grid.tables:
                yield from (holder._replace(table=table.name) for holder in _holders_in(table.root, grid.name))
            parts = package.linked(grid.part, 'ctrlProp', 'drawing')
            for drawing in package.linked(grid.part, 'drawing'):
                parts += package.linked(drawing, 'chart', 'chartEx')
            for part in parts:
                yield from _holders_in(package.xml(part), grid.name)
        yield from self.defined_names()

    def pivot_sources(self) -> list[Element]:
        """Finds the elements that say which cells of this workbook its pivot tables read."""
        caches = self.package.linked(self.package.main, 'pivotCacheDefinition')
        sources = [
            found for part in caches for found in self.package.xml(part).iter('{*}worksheetSource', '{*}rangeSet')
        ]
        return [source for source in sources if not any(str(key).endswith('}id') for key in source.attrib)]

    def touch(self, grid: Grid, area: Area) -> None:
        """Records that the content of an area is about to be replaced or removed."""
        self.edits += 1
        self.changed.setdefault(grid, []).append(area)
        for _, _, cell in grid.within(area):
            if cell.get('t') == 's':
                self._released.add(cell.findtext('{*}v', ''))
            if cell.find('{*}f') is not None:
                self.drop_calculation_chain()
        if any(is_on(protection, 'sheet') for protection in grid.root.iterchildren('{*}sheetProtection')):
            self.note(f'{grid.name} is protected against edits in Excel, and stays so.')

    def drop_calculation_chain(self) -> None:
        """Excel calls a file damaged if the chain lists a cell without a formula, and rebuilds a missing chain."""
        for link in self.package.links(self.package.main):
            if link.kind == 'calcChain':
                self.package.delete(link)

    def blank_unused_strings(self) -> None:
        """Text that was removed from its last cell must not stay hidden in the file."""
        if not self._released:
            return
        cells = (cell for grid in self.grids() for cell in grid.root.iter('{*}c') if cell.get('t') == 's')
        for number in self._released - {cell.findtext('{*}v') for cell in cells} - {''}:
            string = self.strings[int(number)]
            string.clear()
            add(string, 't')
        self._released.clear()
