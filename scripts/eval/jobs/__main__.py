"""Each command prints one JSON value.

python3 -m jobs create FOLDER              makes each job's folder in FOLDER, and lists the jobs
python3 -m jobs check JOB FOLDER ORIGINAL  says what is wrong with the result in FOLDER, or null. It may alter FOLDER
python3 -m jobs verify                     checks each job untouched, botched and solved
"""

import json
import shutil
import sys
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from . import office, programming, sorting, tables, web
from .job import CheckError, Job

MAX_PROBLEM_LENGTH = 200
KINDS: dict[str, list[Job]] = {
    'code': [*programming.JOBS],
    'documents': [*tables.JOBS, *office.JOBS],
    'files': [*sorting.JOBS],
    'web': [*web.JOBS],
}
JOBS = {job.name: job for jobs in KINDS.values() for job in jobs}


def create_folder(job: Job, folder: Path) -> None:
    folder.mkdir()
    with chdir(folder):
        job.create()


def find_problem(job: Job, folder: Path, original: Path) -> str | None:
    try:
        with chdir(folder):
            job.check_other_files(original)
            job.check(original)
    except CheckError as error:
        return str(error)[:MAX_PROBLEM_LENGTH]
    except FileNotFoundError as error:
        return f'{error.filename} is missing'
    except Exception as error:
        # A file that cannot be read as what it should be is a failed job too.
        return f'{type(error).__name__}: {error}'[:MAX_PROBLEM_LENGTH]
    return None


def check_attempt(job: Job, attempt: Callable[[], None]) -> str | None:
    with TemporaryDirectory() as base:
        original, folder = Path(base, 'original'), Path(base, 'project')
        create_folder(job, original)
        shutil.copytree(original, folder)
        with chdir(folder):
            attempt()
        return find_problem(job, folder, original)


def run_command(arguments: list[str]) -> object:
    match arguments:
        case ['create', base]:
            for job in JOBS.values():
                create_folder(job, Path(base, job.name))
            return [{'name': job.name, 'kind': kind, 'prompt': job.prompt} for kind in KINDS for job in KINDS[kind]]
        case ['check', name, folder, original]:
            return find_problem(JOBS[name], Path(folder), Path(original).resolve())
        case ['verify']:
            return {
                name: {
                    'untouched': check_attempt(job, lambda: None),
                    'botched': check_attempt(job, job.botch),
                    'solved': check_attempt(job, job.solve),
                }
                for name, job in JOBS.items()
            }
    sys.exit(__doc__)


print(json.dumps(run_command(sys.argv[1:])))
