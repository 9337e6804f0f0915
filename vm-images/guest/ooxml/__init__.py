"""Edits Office Open XML files without dropping what an edit does not touch. The built-in skills describe its use."""
