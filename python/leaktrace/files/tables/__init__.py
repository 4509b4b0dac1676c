"""Tables as spreadsheets save them: the one reader and the one writer."""

from leaktrace.files.tables.headings import plain_heading
from leaktrace.files.tables.reading import Table, holds_npy, read_table, scan_table
from leaktrace.files.tables.rows import Row, Source
from leaktrace.files.tables.writing import is_formula, save_table, write_table

__all__ = [
    "Row",
    "Source",
    "Table",
    "holds_npy",
    "is_formula",
    "plain_heading",
    "read_table",
    "save_table",
    "scan_table",
    "write_table",
]
