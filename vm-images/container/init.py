"""Process 1 of a container. The container, with all that runs in it, ends when this does.

It waits for link.py to connect, and ends when that connection closes or falls silent. A container keeps the text of
this file from when it was made, so link.py must go on working with every released version of it.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import sys

# The engine sends something every two seconds. The plain modules are used, since the usual ones take longer to import.
PATIENCE_SECONDS = 60

# With this, the kernel clears away the orphans that end here.
_signal.signal(_signal.SIGCHLD, _signal.SIG_IGN)
_signal.signal(_signal.SIGINT, _signal.SIG_DFL)
_socket.setdefaulttimeout(PATIENCE_SECONDS)
listener = _socket.socket(_socket.AF_UNIX)
listener.bind(b'\0guesthouse-lifeline')
listener.listen()
try:
    lifeline = _socket.socket(fileno=listener._accept()[0])  # type: ignore[attr-defined]
    listener.close()
    while lifeline.recv(4096):
        pass
except OSError:
    sys.exit(1)
