"""The file service: answers the engine's requests one at a time. Each answer ends with `done` or `error`."""

import contextlib
import fcntl
import os
import signal

import access
import copies
import inbound
import kept
import outbound
from wire import receive, send, start_heartbeat

OPERATIONS = {
    'identify': copies.identify,
    'create': copies.create,
    'seal': copies.seal,
    'remove': copies.remove,
    'scan': outbound.scan,
    'busy': outbound.busy,
    'fetch': outbound.fetch,
    'commit': outbound.commit,
    'put': inbound.put,
    'putAside': kept.put_aside,
    'putBack': kept.put_back,
    'resolve': access.resolve,
    'read': access.read,
    'write': access.write,
}

# An earlier service may still be busy with a request that the engine gave up on.
lock = os.open('/run/guesthouse/files.pid', os.O_RDWR | os.O_CREAT, 0o600)
try:
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
except BlockingIOError:
    with contextlib.suppress(ProcessLookupError, ValueError):
        os.kill(int(os.pread(lock, 16, 0)), signal.SIGKILL)
    fcntl.flock(lock, fcntl.LOCK_EX)
os.pwrite(lock, b'%16d' % os.getpid(), 0)

# Back from the link's priority: hashing a large file must not starve the link.
os.nice(10)
start_heartbeat()
while True:
    request = receive()
    try:
        send({'done': OPERATIONS[request['operation']](request)})
    except (OSError, ValueError) as error:
        send({'error': getattr(error, 'strerror', None) or str(error)})
