"""Choosing a recording's mark, and writing its copies."""
