"""Runs in the guest, and dials its vsock port over the kernel's loopback for the stand-in at the other end of a serial port.

A frame is a letter, a length and data. The host sends C to connect, D with data and E at its end. The answers are D,
and X when there is no connection any more.
"""

import glob
import os
import socket
import struct
import sys
import threading
import time

LOOPBACK = 1


def open_port():
    while True:
        for name in glob.glob('/sys/class/virtio-ports/*/name'):
            with open(name) as file:
                if file.read() == 'stand-in\n':
                    return os.open('/dev/' + name.split('/')[-2], os.O_RDWR)
        time.sleep(0.05)


def send(kind, data=b''):
    writer.write(struct.pack('>cI', kind, len(data)) + data)
    writer.flush()


def pass_back(connection):
    try:
        while data := connection.recv(65536):
            send(b'D', data)
    except OSError:
        pass
    send(b'X')


with open('/proc/self/oom_score_adj', 'w') as score:
    score.write('-1000')
os.nice(-10)
port = open_port()
reader, writer = os.fdopen(port, 'rb'), os.fdopen(os.dup(port), 'wb')
send(b'X')
while header := reader.read(5):
    kind, length = struct.unpack('>cI', header)
    data = reader.read(length)
    try:
        if kind == b'C':
            connection = socket.socket(socket.AF_VSOCK, socket.SOCK_STREAM)
            connection.connect((LOOPBACK, int(sys.argv[1])))
            threading.Thread(target=pass_back, args=[connection]).start()
        elif kind == b'D':
            connection.sendall(data)
        else:
            connection.shutdown(socket.SHUT_WR)
    except OSError:
        if kind == b'C':
            send(b'X')
