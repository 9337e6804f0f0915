"""Converts between Python's values and what a cell stores."""

import math
import numbers
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple, TypeAlias

from ..package import Element, RefusedError
from .formulas import Formula

Value: TypeAlias = str | bool | int | float | Decimal | date | time | timedelta | None
Content: TypeAlias = Value | Formula

MOST_CHARACTERS = 32_767
MOST_DIGITS = 15
DAY = timedelta(days=1)
# The 1900 system counts a 29 February 1900 that never was. This is the serial number of the day after it.
MARCH_1900 = 61


class Stored(NamedTuple):
    """A cell's `t` attribute and its text, and the number format that a date or time needs."""

    kind: str
    text: str
    date_format: str = ''


def escape(text: str) -> str:
    """Writes what XML cannot hold as _xHHHH_, and protects text that already looks like that."""
    unsafe = r'[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)'
    return re.sub(unsafe, lambda found: f'_x{ord(found[0]):04X}_', text)


def unescape(text: str) -> str:
    return re.sub(r'_x([0-9A-Fa-f]{4})_', lambda found: chr(int(found[1], 16)), text)


def text_of(string: Element) -> str:
    """Gives the text of a shared or inline string, without its phonetic guide."""
    return unescape(''.join(piece.text or '' for piece in [*string.findall('{*}t'), *string.findall('{*}r/{*}t')]))


def _epoch(*, from_1904: bool) -> datetime:
    return datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)


def _serial(moment: datetime, *, from_1904: bool) -> str:
    if moment.tzinfo:
        raise RefusedError('A cell has no time zone. Convert the time to the one that the sheet uses, and drop it.')
    first_year = 1904 if from_1904 else 1900
    if moment.year < first_year:
        raise RefusedError(f'This workbook has no dates before {first_year}. Store {moment:%Y-%m-%d} as text.')
    days = (moment - _epoch(from_1904=from_1904)) / DAY
    return repr(days - 1 if days < MARCH_1900 and not from_1904 else days).removesuffix('.0')


def encode(value: object, *, from_1904: bool) -> Stored:
    if isinstance(value, str):
        if len(value) > MOST_CHARACTERS:
            raise RefusedError(f'A cell holds at most {MOST_CHARACTERS} characters.')
        return Stored('inlineStr', escape(value))
    if isinstance(value, bool):
        return Stored('b', str(int(value)))
    if isinstance(value, datetime):
        return Stored('n', _serial(value, from_1904=from_1904), 'yyyy-mm-dd hh:mm:ss')
    if isinstance(value, date):
        return Stored('n', _serial(datetime.combine(value, time()), from_1904=from_1904), 'yyyy-mm-dd')
    if isinstance(value, time):
        return Stored('n', repr((datetime.combine(date.min, value, None) - datetime.min) / DAY), 'hh:mm:ss')
    if isinstance(value, timedelta):
        return Stored('n', repr(value / DAY), '[h]:mm:ss')
    if isinstance(value, numbers.Integral) and len(str(abs(int(value))).rstrip('0')) > MOST_DIGITS:
        raise RefusedError(f'A number keeps only {MOST_DIGITS} digits. Store {value} as text.')
    if isinstance(value, numbers.Real | Decimal) and math.isfinite(value):
        return Stored('n', repr(float(value)).removesuffix('.0'))
    raise RefusedError(f'A cell cannot hold {value!r}. None empties it.')


def decode_number(text: str, number_format: str, *, from_1904: bool) -> Value:
    number = float(text)
    codes = date_codes(number_format)
    if codes and 0 <= number < (datetime.max - _epoch(from_1904=from_1904)).days:
        length = timedelta(milliseconds=round(number * 86_400_000))
        if '[' in codes:
            return length
        if length < DAY and not re.search('[dy]', codes) and re.search('[hs]', codes):
            return (datetime.min + length).time()
        moment = _epoch(from_1904=from_1904) + length + (DAY if number < MARCH_1900 - 1 and not from_1904 else DAY * 0)
        return moment if moment.time() != time() or 'h' in codes else moment.date()
    return int(number) if number.is_integer() else number


def date_codes(number_format: str) -> str:
    """Gives the letters of a number format that show a date or time, with "[" for elapsed time."""
    literals = r'"[^"]*"|[\\_*].|\[(?!(?:h+|m+|s+)\])[^\]]*\]'
    return ''.join(re.findall(r'[\[dmyhs]', re.sub(literals, '', number_format.lower())))
