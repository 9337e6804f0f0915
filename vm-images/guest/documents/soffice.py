"""Converts documents with LibreOffice, which is set to run nothing and to load nothing that a document asks for."""

from __future__ import annotations

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from common import Unreadable

from soffice_profile import write_profile

# Hidden slides are exported too, so that page numbers are slide numbers. A workbook's bookmarks name its sheets.
PDF_OPTIONS = {name: {'type': 'boolean', 'value': 'true'} for name in ('ExportHiddenSlides', 'ExportBookmarks')}
PDF_FILTERS = {'prose': 'writer_pdf_Export', 'slides': 'impress_pdf_Export', 'workbook': 'calc_pdf_Export'}


def convert(path: Path, target: str, recalculate: bool = False) -> Path:
    """Writes the converted file beside `path`. `target` is an ending, which a colon and a filter may follow."""
    ending = target.partition(':')[0]
    profile = path.parent / 'profile'
    write_profile(profile, ('Calc/Formula/Load', 'OOXMLRecalcMode', '0' if recalculate else '1'))
    # Both versions are opened under one name, since a footer can show it.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        copy = Path(shutil.copyfile(path, Path(folder, f'document{path.suffix}')))
        command = ['soffice', f'-env:UserInstallation={profile.as_uri()}', '--headless', '--norestore']
        command += ['--convert-to', target, '--outdir', folder, str(copy)]
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        result = copy.with_suffix(f'.{ending}')
        if not result.exists():
            raise Unreadable('could not be opened by LibreOffice. It may be damaged, or protected by a password')
        return result.rename(path.with_suffix(f'.{ending}'))


def convert_to_pdf(path: Path, kind: str, recalculate: bool = False) -> Path:
    return convert(path, f'pdf:{PDF_FILTERS[kind]}:{json.dumps(PDF_OPTIONS)}', recalculate)
