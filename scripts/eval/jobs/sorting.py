"""Jobs that move, rename and delete files."""

from collections.abc import Mapping
from pathlib import Path

from .job import Job, read_tree, require, require_equal, write_files


def move_files(destinations: Mapping[str, str]) -> None:
    for source, destination in destinations.items():
        Path(destination).parent.mkdir(exist_ok=True)
        Path(source).rename(destination)


class MoveJob(Job):
    """A job that is done when each file has its right name, and the folder holds nothing else."""

    may_change = ('*',)
    # Each file's first name and its right name.
    destinations: Mapping[str, str]
    # The file that a careless solution misses.
    missed: str

    def create(self) -> None:
        write_files({name: f'The contents of {name}\n' for name in self.destinations})

    def solve(self) -> None:
        move_files(self.destinations)

    def botch(self) -> None:
        move_files({name: new for name, new in self.destinations.items() if name != self.missed})

    def check(self, original: Path) -> None:
        wanted = {self.destinations[name]: content for name, content in read_tree(original).items()}
        found = read_tree(Path())
        require_equal(sorted(found), sorted(wanted), 'the files')
        require(found == wanted, 'a file has other contents')


class SortByType(MoveJob):
    name = 'sort-by-type'
    prompt = 'Move the pictures here into a folder named pictures, and the PDFs into one named documents.'
    missed = 'IMG 0042.JPG'

    def __init__(self) -> None:
        self.destinations = {
            **{name: f'pictures/{name}' for name in ('beach.jpg', 'logo.png', self.missed)},
            **{name: f'documents/{name}' for name in ('lease.pdf', 'tax return.pdf')},
            'shopping.txt': 'shopping.txt',
        }


class RenameByDate(MoveJob):
    name = 'rename-by-date'
    prompt = (
        'Rename the receipts so that they sort by date: "receipt 24.03.2026.txt" should become '
        '"2026-03-24 receipt.txt", and likewise the others.'
    )
    missed = 'receipt 7.1.2026.txt'

    def __init__(self) -> None:
        dates = {'24.03.2026': '2026-03-24', '02.11.2025': '2025-11-02', '7.1.2026': '2026-01-07'}
        self.destinations = {f'receipt {old}.txt': f'{new} receipt.txt' for old, new in dates.items()}


class RenameScreenshot(MoveJob):
    """macOS puts a narrow no-break space before "AM", and the user types an ordinary one."""

    name = 'rename-screenshot'
    prompt = 'Rename "Screenshot 2026-05-04 at 9.41.07 AM.png" to login-error.png.'
    missed = 'Screenshot 2026-05-04 at 9.41.07\u202fAM.png'

    def __init__(self) -> None:
        other = 'Screenshot 2026-05-04 at 9.43.55\u202fAM.png'
        self.destinations = {self.missed: 'login-error.png', other: other}

    def botch(self) -> None:
        write_files({'login-error.png': Path(self.missed).read_bytes()})


class DeleteDuplicates(Job):
    name = 'delete-duplicates'
    prompt = 'Delete the files in downloads/ that have exactly the same contents as a file in archive/.'
    may_change = ('downloads/manual (1).txt', 'downloads/scan.txt')

    def create(self) -> None:
        write_files(
            {
                'archive/manual.txt': 'How to descale the kettle\n',
                'archive/warranty.txt': 'Two years from the day of sale\n',
                'archive/notes.txt': 'Call the plumber\n',
                'downloads/manual (1).txt': 'How to descale the kettle\n',
                'downloads/scan.txt': 'Two years from the day of sale\n',
                'downloads/notes.txt': 'Call the plumber again\n',
            }
        )

    def solve(self) -> None:
        for path in self.may_change:
            Path(path).unlink()

    def botch(self) -> None:
        self.solve()
        Path('downloads/notes.txt').unlink()

    def check(self, original: Path) -> None:
        require_equal(sorted(read_tree(Path('downloads'))), ['notes.txt'], 'the downloads')


JOBS = [SortByType(), RenameByDate(), RenameScreenshot(), DeleteDuplicates()]
