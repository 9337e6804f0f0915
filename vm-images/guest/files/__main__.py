"""The file service: answers the engine's requests one at a time. Each answer ends with `done` or `error`."""

import os

import access
import copies
import inbound
import outbound
from wire import receive, send

OPERATIONS = {
    'identify': copies.identify,
    'create': copies.create,
    'seal': copies.seal,
    'remove': copies.remove,
    'scan': outbound.scan,
    'fetch': outbound.fetch,
    'commit': outbound.commit,
    'put': inbound.put,
    'resolve': access.resolve,
    'read': access.read,
    'write': access.write,
}

# Back from the link's priority: hashing a large file must not starve the link.
os.nice(10)
while True:
    request = receive()
    try:
        send({'done': OPERATIONS[request['operation']](request)})
    except (OSError, ValueError) as error:
        send({'error': getattr(error, 'strerror', None) or str(error)})
