"""What the tests of both skills share."""

import struct
import subprocess
import sys
import tempfile
import unittest
import zipfile
import zlib
from functools import cache
from io import BytesIO
from pathlib import Path

SKILLS = Path(__file__).resolve().parents[2] / 'vm-images/guest/skills'


def png(shade):
    """Makes a picture of one grey pixel."""

    def chunk(kind, data):
        return struct.pack('>I', len(data)) + kind + data + struct.pack('>I', zlib.crc32(kind + data))

    header = chunk(b'IHDR', struct.pack('>IIBBBBB', 1, 1, 8, 0, 0, 0, 0))
    pixels = chunk(b'IDAT', zlib.compress(bytes([0, shade])))
    return BytesIO(b'\x89PNG\r\n\x1a\n' + header + pixels + chunk(b'IEND', b''))


def parts_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@cache
def _bytes_from(make, name):
    with tempfile.TemporaryDirectory() as folder:
        make(Path(folder, name))
        return Path(folder, name).read_bytes()


class FileTest(unittest.TestCase):
    """A test with one document in a folder of its own."""

    def use(self, name, make):
        self.path = Path(self.enterContext(tempfile.TemporaryDirectory())) / name
        self.original = _bytes_from(make, name)
        self.path.write_bytes(self.original)

    def changed_parts(self):
        before, after = parts_of(BytesIO(self.original)), parts_of(self.path)
        return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))

    def xml(self, part):
        return parts_of(self.path)[part].decode()

    def run_script(self, script, command, *args):
        argv = [sys.executable, SKILLS / script, command, self.path, *args]
        return subprocess.run(argv, capture_output=True, text=True, check=False)

    def assert_refused(self, done, message):
        self.assertEqual(done.returncode, 1)
        self.assertIn(message, done.stderr)
        self.assertNotIn('Traceback', done.stderr)
        self.assertEqual(self.path.read_bytes(), self.original)
