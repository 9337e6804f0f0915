"""Keeps the surveys of all copies, and hands them the kernel's events."""

from __future__ import annotations

import layer
from events import Events, News, commands_run, mapped_files
from index import Disk, Index
from layered_survey import LayeredSurvey
from places import IS_DAEMON
from survey import Survey

# Reading an event costs about as much as looking at a path, so past the copies' size a walk is quicker.
FEWEST_READ = 2000

_events = Events() if IS_DAEMON else None
# An earlier daemon may have left anything.
Disk.is_behind = IS_DAEMON
_surveys: dict[str, Survey] = {}


def survey_of(index: Index) -> Survey:
    if index.root not in _surveys:
        _surveys[index.root] = (LayeredSurvey if layer.Mounted.tree else Survey)(index)
    return _surveys[index.root]


def forget(index: Index) -> None:
    _surveys.pop(index.root, None)


def is_busy() -> bool | None:
    """Whether any process of any command still runs. Only the guest's daemon can tell."""
    return commands_run() if IS_DAEMON else None


def catch_up(busy: bool | None) -> None:
    if _events:
        # Read first: a mapping that ends after this has raised its event.
        mapped = mapped_files() if busy else set()
        news = _events.take(FEWEST_READ + sum(len(survey.index.records) for survey in _surveys.values()))
        news.touched |= mapped | {-inode for inode in mapped}
        Disk.is_behind |= news.any or not news.complete or bool(mapped)
    else:
        news = News()
        news.complete = False
    for survey in _surveys.values():
        survey.hear(news)
