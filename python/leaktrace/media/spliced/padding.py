"""Giving all variants of a frame one size, in H.264's and HEVC's byte stream (Annex B).

A copy's size, its index and the byte ranges that a player asks for are all easier to come by than
the copy. If they followed from the variants, others could work out whose segments are which, splice
the same ones from their own copies, and have an innocent named.
"""

import re
import secrets
from collections.abc import Sequence

_START = b"\0\0\0\1"
_SEI_HEADERS = {"libx264": b"\x06", "libx265": b"\x4e\x01"}
# The kind of SEI message that decoders skip (H.264, D.1.7). It begins with a UUID.
_USER_DATA, _UUID_BYTES = b"\x05", 16
_END = b"\x80"
# Two zeros in a row could be taken for the start of the next unit.
_NO_ZEROS = b"\1" + bytes(range(1, 256))
_X264_BANNER = re.compile(rb"\0?\0\0\x01\x06\x05\xff*[^\xff].{16}x264 - core[^\0]*\0\x80", re.S)


def without_banner(frame: bytes) -> bytes:
    """x264 lists its settings in its first frame, which here would be every segment's."""
    return _X264_BANNER.sub(b"", frame, 1)


def equalised(variants: Sequence[bytes], encoder: str) -> list[bytes]:
    """One frame's variants, each after as much padding as makes them equally long.

    The padding is random, because anything that compresses the file would take a filler out again.
    """
    header = _START + _SEI_HEADERS[encoder] + _USER_DATA
    size = max(map(len, variants)) + len(_message(header, _UUID_BYTES))
    return [_padding(header, size - len(each)) + each for each in variants]


def _padding(header: bytes, size: int) -> bytes:
    # A message states its length in one byte for each 255, so one size in 256 takes two messages.
    full, rest = divmod(size - len(header) - 1 - len(_END), 256)
    if rest == 255:
        first = _message(header, _UUID_BYTES)
        return first + _padding(header, size - len(first))
    return _message(header, 255 * full + rest)


def _message(header: bytes, length: int) -> bytes:
    stated = b"\xff" * (length // 255) + bytes([length % 255])
    return header + stated + secrets.token_bytes(length).translate(_NO_ZEROS) + _END
