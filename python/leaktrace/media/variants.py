"""Which symbols each variant of a segment carries. Films and streams share this.

A segment with k independent carriers has 2^k variants. Segment s carries positions k·s to
k·s + k − 1 of the code, and bit j of a variant's number is its symbol at position k·s + j. The
symbols stay binary, so the code and the decoder know nothing of variants.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leaktrace.arguments import whole_number
from leaktrace.errors import InputError

VARIANT_COUNTS = (2, 4, 8, 16)


def checked_variants(variants: object) -> int:
    count = whole_number("variants", variants, VARIANT_COUNTS[0], VARIANT_COUNTS[-1])
    if count not in VARIANT_COUNTS:
        raise InputError(f"variants must be 2, 4, 8 or 16, not {count}")
    return count


def variants_of(parameters: Mapping[str, Any]) -> int:
    """Of a track that is marked by segments. An A/B track's parameters do not say."""
    return int(parameters.get("variants", 2))


def symbols_a_segment(variants: int) -> int:
    return variants.bit_length() - 1


def marked_positions(parameters: Mapping[str, Any], length: int) -> int:
    """A film's code is padded to whole bytes, and a segment with no frame carries nothing."""
    if "marked_segments" not in parameters:
        return length
    return int(parameters["marked_segments"]) * symbols_a_segment(variants_of(parameters))


def chosen_variants(codewords: NDArray[np.uint8], variants: int) -> NDArray[np.uint8]:
    """The variant that a codeword has of each segment. The last axis is that of the positions."""
    symbols = symbols_a_segment(variants)
    segments = codewords.shape[-1] // symbols
    grouped = codewords[..., : segments * symbols].reshape(*codewords.shape[:-1], segments, symbols)
    return np.packbits(grouped, axis=-1, bitorder="little")[..., 0]


def variant_codewords(variants: int, length: int) -> NDArray[np.uint8]:
    """For each variant, the codeword that chooses it in every segment."""
    bits = np.arange(length) % symbols_a_segment(variants)
    return (np.arange(variants)[:, None] >> bits & 1).astype(np.uint8)
