"""Telling a mark that is none of the users' from one that is too weak to name them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leaktrace.tracing.code.codebook import Codebook
from leaktrace.tracing.soft import Floats, unit_scale

# In standard deviations: how far scores must fall short of those expected to rule a source out.
_MARGIN = 3.5
# The variance that estimating the mark's strength adds to an expected score, at most.
_ESTIMATION_VARIANCE = 1.0


@dataclass(frozen=True)
class MarkStrength:
    """What a leak's sources should score, judged from the biases alone.

    A user's score is the leak · (their codeword - the biases), over an innocent's standard
    deviation. A mix correlates with the biases as much as one copy does, and its sources share
    between them the score that one copy would get. So the correlation says what their scores add up
    to, although it cannot say how many they are.
    """

    codes: Sequence[Codebook]
    weights: Sequence[Floats]
    total_score: float

    @classmethod
    def of(cls, leaks: Sequence[tuple[Codebook, Floats]]) -> "MarkStrength":
        weights, total, variance = [], 0.0, 1e-12
        for code, soft in leaks:
            values, read = unit_scale(soft), ~np.isnan(soft)
            mean_symbols, variances = (
                (2 * code.biases - 1) * read,
                code.biases * (1 - code.biases) * read,
            )
            gain = values @ mean_symbols / (mean_symbols @ mean_symbols + 1e-12)
            total += 2 * gain * variances.sum()
            variance += float(values**2 @ variances)
            weights.append(values)
        unit = math.sqrt(variance)
        return cls([code for code, _ in leaks], [each / unit for each in weights], total / unit)

    def rules_out_each_user(self) -> bool:
        """Whether one user's copy would have stood far above everyone whom chance lifts."""
        best_by_chance = math.sqrt(2 * math.log(10 * self.codes[0].users))
        return self.total_score - best_by_chance > _MARGIN * math.sqrt(1 + _ESTIMATION_VARIANCE)

    def rules_out_all_users(self) -> bool:
        """Whether the users' scores add up to chance, and to far less than those of sources."""
        users = self.codes[0].users
        margin = _MARGIN * math.sqrt(users + _ESTIMATION_VARIANCE)
        # Among many users the sum is all noise, and is not worth a pass over their codewords.
        if self.total_score < margin:
            return False
        scores = sum(
            float(np.sum(code.scores(weights) - weights @ code.biases))
            for code, weights in zip(self.codes, self.weights, strict=True)
        )
        return scores < min(self.total_score - margin, _MARGIN * math.sqrt(users))
