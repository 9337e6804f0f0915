"""Edits the text of an existing Word document in place, and keeps whatever the edit does not touch."""

from ..package import RefusedError
from .document import Document
from .paragraph import Paragraph

__all__ = ['Document', 'Paragraph', 'RefusedError']
