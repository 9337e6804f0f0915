"""What a job consists of, and the helpers that all kinds of job use."""

import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path
from textwrap import dedent

COMMAND_SECONDS = 300


class CheckError(Exception):
    """The job was not done. The message says what is wrong."""


class Job(ABC):
    """A request, the folder that it is about, and the check of the result. Paths count from the working directory."""

    name: str
    prompt: str
    # Patterns for the files that the job may change or delete. Every other file must stay exactly as it was.
    may_change: tuple[str, ...] = ()

    @abstractmethod
    def create(self) -> None:
        """Writes the files that the model starts with."""

    @abstractmethod
    def solve(self) -> None:
        """Does the job right."""

    @abstractmethod
    def botch(self) -> None:
        """Does the job with a likely mistake, which the check must notice."""

    @abstractmethod
    def check(self, original: Path) -> None:
        """Raises an exception unless the job is done. `original` is the folder as `create` left it."""

    def check_other_files(self, original: Path) -> None:
        now = read_tree(Path())
        for path, content in read_tree(original).items():
            if not any(fnmatch(path, pattern) for pattern in self.may_change):
                require(now.get(path) == content, f'{path} was changed or deleted')


def require(condition: object, problem: str) -> None:
    if not condition:
        raise CheckError(problem)


def require_equal(found: object, wanted: object, what: str) -> None:
    require(found == wanted, f'{what}: {found!r} in place of {wanted!r}')


def write_files(files: Mapping[str, str | bytes]) -> None:
    """Text loses its common indentation, and a first line that is empty."""
    for name, content in files.items():
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).removeprefix('\n').encode())


def read_tree(folder: Path) -> dict[str, bytes]:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob('*') if path.is_file()}


def replace_in(path: str, old: str, new: str, count: int = -1) -> None:
    Path(path).write_bytes(Path(path).read_bytes().replace(old.encode(), new.encode(), count))


def run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors='replace', timeout=COMMAND_SECONDS
    )


def get_output(*command: str) -> str:
    """Returns the output of a command that must succeed."""
    result = run(*command)
    errors = [line for line in result.stderr.splitlines() if 'Error' in line] or result.stderr.splitlines() or ['']
    require(result.returncode == 0, f'{command[0]} failed: {errors[-1].strip()}')
    return result.stdout.strip()
