"""Which parts of a leak each named user supplied. This is an estimate: no bound rests on it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from leaktrace.tracing.code.biases import score_deviation
from leaktrace.tracing.code.codebook import Codebook
from leaktrace.tracing.decode.pieces import Piece, grouped
from leaktrace.tracing.decode.windows import runs, single_source_weights
from leaktrace.tracing.soft import Floats

# In standard deviations. A part whose mark is far weaker than the best part's still counts.
_MOST_EXPECTED_SCORE = 6.0
# The log likelihood that it takes to start or end a turn.
_CHANGE = 4.0


def supplied(code: Codebook, pieces: Sequence[Piece], users: Sequence[int]) -> NDArray[np.bool_]:
    """Users × pieces: whether that user's copy seems to be in that piece."""
    if not (pieces and users):
        return np.zeros((len(users), len(pieces)), np.bool_)
    biases, (groups, size) = code.biases, grouped(pieces)
    deviations = code.codewords(users) - biases
    columns = []
    for group in groups:
        weights = single_source_weights(group, biases)
        spread = score_deviation(weights, biases) + 1e-9
        columns.append(deviations @ weights / spread)
    turns = [_turns(scores) for scores in np.transpose(columns)]
    return np.array(turns, np.bool_).repeat(size, axis=1)[:, : len(pieces)]


def _turns(scores: Floats) -> list[bool]:
    """Viterbi's path, for scores that are standard normal wherever the user played no part."""
    parts = (scores[run] for run in [*runs(len(scores)), slice(None)])
    best = max(parts, key=lambda part: part.sum() / np.sqrt(len(part)))
    expected = min(float(best.mean()), _MOST_EXPECTED_SCORE)
    # With two states, the recursion needs one number a step: the log odds of the best path that
    # ends in a turn against the best that does not.
    log_odds = [0.0]
    for score in scores:
        log_odds.append(
            min(max(log_odds[-1], -_CHANGE), _CHANGE) + expected * (score - expected / 2)
        )
    path = [log_odds[-1] > 0]
    for odds in log_odds[-2:0:-1]:
        path.append(odds > (-_CHANGE if path[-1] else _CHANGE))
    return path[::-1]
