"""Reading the mark of a chart, logo, slide or scan from a leak that has been found to show it."""

import numpy as np
from numpy.typing import NDArray

from leaktrace.media.imaging.edges.pattern import MARKER_VERSION, EdgeLayout, EdgePattern
from leaktrace.media.imaging.edges.reading import EdgeReader
from leaktrace.media.imaging.registration.alignment import Alignment
from leaktrace.media.imaging.registration.bends import bent_alignment
from leaktrace.media.imaging.search import Search
from leaktrace.media.imaging.view import View
from leaktrace.media.picture import formats
from leaktrace.media.picture.formats.graphics import read_graphic
from leaktrace.media.protocol import MarkedTrack

# The reader refines the alignment itself, once it is within a pixel.
_ALIGNED_PIXELS = 400_000
# This mark is itself a bend, so a field must be much coarser than its cells.
_FIELD_CELLS = 600
# It brings the reader's symbols to the size of the photo mark's, `Pictures.symbol_gain`.
_SCALE = 0.35


def edge_pattern_of(track: MarkedTrack) -> EdgePattern:
    track.check_marker(MARKER_VERSION)
    with formats.decoding(track.original):
        graphic = read_graphic(track.original)
    assert graphic is not None
    layout = EdgeLayout.from_parameters(track.parameters)
    return EdgePattern(graphic, layout, track.key, len(track.biases))


def read_edges(
    track: MarkedTrack, original: View, leak: View, search: Search
) -> list[tuple[NDArray[np.float64], Alignment]]:
    """The soft symbols under each alignment, or nothing if the leak does not show the original."""
    flat, tried = search.align(original, _ALIGNED_PIXELS)
    bent = bent_alignment(original.luma, leak.luma, flat, tried, _ALIGNED_PIXELS, _FIELD_CELLS)
    alignments = [each for each in (flat, bent) if each]
    if not alignments:
        return []
    reader = EdgeReader(edge_pattern_of(track))
    return [
        (_SCALE * reader.read(leak.luma, each.warp @ original.from_stored, track.biases), each)
        for each in alignments
    ]
