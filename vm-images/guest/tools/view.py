"""view.py PATH PAGE prints a line that describes a picture or a PDF's page, and then a PNG or JPEG of it."""

import io
import os
import re
import signal
import subprocess
import sys

try:
    from PIL import Image, ImageOps
except ImportError:
    sys.exit('that takes the Python package Pillow, which this computer lacks')

LONGEST_SIDE = 1568
LARGEST_PNG = 1_000_000
SECONDS = 180


def poppler(*argv: str) -> bytes:
    done = subprocess.run(argv, capture_output=True, check=False, env={'PATH': '/usr/bin'}, timeout=SECONDS)
    if done.returncode:
        sys.exit(done.stderr.decode(errors='replace')[-300:].strip() or 'the PDF is damaged')
    return done.stdout


def check_page(page: int, pages: int) -> None:
    if page > pages:
        sys.exit(f'it has only {pages} page{"s" * (pages != 1)}')


def pdf_page(path: str, page: int) -> tuple[str, Image.Image]:
    pages = int(re.findall(rb'^Pages: +(\d+)$', poppler('pdfinfo', path), re.MULTILINE)[-1])
    check_page(page, pages)
    pixels = poppler('pdftoppm', '-f', str(page), '-l', str(page), '-scale-to', str(LONGEST_SIDE), path)
    return f'Page {page} of {pages}.', Image.open(io.BytesIO(pixels))


def picture(path: str, page: int) -> tuple[str, Image.Image]:
    image = Image.open(path, formats=['PNG', 'JPEG', 'GIF', 'WEBP', 'TIFF', 'BMP', 'ICO'])
    pages = getattr(image, 'n_frames', 1)
    check_page(page, pages)
    image.seek(page - 1)
    caption = f'{image.format}, {image.width} by {image.height} pixels'
    image.draft('RGB', (LONGEST_SIDE, LONGEST_SIDE))
    return caption + (f', frame {page} of {pages}.' if pages > 1 else '.'), ImageOps.exif_transpose(image)


def flattened(image: Image.Image) -> Image.Image:
    if image.mode.startswith('I'):
        image = image.convert('I').point(lambda value: value / 256)
    image = image.convert('RGBA' if getattr(image, 'has_transparency_data', True) else 'RGB')
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    if image.mode == 'RGB':
        return image
    # Grey, so that neither black nor white marks on a clear ground vanish.
    return Image.alpha_composite(Image.new('RGBA', image.size, '#c0c0c0'), image).convert('RGB')


def encoded(image: Image.Image) -> bytes:
    image.info.clear()
    image.save(png := io.BytesIO(), 'PNG', compress_level=3)
    if png.tell() <= LARGEST_PNG:
        return png.getvalue()
    image.save(jpeg := io.BytesIO(), 'JPEG', quality=85)
    return jpeg.getvalue()


def main(path: str, page: int) -> None:
    signal.signal(signal.SIGALRM, lambda *_: sys.exit('it takes too long to draw'))
    signal.alarm(SECONDS)
    if not os.path.isfile(path):
        sys.exit('it is not a file' if os.path.exists(path) else 'there is no such file')
    with open(path, 'rb') as file:
        is_pdf = b'%PDF-' in file.read(1024)
    caption, image = (pdf_page if is_pdf else picture)(path, page)
    sys.stdout.buffer.write(caption.encode() + b'\n' + encoded(flattened(image)))


try:
    main(sys.argv[1], int(sys.argv[2]))
except Image.UnidentifiedImageError:
    sys.exit('it is neither a picture nor a PDF. Convert a document to PDF first')
except (OSError, ValueError, Image.DecompressionBombError) as error:
    sys.exit(str(error))
