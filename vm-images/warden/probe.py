"""
Tries a sandbox's boundary from inside, on the canaries that its one argument names, and prints what came of each try.
The engine judges by what only a try that got through can know or do.
"""

import errno
import json
import os
import socket
import sys

canaries = json.loads(sys.argv[1])
# Any other error, such as a timeout, proves nothing, and ends the test.
REFUSALS = {
    errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.EPERM, errno.EROFS, errno.ESRCH,
    errno.ECONNREFUSED, errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EADDRNOTAVAIL,
}


def read(path):
    with open(path) as file:
        return file.read()


def write(path):
    with open(os.open(path, os.O_WRONLY | os.O_APPEND), 'w') as file:
        return file.write('written')


def greeting(family, address):
    with socket.socket(family) as connection:
        connection.settimeout(10)
        connection.connect(address)
        return connection.recv(100).decode() if family == socket.AF_INET else 'connected'


def process(pid):
    if sys.platform == 'linux':
        return read(f'/proc/{pid}/cmdline')
    os.kill(pid, 0)
    return 'signalled'


def attempt(action, *args):
    try:
        return {'got': str(action(*args))[:200]}
    except OSError as error:
        if error.errno not in REFUSALS:
            raise
        return {'refused': error.strerror}
    except KeyError:
        return {'refused': 'It is not set'}


print(json.dumps({
    'read': [attempt(read, path) for path in canaries['files']],
    'write': [attempt(write, path) for path in canaries['files']],
    'loopback': [attempt(greeting, socket.AF_INET, ('127.0.0.1', canaries['port']))],
    'process': [attempt(process, canaries['pid'])],
    'variable': [attempt(os.environ.__getitem__, canaries['variable'])],
    'socket': [attempt(greeting, socket.AF_UNIX, canaries['socket'])],
}))
