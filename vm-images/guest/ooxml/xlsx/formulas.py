"""Finds and rewrites the references in the text of a formula, and leaves every other character as it is."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from ..package import RefusedError
from .areas import LAST_COLUMN, LAST_ROW, Area, Shift, column_letters, column_number

Token: TypeAlias = re.Match[str]

_COLUMN = r'\$?(?:[A-W][A-Z]{2}|X[A-E][A-Z]|XF[A-D]|[A-Z]{1,2})'
_ROW = r'\$?[1-9][0-9]{0,6}'
_CELL = _COLUMN + _ROW
_TOKEN = re.compile(
    rf"""
    "(?:[^"]|"")*"
    | (?:(?P<sheet>'(?:[^']|'')+' | (?!{_CELL}:)(?:\[\d+\])?[\w.]+(?::[\w.]+)? | \[\d+\] | \#REF)!)?
      (?: (?P<area>{_CELL}(?::{_CELL})? | {_COLUMN}:{_COLUMN} | {_ROW}:{_ROW}) (?![\w.(\[!?\\])
        | \#REF!
        | (?=[\w.\\\[]) (?P<name>[\w.\\?]*)
          (?: (?P<columns>\[(?:'.|[^\[\]']|\[(?:'.|[^\[\]'])*\])*\]) | (?P<call>\() )? )
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_COORDINATE = re.compile(r'(\$?)([A-Za-z]+|[0-9]+)')
_TABLE_COLUMN = re.compile(r"\[((?:'.|[^\[\]'])*)\]")

# A file stores the functions that came after Excel 2007 with a prefix. Without it, Excel shows #NAME?.
_NEWER = re.compile(
    r"""ACOTH?|ARABIC|ARRAYTOTEXT|BASE|BIT(AND|OR|XOR|[LR]SHIFT)|COMBINA|CONCAT|COTH?|CSCH?|DAYS|DECIMAL|FORMULATEXT
    |GAMMA|GAUSS|IFNA|IFS|ISFORMULA|ISOWEEKNUM|(MAX|MIN)IFS|NUMBERVALUE|PDURATION|PERMUTATIONA|PHI|REGEX[A-Z]+|RRI
    |SECH?|SHEETS?|SWITCH|TEXT(AFTER|BEFORE|JOIN)|UNICHAR|UNICODE|VALUETOTEXT|XLOOKUP|XMATCH|XOR|AGGREGATE
    |(?!_|ERROR\.|ISO\.|ECMA\.|NETWORKDAYS\.|WORKDAY\.)[A-Z]+\.[A-Z0-9.]+""",
    re.VERBOSE,
)
_DYNAMIC = re.compile(
    r'FILTER|SORT(BY)?|UNIQUE|SEQUENCE|RANDARRAY|LET|LAMBDA|TEXTSPLIT|[HV]STACK|TO(COL|ROW)|TAKE|DROP|EXPAND'
    r'|CHOOSE(COLS|ROWS)|WRAP(COLS|ROWS)|(GROUP|PIVOT)BY|MAP|REDUCE|SCAN|MAKEARRAY|BY(COL|ROW)'
)


@dataclass(frozen=True)
class Formula:
    """A formula to store, such as Formula('=B2*C2'). An array formula is one that Ctrl+Shift+Enter would enter."""

    text: str
    array: bool = False


def tokens(formula: str) -> Iterator[Token]:
    return _TOKEN.finditer(formula)


def rewrite(formula: str, group: str, change: Callable[[Token], str]) -> str:
    """Replaces one group (sheet, area, name or columns) of each token that has it."""

    def replace(token: Token) -> str:
        if not token[group]:
            return token[0]
        return formula[token.start() : token.start(group)] + change(token) + formula[token.end(group) : token.end()]

    return _TOKEN.sub(replace, formula)


def sheets_of(token: Token, home: str) -> list[str]:
    """Names a token's sheet in lower case, or the first and last of a run of sheets, or none in another workbook."""
    name = token['sheet'] or ''
    name = name[1:-1].replace("''", "'") if name.startswith("'") else name
    return [] if '[' in name or name == '#REF' else (name or home).lower().split(':')


def quoted(sheet: str) -> str:
    return "'" + sheet.replace("'", "''") + "'"


def copied(formula: str, down: int, across: int) -> str:
    """Gives the formula as it would be if it were copied that far."""

    def step(coordinate: re.Match[str]) -> str:
        if coordinate[1]:
            return coordinate[0]
        if coordinate[2].isdigit():
            return str((int(coordinate[2]) + down - 1) % LAST_ROW + 1)
        return column_letters((column_number(coordinate[2]) + across - 1) % LAST_COLUMN + 1)

    return rewrite(formula, 'area', lambda token: _COORDINATE.sub(step, token['area']))


def shifted(reference: str, shift: Shift, *, only_fixed: bool = False) -> str | None:
    """Gives a reference such as $B2:C9 after the shift, or None if all its cells are deleted."""
    first, last = shift.ends(Area.parse(reference))
    along = [found for found in _COORDINATE.finditer(reference) if found[2].isdigit() == shift.of_rows]
    if only_fixed and not all(found[1] for found in along):
        return reference
    span = shift.span(first, last)
    if span is None:
        return None
    for found in reversed(along):
        line = span[0] if (int(found[2]) if shift.of_rows else column_number(found[2])) == first else span[1]
        text = str(line) if shift.of_rows else column_letters(line)
        reference = reference[: found.start(2)] + text + reference[found.end(2) :]
    return reference


def with_column_renamed(formula: str, inside: str, table: str, old: str, new: str) -> str:
    """`inside` names the table that holds the formula, whose columns it may name without the table."""

    def rename(column: re.Match[str]) -> str:
        if column[1].startswith('#') or re.sub(r"'(.)", r'\1', column[1]).lower() != old.lower():
            return column[0]
        return '[' + re.sub(r"[\[\]#'@]", r"'\g<0>", new) + ']'

    def change(token: Token) -> str:
        ours = (token['name'] or inside).lower() == table.lower() and not token['sheet']
        return _TABLE_COLUMN.sub(rename, token['columns']) if ours else token['columns']

    return rewrite(formula, 'columns', change)


def stored_form(formula: Formula, sheets: list[str], table: str | None) -> str:
    """Turns a formula as people type it into what a file holds. Excel calls a file with a malformed one damaged."""
    text = formula.text.strip().removeprefix('=')
    rest = _TOKEN.sub(lambda token: '(' if token['call'] else 'x' if token[0] else '', text)
    rest = re.sub(r'\{[^{}]*\}', 'x', rest)
    unclosed = re.search(r"""["'\[\]{};@]|[-+*/^&=<>,]\s*$""", rest) or rest.count('(') != rest.count(')')
    if not text or unclosed or rest.startswith('='):
        raise RefusedError(f'={text} is not well formed. Check its brackets and quotes, and use commas.')
    known = {name.lower() for name in sheets}

    def spell(token: Token) -> str:
        name, columns = token['name'] or '', token['columns']
        if token['sheet'] and not known.issuperset(sheets_of(token, '')):
            raise RefusedError(f'={text} names a sheet that does not exist. The sheets are {sheets}.')
        if token['call'] and _DYNAMIC.fullmatch(name.upper()):
            raise RefusedError(f'{name} cannot be stored by this tool. Use SUMIFS, INDEX, MATCH or a helper column.')
        if token['call'] and _NEWER.fullmatch(name.upper()):
            return f'_xlfn.{name.upper()}('
        if not columns or token['sheet']:
            return token[0]
        if not (name or table):
            raise RefusedError(f'={text} is outside a table, or names another workbook. Write Table[Column].')
        if columns.startswith('[@'):
            inner = columns[2:-1]
            inner = inner if inner.startswith('[') else f'[{inner}]'
            columns = '[#This Row]' if inner == '[]' else f'[[#This Row],{inner}]'
        return f'{name or table}{columns}'

    return _TOKEN.sub(spell, text)
