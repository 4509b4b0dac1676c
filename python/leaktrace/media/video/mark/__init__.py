"""Choosing a film's mark, and writing its copies."""
