"""Choosing a picture's mark, and writing its copies."""
