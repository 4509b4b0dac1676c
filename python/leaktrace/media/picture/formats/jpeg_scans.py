"""Huffman coding of progressive JPEG scans (ITU-T T.81, annex G), without successive approximation.

Copies differ only in their lowest coefficients. With those in scans of their own, the rest of the
file is coded once for all copies, which no JPEG library offers.
"""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Coefficients = NDArray[np.int16]

_HUFFMAN_TABLES, _START_OF_SCAN = 0xC4, 0xDA
_SIXTEEN_ZEROS = 0xF0
_LONGEST_CODE = 16
# Also the longest run of empty blocks that one code can express.
_BLOCKS_AT_ONCE = 32_767
_BIT_LENGTHS = np.frexp(np.arange(1 << 15))[1].astype(np.uint8)


class _Tokens(NamedTuple):
    symbols: NDArray[np.uint16]
    """A Huffman symbol, plus 256 for the scan's second table."""
    extra: NDArray[np.uint16]
    extra_bits: NDArray[np.uint8]


def segment(marker: int, body: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def dc_scan(identifiers: Sequence[int], values: Sequence[Coefficients]) -> bytes:
    """All components' DC coefficients, each given as coding units × blocks in a unit."""
    steps = [np.diff(part.ravel(), prepend=np.int16(0)).reshape(part.shape) for part in values]
    extra, sizes = _magnitudes(np.concatenate(steps, axis=1))
    symbols = sizes.astype(np.uint16)
    symbols[:, values[0].shape[1] :] += 256
    selectors = b"".join(bytes([name, 0x10 * (i > 0)]) for i, name in enumerate(identifiers))
    header = bytes([len(identifiers)]) + selectors + bytes(3)
    return _scan(header, 0x00, [_Tokens(symbols.ravel(), extra.ravel(), sizes.ravel())])


def ac_scan(identifier: int, band: Coefficients, first: int) -> bytes:
    """One component's blocks × consecutive zigzag coefficients, from the `first` on."""
    starts = range(0, len(band), _BLOCKS_AT_ONCE)
    tokens = [_ac_tokens(band[start : start + _BLOCKS_AT_ONCE]) for start in starts]
    return _scan(bytes([1, identifier, 0, first, first + band.shape[1] - 1, 0]), 0x10, tokens)


def _magnitudes(values: Coefficients) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
    sizes = _BIT_LENGTHS.take(np.abs(values))
    ones_complement = (values + (values >> 15)).astype(np.uint16)
    return ones_complement & ((np.uint16(1) << sizes) - 1), sizes


def _ac_tokens(band: Coefficients) -> _Tokens:
    width = band.shape[1]
    flat = band.ravel()
    # A last, imaginary coefficient closes the final run of blocks.
    places = np.append(np.flatnonzero(flat != 0), flat.size).astype(np.int32)
    after_previous = np.concatenate([np.zeros(1, np.int32), places[:-1] + 1])
    blocks = places // width
    ended_blocks = blocks - after_previous // width
    zeros = places - np.maximum(after_previous, blocks * width)
    slots = np.cumsum(1 + (zeros >> 4) + (ended_blocks > 0)) - 1

    symbols = np.full(slots[-1], _SIXTEEN_ZEROS, np.uint16)
    extra, extra_bits = np.zeros_like(symbols), np.zeros(len(symbols), np.uint8)
    bits, sizes = _magnitudes(flat.take(places[:-1]))
    symbols[slots[:-1]] = (zeros[:-1] & 15) << 4 | sizes
    extra[slots[:-1]], extra_bits[slots[:-1]] = bits, sizes

    ending = np.flatnonzero(ended_blocks)
    runs, run_slots = ended_blocks[ending], slots[ending] - (zeros[ending] >> 4) - 1
    run_bits = _BIT_LENGTHS.take(runs) - 1
    symbols[run_slots] = run_bits << 4
    extra[run_slots], extra_bits[run_slots] = runs - (np.int32(1) << run_bits), run_bits
    return _Tokens(symbols, extra, extra_bits)


def _code_lengths(counts: dict[int, int]) -> dict[int, int]:
    """Huffman's lengths. Symbol 256 takes the all-ones code, which JPEG forbids."""
    least = 1
    while True:
        heap = [(max(count, least), [symbol]) for symbol, count in counts.items()] + [(0, [256])]
        heapq.heapify(heap)
        lengths = dict.fromkeys([*counts, 256], 0)
        while len(heap) > 1:
            (weight, symbols), (other_weight, others) = heapq.heappop(heap), heapq.heappop(heap)
            for symbol in symbols + others:
                lengths[symbol] += 1
            heapq.heappush(heap, (weight + other_weight, symbols + others))
        if max(lengths.values()) <= _LONGEST_CODE:
            return {symbol: lengths[symbol] for symbol in counts}
        least *= 2


def _scan(header: bytes, table_class: int, parts: list[_Tokens]) -> bytes:
    counts = np.sum([np.bincount(part.symbols, minlength=512) for part in parts], axis=0)
    codes, code_bits = np.zeros(512, np.uint32), np.zeros(512, np.uint8)
    tables = b""
    for table, row in enumerate(counts.reshape(2, 256).tolist()):
        lengths = _code_lengths({symbol: count for symbol, count in enumerate(row) if count})
        if not lengths:
            continue
        order = sorted(lengths, key=lambda symbol: (lengths[symbol], symbol))
        used = 0
        for symbol in order:
            spare = _LONGEST_CODE - lengths[symbol]
            codes[256 * table + symbol] = used >> spare
            code_bits[256 * table + symbol] = lengths[symbol]
            used += 1 << spare
        histogram = np.bincount(list(lengths.values()), minlength=_LONGEST_CODE + 1)[1:]
        tables += bytes([table_class + table, *histogram.tolist(), *order])

    stream = bytearray()
    spare_bits = 0
    for part in parts:
        values = codes.take(part.symbols) << part.extra_bits | part.extra
        spare_bits = _append(
            stream, spare_bits, values, code_bits.take(part.symbols) + part.extra_bits
        )
    stream[-1] |= (1 << spare_bits) - 1
    stuffed = stream.replace(b"\xff", b"\xff\0")
    return segment(_HUFFMAN_TABLES, tables) + segment(_START_OF_SCAN, header) + stuffed


def _append(
    stream: bytearray, spare_bits: int, values: NDArray[np.uint32], bits: NDArray[np.uint8]
) -> int:
    """Append fields of under 32 bits to a stream whose last byte has bits to spare."""
    taken = -spare_bits % 8
    ends = np.cumsum(bits, dtype=np.int64) + taken
    starts = ends - bits
    placed = values.astype(np.uint64) << (64 - (starts & 31) - bits).view(np.uint64)
    word = starts >> 5
    firsts = np.concatenate([[0], np.flatnonzero(word[1:] != word[:-1]) + 1])
    pairs = np.add.reduceat(placed, firsts)
    words = np.append(pairs >> 32, np.uint64(0))
    words[1:] |= pairs & 0xFFFFFFFF
    if taken:
        words[0] |= stream.pop() << 24
    stream += words.astype(">u4").tobytes()[: (ends[-1] + 7) // 8]
    return int(-ends[-1] % 8)
