"""Changes a copy at random, and after each round compares the file service's scan by events with a walk of its own.

    churn.py SERVICE-FOLDER SEED ROUNDS --daemon      as root, with GUESTHOUSE_WORK naming an empty folder on ext4

With CHURN_UPPER, an empty folder on ext4, the copy begins as an image and GUESTHOUSE_WORK is overlaid on it.

The changes are made by a child, as the service tells its own from those of others.
"""

import json
import mmap
import os
import random
import shutil
import subprocess
import sys

sys.path.insert(0, sys.argv[1])
import layer

layer.UPPER, layer.IMAGE = os.environ.get('CHURN_UPPER'), os.environ['GUESTHOUSE_WORK'] + '-image'
layer.Mounted.tree = None
import changes
import copies
import mounting
import outbound
from index import DIRECTORY, stamp_of
from places import WORK

ROOT, OUTSIDE = f'{WORK}/copy', f'{WORK}/outside'
NAMES = ['a', 'b', 'c', 'a b', 'cache', 'caf\udce9']
REQUEST = {'folder': 'copy', 'token': 'mark', 'keep': False, 'limit': 1 << 20, 'skipNames': ['cache'], 'thorough': False}
REQUEST |= {'signIn': {'home': '/nonexistent', 'isExpected': False, 'isCustom': False}}
seed, rounds = int(sys.argv[2]), int(sys.argv[3])
sent = []
outbound.send, outbound.flush = sent.append, lambda: None
# The command that runs this is none of those whose changes it looks for.
changes.commands_run = lambda: False


def place(dice: random.Random) -> str:
    path = OUTSIDE if dice.random() < 0.2 else ROOT
    while os.path.isdir(path) and not os.path.islink(path) and (path in (ROOT, OUTSIDE) or dice.random() < 0.6):
        path += '/' + dice.choice(NAMES)
    return path


def write(path: str, dice: random.Random) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW), 'wb') as file:
        file.write(dice.randbytes(4))


def write_mapped(path: str, dice: random.Random) -> None:
    with open(os.open(path, os.O_RDWR | os.O_NOFOLLOW), 'r+b') as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[0] ^= dice.randrange(1, 256)


def replace_directory(path: str, dice: random.Random) -> None:
    shutil.rmtree(path)
    os.mkdir(path)
    write(f'{path}/a', dice)


def write_while_away(path: str, dice: random.Random) -> None:
    os.rename(path, f'{WORK}/away')
    try:
        write(f'{WORK}/away/b', dice)
    finally:
        os.rename(f'{WORK}/away', path)


STEPS = [
    *[write, lambda path, _: os.mkdir(path), lambda path, dice: os.rename(path, place(dice))] * 3,
    *[write_mapped, replace_directory, write_while_away],
    *[lambda path, dice: os.link(path, place(dice), follow_symlinks=False)] * 2,
    lambda path, _: os.unlink(path),
    lambda path, _: shutil.rmtree(path),
    lambda path, _: os.symlink('nowhere', path),
    lambda path, dice: os.chmod(path, dice.choice([0o700, 0o755])),
    lambda path, _: os.truncate(path, 2),
]


def churn(orders: int, answers: int) -> None:
    dice = random.Random(seed)
    while os.read(orders, 1):
        for _ in range(dice.randrange(1, 14)):
            try:
                dice.choice(STEPS)(place(dice), dice)
            except (OSError, ValueError):
                pass
        os.write(answers, b'.')
    os._exit(0)


class Everything:
    def __contains__(self, _: str) -> bool:
        return True


def walk(records: dict, skipped: list[str], directory: str = '') -> dict:
    """The stamp of each path that a scan is to look at."""
    found = {}
    for name in os.listdir(f'{ROOT}/{directory}'):
        path = directory + name
        found[path] = stamp_of(os.lstat(f'{ROOT}/{path}'))
        if found[path] is DIRECTORY and (path in records or not (name == 'cache' or path in skipped)):
            found.update(walk(records, skipped, path + '/'))
    return found


def mount_image() -> None:
    """Returns once WORK shows a random tree that lies on another file system."""
    dice = random.Random(seed)
    os.mkdir(layer.IMAGE)
    subprocess.run(['mount', '-t', 'tmpfs', 'image', layer.IMAGE], check=True)
    queue = [f'{layer.IMAGE}/copy']
    for directory in queue:
        os.mkdir(directory)
        for name in dice.sample(NAMES, 5):
            if len(queue) < 30 and dice.random() < 0.6:
                queue.append(f'{directory}/{name}')
            else:
                write(f'{directory}/{name}', dice)
    os.mkdir(f'{layer.UPPER}-scratch')
    options = f'lowerdir={layer.IMAGE},upperdir={layer.UPPER},workdir={layer.UPPER}-scratch,redirect_dir=on,xino=off'
    subprocess.run(['mount', '-t', 'overlay', '-o', options, 'work', WORK], check=True)
    layer.Mounted.tree = 'trial'


def main() -> None:
    if layer.UPPER:
        mount_image()
    (orders, order), (answer, answers) = os.pipe(), os.pipe()
    if os.fork() == 0:
        os.close(order)
        churn(orders, answers)
    os.close(answers)
    os.mkdir(OUTSIDE)
    if layer.UPPER:
        mounting.adopt(REQUEST)
    else:
        copies.create(REQUEST)
        copies.seal(REQUEST)
    index = copies.index_of(REQUEST)
    # What the engine has been told: at first all of the image, whether or not the index has a record of it.
    told = {path: (stamp, True) for path, stamp in walk(Everything(), []).items()}
    dice = random.Random(-seed - 1)
    totals = {'walks': 0, 'reported': 0}
    skipped = []
    for number in range(rounds):
        os.write(order, b'.')
        assert os.read(answer, 1)
        if dice.random() < 0.2:
            skipped = dice.sample(['a', 'b', 'c', 'a/a', 'b/c'], 2)
        sent.clear()
        totals['walks'] += outbound.scan({**REQUEST, 'skipPaths': skipped, 'thorough': dice.random() < 0.1})['walked']
        listed = {outbound.from_wire(path): kind for message in sent for path, kind in message['paths']}
        records = {**told, **index.records}
        stamps = walk(records, skipped)
        expected = {path: stamp is DIRECTORY for path, stamp in stamps.items() if records.get(path) != (stamp, True)}
        expected.update(dict.fromkeys(records.keys() - stamps.keys(), False))
        assert listed == expected, f'seed {seed}, round {number}: {ascii(set(listed.items()) ^ set(expected.items()))}'
        totals['reported'] += len(listed)
        # As the engine does, it leaves some paths in the sandbox, and is sometimes cut off before the commit.
        wanted = [path for path in listed if dice.random() < (0.1 if 'cache' in path else 0.8)]
        outbound.fetch({**REQUEST, 'paths': [[outbound.to_wire(path), None] for path in wanted]})
        if dice.random() < 0.9:
            # Were recent files left unsure, they would be reported with no help from any event.
            index.pending = {path: record and (record[0], True) for path, record in index.pending.items()}
            told = {path: record for path, record in told.items() if path not in index.pending}
            outbound.commit(REQUEST)
    print(json.dumps(totals))


main()
