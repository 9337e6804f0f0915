"""recalculate.py BOOK.xlsx stores in the workbook the value of each formula, as LibreOffice computes it.

LibreOffice works on a scratch copy. Saving the workbook itself with it would rewrite styles and drop what it does not know.
"""

import os
import posixpath
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator

from lxml import etree
from openpyxl.utils import rows_from_range

sys.path.insert(0, os.path.join(os.path.dirname(os.path.realpath(__file__)), '../..'))

from ooxml.xlsx import RefusedError
from ooxml.xlsx.qualifying import write_qualified_copy

MOST_LISTED = 50


def sheets_of(book: zipfile.ZipFile) -> list[tuple[str, str]]:
    """Each sheet's name, with its part in the archive."""
    targets = {link.get('Id'): link.get('Target') for link in etree.fromstring(book.read('xl/_rels/workbook.xml.rels'))}
    sheets = []
    for sheet in etree.fromstring(book.read('xl/workbook.xml')).iterfind('{*}sheets/{*}sheet'):
        link = next(value for key, value in sheet.attrib.items() if key.endswith('}id'))
        sheets.append((sheet.get('name'), posixpath.normpath(posixpath.join('/xl', targets[link]))[1:]))
    return sheets


def formulas_in(sheet: etree._Element) -> Iterator[etree._Element]:
    return (cell for cell in sheet.iterfind('{*}sheetData/{*}row/{*}c') if cell.find('{*}f') is not None)


def spill_of(cell: etree._Element) -> list[str]:
    """The further cells that an array formula fills."""
    formula = cell.find('{*}f')
    rows = rows_from_range(formula.get('ref')) if formula.get('t') == 'array' and formula.get('ref') else []
    return [place for row in rows for place in row if place != cell.get('r')]


def store(cell: etree._Element, kind: str, value: str) -> None:
    cell.set('t', kind)
    stored = etree.Element(etree.QName(cell.nsmap.get(cell.prefix), 'v'))
    stored.text = value
    cell.find('{*}f').addnext(stored)


def rewrite(book: zipfile.ZipFile, sheets: dict[str, etree._Element], path: str) -> None:
    with zipfile.ZipFile(path, 'w', zipfile.ZIP_DEFLATED) as out:
        for entry in book.infolist():
            sheet = sheets.get(entry.filename)
            changed = sheet is not None and etree.tostring(sheet, xml_declaration=True, encoding='UTF-8', standalone=True)
            out.writestr(entry.filename, changed or book.read(entry))


def computed(book: zipfile.ZipFile, sheets: dict[str, etree._Element], scratch: str) -> zipfile.ZipFile:
    # LibreOffice trusts a stored value, and computes only a formula that has none.
    for sheet in sheets.values():
        for cell in formulas_in(sheet):
            cell.attrib.pop('t', None)
            etree.strip_elements(cell, '{*}v', '{*}is')
    rewrite(book, sheets, f'{scratch}/book.xlsx')
    if any(name.startswith('xl/tables/') for name in book.namelist()):
        os.rename(f'{scratch}/book.xlsx', f'{scratch}/plain.xlsx')
        write_qualified_copy(f'{scratch}/plain.xlsx', f'{scratch}/book.xlsx')
    profile = f'-env:UserInstallation=file://{tempfile.gettempdir()}/recalculate-profile'
    argv = ['soffice', profile, '--headless', '--convert-to', 'xlsx', '--outdir', f'{scratch}/out', f'{scratch}/book.xlsx']
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    if not os.path.exists(f'{scratch}/out/book.xlsx'):
        sys.exit(f'LibreOffice could not open it. Nothing was changed.\n{done.stderr}')
    return zipfile.ZipFile(f'{scratch}/out/book.xlsx')


def main(path: str) -> None:
    with zipfile.ZipFile(path) as book, tempfile.TemporaryDirectory() as scratch:
        parts = sheets_of(book)
        sheets = {part: etree.fromstring(book.read(part)) for _, part in parts}
        sheets = {part: sheet for part, sheet in sheets.items() if next(formulas_in(sheet), None) is not None}
        if not sheets:
            return print('It has no formulas.')
        earlier = {cell: (cell.get('t', 'n'), cell.findtext('{*}v')) for sheet in sheets.values() for cell in formulas_in(sheet)}
        result = computed(book, sheets, scratch)
        result_parts = dict(sheets_of(result))
        count, errors = 0, []
        for name, part in parts:
            if part not in sheets:
                continue
            values = {cell.get('r'): cell for cell in formulas_in(etree.fromstring(result.read(result_parts[name])))}
            for cell in formulas_in(sheets[part]):
                found = values.get(cell.get('r'))
                value = None if found is None else found.findtext('{*}v')
                count += 1
                kind, where = value is not None and found.get('t', 'n'), f'{name}!{cell.get("r")}'
                if value in (None, '#NAME?') and earlier[cell][1]:
                    kind, value = earlier[cell]
                    errors.append(f'{where}: LibreOffice cannot compute it, so it keeps its earlier value, which may be stale')
                elif value is None or kind == 'e':
                    errors.append(f'{where}: {value or "no value"} from ={cell.findtext("{*}f")}')
                elif spill_of(cell):
                    errors.append(f'{where}: only the first cell of this array formula got a new value. Excel fills the rest')
                if value is not None:
                    store(cell, kind, value)
        temporary = os.path.join(os.path.dirname(path), f'.guesthouse-{os.getpid()}.tmp')
        rewrite(book, sheets, temporary)
    shutil.copymode(path, temporary)
    os.replace(temporary, path)
    print(f'{count} formulas, {len(errors)} with errors or doubts.', *errors[:MOST_LISTED], sep='\n')
    sys.exit(bool(errors))


if len(sys.argv) != 2:
    sys.exit(__doc__)
try:
    main(os.path.realpath(sys.argv[1]))
except (OSError, KeyError, RefusedError, zipfile.BadZipFile, etree.XMLSyntaxError) as error:
    sys.exit(f'{sys.argv[1]} cannot be read as an xlsx workbook ({error}). Nothing was changed.')
