"""Inside a table, a formula may name a column without the table. Excel computes that, and LibreOffice does not."""

from functools import partial
from pathlib import Path

from .formulas import Token, rewrite
from .workbook import Workbook


def _with_table(table: str, token: Token) -> str:
    return token['columns'] if token['name'] or token['sheet'] else table + token['columns']


def write_qualified_copy(source: str | Path, target: str | Path) -> None:
    """Writes a copy for LibreOffice to compute, in which each such formula names its table."""
    book = Workbook(source)
    for holder in book.holders():
        if holder.table:
            holder.put(rewrite(holder.text, 'columns', partial(_with_table, holder.table)))
    book.package.save(target)
