"""Copies one sandbox's volumes, at /from, into another's, at /to. It gives up if its input ends."""

import os
import select
import subprocess
import sys

with subprocess.Popen(['cp', '-a', '/from/.', '/to/'], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as copy:
    assert copy.stdout
    # cp prints nothing, so its output becomes readable only when it has ended.
    if 0 in select.select([0, copy.stdout.fileno()], [], [])[0]:
        os._exit(1)
sys.exit(copy.returncode)
