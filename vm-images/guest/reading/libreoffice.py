"""Converts a copy of a document with LibreOffice, which would leave a lock file beside the original."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path

from soffice_profile import write_profile

from . import programs
from .errors import DAMAGED, LOCKED, UnreadableError, lacking
from .formats import READ_AS, seems_encrypted
from .scratch import Scratch

APPLICATIONS = {'docx': 'writer', 'xlsx': 'calc', 'pptx': 'impress'}
# Left to guess, LibreOffice opens a damaged file as plain text.
IMPORT_FILTERS = {
    'docx': 'MS Word 2007 XML',
    'doc': 'MS Word 97',
    'odt': 'writer8',
    'rtf': 'Rich Text Format',
    'xlsx': 'Calc MS Excel 2007 XML',
    'xlsb': 'Calc MS Excel 2007 Binary',
    'xls': 'MS Excel 97',
    'ods': 'calc8',
    'pptx': 'Impress MS PowerPoint 2007 XML',
    'ppt': 'MS PowerPoint 97',
    'odp': 'impress8',
}
# With these, page N of the PDF is the slide or sheet that read_file gives the number N.
PDF_OPTIONS = {'pptx': 'ExportHiddenSlides', 'xlsx': 'SinglePageSheets'}
FONT_FOLDERS = ['/usr/share/fonts', '/usr/local/share/fonts']


def has_application(name: str) -> bool:
    """Linux systems have a package for each of Writer, Calc, Impress and Math. Elsewhere they come together."""
    program = programs.find('soffice')
    if not program:
        return False
    registry = Path(program).resolve().parents[1] / 'share/registry'
    return not registry.is_dir() or (registry / f'{name}.xcd').exists()


def _run(source: Path, kind: str, target: str, folder: Path, font_cache: Path) -> bytes:
    """The profile is new each time. The agent's own could hold macros, extensions and other settings."""
    copy = folder / f'document.{kind}'
    shutil.copyfile(source, copy)
    write_profile(folder / 'profile')
    argv = ['soffice', f'-env:UserInstallation={(folder / "profile").as_uri()}', '--headless', '--norestore']
    argv += [f'--infilter={IMPORT_FILTERS[kind]}', '--convert-to', target, '--outdir', str(folder), str(copy)]
    variables = {'HOME': str(folder), 'TMPDIR': str(folder), 'XDG_CACHE_HOME': str(font_cache)}
    if 'TZ' in os.environ:
        variables['TZ'] = os.environ['TZ']
    done = programs.run(argv, variables)
    result = copy.with_suffix(f'.{target.partition(":")[0]}')
    if done.returncode not in (0, 1):
        raise UnreadableError(f'LibreOffice failed with the status {done.returncode}, perhaps for lack of memory')
    if not result.exists():
        raise UnreadableError(LOCKED if seems_encrypted(copy, kind) else DAMAGED)
    return result.read_bytes()


def convert(source: Path, kind: str, target: str, scratch: Scratch) -> bytes:
    """`target` is an ending, which a colon and a filter may follow.

    The result is cached, since the model usually asks for one page after another.
    """
    application = APPLICATIONS[READ_AS[kind]]
    if not has_application(application):
        raise lacking(f'LibreOffice {application.capitalize()}', f'libreoffice-{application}')

    def make() -> bytes:
        with scratch.temporary_folder() as folder:
            return _run(source, kind, target, folder, scratch.root / 'fonts')

    # Installing a font, or Math for equations, changes how the same file looks.
    fonts = [os.path.getmtime(folder) for top in FONT_FOLDERS for folder, _, _ in os.walk(top)]
    return scratch.cached(source, f'{kind} {target} {max(fonts, default=0)} {has_application("math")}', make)


def to_pdf(source: Path, kind: str, scratch: Scratch) -> bytes:
    option = PDF_OPTIONS.get(READ_AS[kind])
    options = json.dumps({option: {'type': 'boolean', 'value': 'true'}} if option else {})
    return convert(source, kind, f'pdf:{APPLICATIONS[READ_AS[kind]]}_pdf_Export:{options}', scratch)
