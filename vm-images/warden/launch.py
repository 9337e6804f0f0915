"""Opens the warden's socket outside the fence, so that nothing inside can find or replace it, and starts a program.

    launch.py SOCKET FILTER PROGRAM ARGS...

The program gets the socket as descriptor 3, and the bytes that FILTER spells in hexadecimal as descriptor 4.
"""

import fcntl
import os
import socket
import sys

path, code, *argv = sys.argv[1:]
door = socket.socket(socket.AF_UNIX)
door.bind(path)
door.listen(1024)
reader, writer = os.pipe()
os.write(writer, bytes.fromhex(code))
os.close(writer)
for place, descriptor in enumerate([fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, 10) for each in (door.fileno(), reader)], 3):
    os.dup2(descriptor, place)
# Whatever the engine's own starter left open would lead out of the fence.
os.closerange(5, max(map(int, os.listdir('/dev/fd'))) + 1)
os.execv(argv[0], argv)
