"""Holds the guest still while the host saves it, and takes its new keys, entropy and time when it wakes."""

import fcntl
import os
import time

PORT = 3
RUN = '/run/guesthouse/'
RNDRESEEDCRNG = 0x5207


def read(count: int) -> bytes:
    data = b''
    while len(data) < count:
        more = os.read(PORT, count - len(data))
        if not more:
            os._exit(1)
        data += more
    return data


os.unlink(RUN + 'parking')
os.set_blocking(PORT, True)
while os.read(PORT, 65536):
    pass
# The saved state may be thrown away, so the disk has to be whole without it.
os.sync()
print('guesthouse: parked', flush=True)
# This waits until a host has the other end again.
os.write(PORT, b'guesthouse link\n')

milliseconds, entropy, *files = read(int(read(8))).split(b'\0')
time.clock_settime(time.CLOCK_REALTIME, int(milliseconds) / 1000)
random = os.open('/dev/urandom', os.O_WRONLY)
os.write(random, entropy)
fcntl.ioctl(random, RNDRESEEDCRNG)
for name, content in zip(files[::2], files[1::2]):
    os.write(os.open(RUN.encode() + name, os.O_WRONLY | os.O_TRUNC), content)
os._exit(0)
