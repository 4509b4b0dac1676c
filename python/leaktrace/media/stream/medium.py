"""A recording of a stream is found and read as any film is."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leaktrace.media.protocol import Reading
from leaktrace.media.sufficiency import MoreNeeded, mean_reading
from leaktrace.media.variants import marked_positions, symbols_a_segment, variants_of
from leaktrace.media.video import Videos
from leaktrace.tracing.decode.presence import shortfall

# A symbol that reads as less than this is blank. Even at CRF 44, a marked one is three times it.
_BLANK = 0.009


class Streams(Videos):
    name = "stream"
    scatters_symbols = False

    def recognises(self, path: Path) -> bool:
        """A film becomes a stream only when it is packaged."""
        return False

    def more_needed(
        self,
        biases: NDArray[np.float64],
        parameters: Mapping[str, Any],
        readings: Sequence[Reading],
    ) -> MoreNeeded | None:
        soft = mean_reading([each.soft for each in readings])
        if not (lacking := shortfall(biases, soft, self.symbol_gain)):
            return None
        read = soft[~np.isnan(soft)]
        unread = max(0, marked_positions(parameters, len(biases)) - len(read))
        # A short stream has too few symbols to lean, even whole. But its master still shows for
        # what it is, since it differs from the original by far less than any variant does.
        if len(read) > unread and np.sqrt(np.mean(read**2)) < _BLANK:
            return None
        segments = -(-min(lacking.positions, unread) // symbols_a_segment(variants_of(parameters)))
        seconds = math.ceil(segments * parameters["epoch"])
        return MoreNeeded(lacking.factor, segments=segments, seconds=seconds)


MEDIUM = Streams()
