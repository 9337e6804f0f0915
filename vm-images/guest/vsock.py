"""Waits for the host on a vsock port, and runs a program with that one connection as its input and output.

    vsock.py PROGRAM ARGS...

The kernel's command line has guesthouse.vsock=PORT. A test that has no real host adds the address that stands in for
it, as guesthouse.vsock=PORT,ADDRESS.
"""

import os
import socket
import sys


def accept_host(port, host):
    """The port closes with the first connection from the host, so nothing in the guest can take its place later."""
    with socket.socket(socket.AF_VSOCK, socket.SOCK_STREAM) as listener:
        listener.bind((socket.VMADDR_CID_ANY, port))
        listener.listen()
        while True:
            connection, (peer, _) = listener.accept()
            if peer == host:
                return connection
            connection.close()


def parse(command_line):
    setting = next(word for word in command_line.split() if word.startswith('guesthouse.vsock='))
    port, _, host = setting.partition('=')[2].partition(',')
    return int(port), int(host or socket.VMADDR_CID_HOST)


if __name__ == '__main__':
    with open('/proc/cmdline') as file:
        link = accept_host(*parse(file.read()))
    os.dup2(link.fileno(), 0)
    os.dup2(link.fileno(), 1)
    os.execvp(sys.argv[1], sys.argv[1:])
