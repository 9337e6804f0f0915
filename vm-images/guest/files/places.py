"""Where and as whom the service works.

With --daemon it is root in the guest, and listens on a socket. Without, it serves standard input and output with the
rights of whoever started it, and needs neither fanotify nor cgroups.
"""

import os
import sys

IS_DAEMON = '--daemon' in sys.argv
# Holds the copies.
WORK = os.environ.get('GUESTHOUSE_WORK', '/work')
# Holds the socket or the lock.
RUN = os.environ.get('GUESTHOUSE_RUN', '/run/guesthouse')
STATE = WORK + '/.guesthouse'
AGENT = 1000
# For chown, to which -1 means no change.
OWNER = (AGENT, AGENT) if IS_DAEMON else (-1, -1)
