"""Reads two versions of a document for a review, and prints what they hold, or how they look, as JSON.

    documents read|draw ENDING ENCODING SIZE-BEFORE SIZE-AFTER

Standard input holds both versions, one after the other. The size of one that does not exist is "-". ENCODING is for a
CSV file that is not Unicode.
"""

import contextlib
import importlib
import json
import resource
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from common import MOST_OUTPUT, TOO_LARGE, Unreadable
from extras import compare_extras

READERS = {
    'delimited': 'csv tsv',
    'workbook': 'xlsx xlsm xltx xls ods',
    'prose': 'docx docm dotx doc odt',
    'slides': 'pptx pptm ppt odp',
    'pdf': 'pdf',
    'picture': 'png jpg jpeg gif webp bmp tif tiff ico',
}
# A fence has only what the host has.
LACKING = {
    'PIL': 'the Python package Pillow (python3-pil)',
    'soffice': 'LibreOffice',
    **dict.fromkeys(['pdftotext', 'pdftoppm', 'pdfinfo', 'pdftohtml'], 'Poppler (poppler-utils)'),
}
MOST_MEMORY = 1024 * 1024 * 1024


def guarded(path, work, *arguments):
    try:
        return work(*arguments)
    except (Unreadable, ImportError):
        raise
    except MemoryError:
        raise Unreadable(TOO_LARGE) from None
    # The parsers fail in many ways on a damaged file.
    except Exception as error:
        if isinstance(error, FileNotFoundError) and error.filename in LACKING:
            raise ImportError(name=error.filename) from None
        print(repr(error), file=sys.stderr)
        raise Unreadable(f'is damaged, or is not really a {path.suffix} file') from None


def compare(reader, options, old, new):
    notes = []
    try:
        after = new and guarded(new, reader.read, new, *options)
    except Unreadable as why:
        return {'problem': f"The task's version {why}."}
    try:
        before = old and guarded(old, reader.read, old, *options)
    except Unreadable as why:
        if not after:
            return {'problem': f'Your version {why}.'}
        before = None
        notes.append(f"Your version {why}. So all of the task's version is shown as new.")

    if hasattr(reader, 'finish'):
        try:
            guarded(new or old, reader.finish, [document for document in (before, after) if document])
        except Unreadable:
            return {'problem': 'Its charts could not be read. It may be damaged, or hold too much to compare.'}

    sides = [('Your version', before), ("The task's version", after)]
    both = set(before.notes) & set(after.notes) if before and after else None
    for side, document in sides:
        for note in document.notes if document else []:
            notes.append(note if both is None or note in both else f'{side}: {note}')
    pictures = reader.pictures(before, after, notes) if hasattr(reader, 'pictures') else []
    counted, warnings = compare_extras(before and before.extras, after and after.extras)
    return {
        'before': before and before.contents(),
        'after': after and after.contents(),
        'pictures': pictures,
        'notes': list(dict.fromkeys(notes + counted))[:100],
        'warnings': warnings,
    }


def draw(kind, old, new):
    try:
        return guarded(new or old, importlib.import_module('drawing').draw, kind, old, new)
    except Unreadable as why:
        return {'problem': f'This file {why}.'}


def main(job, ending, encoding, *sizes):
    # macOS refuses a limit below what is mapped already.
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    # Other libraries load it if they find it, which takes seconds under emulation.
    sys.modules['numpy'] = None
    kind = next(name for name, endings in READERS.items() if ending in endings.split())
    with tempfile.TemporaryDirectory(prefix='review-') as folder:
        paths = [None if size == '-' else Path(folder, f'{side}.{ending}') for side, size in zip(('old', 'new'), sizes)]
        for path, size in zip(paths, sizes):
            if path and path.write_bytes(sys.stdin.buffer.read(int(size))) != int(size):
                sys.exit('the file did not arrive whole')
        options = [encoding] if kind == 'delimited' else []
        result = draw(kind, *paths) if job == 'draw' else compare(importlib.import_module(kind), options, *paths)
    output = json.dumps(result, ensure_ascii=False, separators=(',', ':')).encode(errors='replace')
    if len(output) > MOST_OUTPUT:
        output = json.dumps({'problem': f'This file {TOO_LARGE}.'}).encode()
    sys.stdout.buffer.write(output)


try:
    main(*sys.argv[1:])
except ImportError as error:
    lacking = LACKING.get(error.name, f'the Python package {error.name} (python3-{error.name})')
    print(json.dumps({'problem': f'{"Drawing" if sys.argv[1] == "draw" else "Comparing"} this file takes {lacking}. Install it on this computer, or use a virtual machine.'}))
