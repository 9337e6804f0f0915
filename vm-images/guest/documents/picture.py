"""Pictures, drawn anew from their pixels, so that no byte of the file itself reaches the window."""

import base64
import io
import warnings

from PIL import Image, ImageChops, ImageOps

from common import Document, Unreadable

LONGEST_SIDE = 1400
MOST_PIXELS = 120_000_000
MOST_PNG = 400_000
BAND = 12
FORMATS = ['PNG', 'JPEG', 'GIF', 'WEBP', 'BMP', 'TIFF', 'ICO']

Image.MAX_IMAGE_PIXELS = None
warnings.simplefilter('ignore')


def encode(image, caption):
    if image.mode == 'RGBA' and image.getextrema()[3][0] == 255:
        image = image.convert('RGB')
    image.info.clear()
    data = io.BytesIO()
    # A picture with few colours is a drawing or text, which JPEG would blur.
    if image.mode == 'RGBA' or image.getcolors(4096):
        image.save(data, 'PNG', compress_level=3)
    if image.mode == 'RGB' and not 0 < data.tell() <= MOST_PNG:
        data = io.BytesIO()
        image.save(data, 'JPEG', quality=85)
    return {'caption': caption, 'data': base64.b64encode(data.getvalue()).decode()}


def areas(old, new):
    """Where two pictures of one size differ: left, top, right and bottom, as fractions."""
    if not old or not new or old.size != new.size:
        return []
    first, *others = ImageChops.difference(old, new).split()
    for band in others:
        first = ImageChops.lighter(first, band)
    # Compression alone makes faint differences everywhere.
    mask = first.point(lambda level: 255 if level > 24 else 0)
    width, height = mask.size
    boxes = []
    for top in range(0, height, BAND):
        if not (box := mask.crop((0, top, width, top + BAND)).getbbox()):
            continue
        box = [box[0], top + box[1], box[2], top + box[3]]
        if boxes and box[1] - boxes[-1][3] < BAND:
            last = boxes.pop()
            box = [min(last[0], box[0]), last[1], max(last[2], box[2]), box[3]]
        boxes.append(box)
    return [[left / width, top / height, right / width, bottom / height] for left, top, right, bottom in boxes]


def pair(title, old, new):
    """Each side is None, or a picture and its caption."""
    return {
        'title': title,
        'before': old and encode(*old),
        'after': new and encode(*new),
        'areas': areas(old and old[0], new and new[0]),
    }


def read(path):
    document = Document()
    image = Image.open(path, formats=FORMATS)
    width, height = image.size
    if width * height > MOST_PIXELS:
        raise Unreadable(f'has over {MOST_PIXELS // 1_000_000} million pixels, too many to show')
    if getattr(image, 'is_animated', False):
        document.notes.append('It has several frames or pages. Only the first is shown.')
    caption = f'{width:,} × {height:,} pixels, {image.format}'
    image.draft('RGB', (LONGEST_SIDE, LONGEST_SIDE))
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith('I'):
        image = image.convert('I').point(lambda level: level * (1 / 256))
    image = image.convert('RGBA')
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    document.picture = (image, caption)
    return document


def pictures(before, after, notes):
    old, new = (document and document.picture for document in (before, after))
    shown = pair('', old, new)
    if old and new and old[0].size == new[0].size and not shown['areas']:
        notes.append('At this size the two look the same, or nearly so. The files still differ.')
    return [shown]
