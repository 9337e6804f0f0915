"""The program of the runtime's exec. It writes the engine's scripts to /run, and then runs link.py.

Its input starts with eight digits that give the size of the scripts. Each script is a line with its size, its mode and
its path, followed by its content. The scripts come with each start, so they always match the engine.
"""

import os
import sys


def read_exactly(size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit(1)
    return bytes(data)


# This ping tells the engine at once that the runtime has finished with the exec.
os.write(1, b'P' + bytes(8))
os.umask(0o022)
scripts = read_exactly(int(read_exactly(8)))
at = 0
while at < len(scripts):
    start = scripts.index(b'\n', at) + 1
    size, mode, path = scripts[at : start - 1].split(b' ', 2)
    at = start + int(size)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, int(mode)), 'wb') as file:
        file.write(scripts[start:at])

sys.path.insert(0, '/run/container')
__import__('link').main(sys.argv[1:])
