"""The text of a PDF, and pictures of the pages that look different."""

import difflib
import hashlib
import io
import itertools
import re
import subprocess

from PIL import Image

from common import LOCKED, Document, Unreadable
from picture import pair

MOST_LOOKED_AT = 100
MOST_DRAWN = 12
GLANCE = 400
LONGEST_SIDE = 1200


def run(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode and b'Incorrect password' in done.stderr:
        raise Unreadable(LOCKED)
    done.check_returncode()
    return done.stdout


def read(path):
    document = Document()
    facts = run('pdfinfo', path).decode(errors='replace')
    # The title comes first, and can hold anything.
    count = int(re.findall(r'^Pages: +(\d+)$', facts, re.MULTILINE)[-1])
    if re.search(r'^JavaScript: +yes', facts, re.MULTILINE):
        document.notes.append('It holds a script, which is not shown here.')
    document.notes.append(f'{count:,} page{"" if count == 1 else "s"}.')
    document.path = path
    texts = run('pdftotext', '-layout', path, '-').decode(errors='replace').split('\f')[:count]
    document.texts = texts + [''] * (count - len(texts))
    lines = [(f'Page {number}', ' '.join(line.split())) for number, text in enumerate(texts, 1) for line in text.splitlines()]
    document.add_part('Text', lines)
    return document


def marks(document):
    """For each page, its text and a checksum of how it looks."""
    folder = document.path.with_suffix('')
    folder.mkdir()
    run('pdftoppm', '-scale-to', str(GLANCE), '-l', str(MOST_LOOKED_AT), document.path, folder / 'page')
    looks = [hashlib.sha1(page.read_bytes()).digest() for page in sorted(folder.iterdir())]
    return list(itertools.zip_longest(document.texts, looks))


def changed_pages(before, after):
    """Pairs of indexes. An inserted page does not mark those after it."""
    if not before or not after:
        return [(at, None) if before else (None, at) for at in range(len((before or after).texts))]
    old, new = marks(before), marks(after)
    # Pages are matched by their text, or by their look where they have none.
    keys = ([text.strip() or look for text, look in pages] for pages in (old, new))
    pairs = [
        each
        for _, *ends in difflib.SequenceMatcher(None, *keys, autojunk=False).get_opcodes()
        for each in itertools.zip_longest(range(*ends[:2]), range(*ends[2:]))
    ]
    return [(a, b) for a, b in pairs if a is None or b is None or differ(old[a], new[b])]


def differ(old, new):
    return old[0] != new[0] or (None not in (old[1], new[1]) and old[1] != new[1])


def draw(document, index):
    if index is None:
        return None
    number = str(index + 1)
    data = run('pdftoppm', '-scale-to', str(LONGEST_SIDE), '-f', number, '-l', number, document.path)
    return Image.open(io.BytesIO(data)).convert('RGB'), f'page {number}'


def pictures(before, after, notes):
    try:
        changed = changed_pages(before, after)
        drawn = [pair(f'Page {(a if b is None else b) + 1}', draw(before, a), draw(after, b)) for a, b in changed[:MOST_DRAWN]]
    except (subprocess.CalledProcessError, OSError):
        notes.append('The pages could not be drawn, so only the text is compared. The file may be damaged.')
        return []
    if len(changed) > MOST_DRAWN:
        notes.append(f'{len(changed):,} pages differ. The first {MOST_DRAWN} are drawn, and the text of all is compared.')
    if before and after and max(len(before.texts), len(after.texts)) > MOST_LOOKED_AT:
        notes.append(f'After page {MOST_LOOKED_AT}, only changes in the text are found.')
    return drawn
