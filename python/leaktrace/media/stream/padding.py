"""Giving both variants of a segment one size, since encryption does not hide a response's size."""

import os
import secrets
import struct
from collections.abc import Sequence
from pathlib import Path

BOX_HEAD = struct.Struct(">I4s")
"""The size and the type that start each box of an MP4 file (ISO/IEC 14496-12, 4.2)."""


def common_size(sizes: Sequence[int]) -> int:
    """A size to which all can be padded. No box is smaller than its head."""
    largest = max(sizes)
    if any(0 < largest - size < BOX_HEAD.size for size in sizes):
        return largest + BOX_HEAD.size
    return largest


def padded(segment: bytes, size: int) -> bytes:
    """The segment and a `free` box, which players skip. Coming last, it moves no sample.

    Its content is random, because anything that compresses the file would take zeros out again.
    """
    if not (lacking := size - len(segment)):
        return segment
    return segment + BOX_HEAD.pack(lacking, b"free") + secrets.token_bytes(lacking - BOX_HEAD.size)


def is_whole(path: Path) -> bool:
    """Whether a segment or an initialization section is there, and has not been cut short."""
    if not path.is_file():
        return False
    kinds = set()
    with path.open("rb", buffering=0) as file:
        while len(head := file.read(BOX_HEAD.size)) == BOX_HEAD.size:
            size, kind = BOX_HEAD.unpack(head)
            if size < BOX_HEAD.size:
                return False
            kinds.add(kind)
            file.seek(size - BOX_HEAD.size, os.SEEK_CUR)
        return not head and file.tell() == path.stat().st_size and bool(kinds & {b"mdat", b"moov"})
