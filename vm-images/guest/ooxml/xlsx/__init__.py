"""Edits an existing xlsx or xlsm file in place, and keeps whatever the edit does not touch."""

from ..package import RefusedError
from .book import Book
from .formulas import Formula
from .sheet import Sheet

__all__ = ['Book', 'Formula', 'RefusedError', 'Sheet']
