"""The scans of a progressive JPEG, with their headers. They are coded in src/jpeg."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from leaktrace import _native

Coefficients = NDArray[np.int16]

_HUFFMAN_TABLES, _START_OF_SCAN = 0xC4, 0xDA


def segment(marker: int, body: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def dc_scan(identifiers: Sequence[int], values: Sequence[Coefficients]) -> bytes:
    """All components' DC coefficients, each given as coding units × blocks in a unit."""
    selectors = b"".join(bytes([name, 0x10 * (i > 0)]) for i, name in enumerate(identifiers))
    header = bytes([len(identifiers)]) + selectors + bytes(3)
    return _scan(header, *_native.jpeg_dc_scan([np.ascontiguousarray(part) for part in values]))


def ac_scan(identifier: int, band: Coefficients, first: int) -> bytes:
    """One component's blocks × consecutive zigzag coefficients, from the `first` on."""
    header = bytes([1, identifier, 0, first, first + band.shape[1] - 1, 0])
    return _scan(header, *_native.jpeg_ac_scan(band))


def _scan(header: bytes, tables: bytes, data: bytes) -> bytes:
    return segment(_HUFFMAN_TABLES, tables) + segment(_START_OF_SCAN, header) + data
