"""Looks after the git repositories of a copy. It runs as the agent, in a repository's work tree.

update     makes the repository, or brings it up to date with the user's, from a tar file on standard input
collect    prints the task's refs and new commits, and then a pack of their objects
filter     stands in for the user's clean and smudge filters
tidy       deletes the notices that git has checked out in place of withheld files
"""

import importlib
import os
import subprocess
import sys

# The search for tokens is shared with the file service.
sys.path.append(os.path.join(os.path.dirname(__file__), '../files'))

MODULES = {'update': 'update', 'collect': 'collect', 'filter': 'filters', 'tidy': 'tidy'}

try:
    importlib.import_module(MODULES[sys.argv[1]]).main()
except subprocess.CalledProcessError:
    # Git has said why.
    sys.exit(1)
