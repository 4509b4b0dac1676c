"""What may happen to a fused copy before it is read, for simulations."""

import math
from dataclasses import dataclass

import numpy as np

from leaktrace.arguments import real_number
from leaktrace.tracing.soft import Floats, SoftSymbols

_OUTLIER_SCALE = 30.0
_STUDENT_FREEDOM = 3


@dataclass(frozen=True)
class Distortion:
    """Noise of standard deviation 10^(-`snr_db`/20) on outputs from -1 to 1, and worse."""

    snr_db: float = 10.0
    heavy_tails: bool = False
    """The noise is Student's t with three degrees of freedom, not Gaussian."""
    flips: float = 0.0
    """The share of outputs whose sign is flipped."""
    outliers: float = 0.0
    """The share of values replaced by noise of standard deviation 30."""
    erasures: float = 0.0
    reliability_db: float = 0.0
    """Each position's SNR is up to this far from `snr_db`, and the decoder is told it."""
    hard: bool = False
    """Only the signs are read."""

    def __post_init__(self) -> None:
        real_number("snr_db", self.snr_db, -100)
        real_number("reliability_db", self.reliability_db, 0, 100)
        for name in ("flips", "outliers", "erasures"):
            real_number(name, getattr(self, name), 0, 1)

    @property
    def sigma(self) -> float:
        return math.pow(10, -self.snr_db / 20)

    def apply(self, outputs: Floats, random: np.random.Generator) -> SoftSymbols:
        length = len(outputs)
        flipped, outlying, erased, level = random.random((4, length))
        reliability = 10 ** (self.reliability_db * (2 * level - 1) / 10)
        noise = random.standard_normal(length)
        if self.heavy_tails:
            noise = random.standard_t(_STUDENT_FREEDOM, length) / math.sqrt(_STUDENT_FREEDOM)
        soft = np.where(flipped < self.flips, -outputs, outputs)
        soft = soft + self.sigma * noise / np.sqrt(reliability)
        soft = np.where(outlying < self.outliers, random.normal(0, _OUTLIER_SCALE, length), soft)
        if self.hard:
            soft = np.where(soft == 0, np.sign(noise), np.sign(soft))
        soft[erased < self.erasures] = np.nan
        return SoftSymbols(soft, reliability if self.reliability_db else None)

    def densities(self, reading: SoftSymbols, levels: Floats) -> Floats:
        """The likelihood of each position (a row) for each output level; 1 where erased."""
        from scipy import stats

        soft = np.nan_to_num(reading.soft)[:, None]
        reliability = 1 if reading.reliability is None else reading.reliability[:, None]
        sigma = max(self.sigma, 1e-3) / np.sqrt(reliability)
        law = (
            stats.t(_STUDENT_FREEDOM, scale=sigma / math.sqrt(_STUDENT_FREEDOM))
            if self.heavy_tails
            else stats.norm(scale=sigma)
        )

        def given(outputs: Floats) -> Floats:
            return np.asarray(law.cdf(soft * outputs) if self.hard else law.pdf(soft - outputs))

        ordinary = (1 - self.flips) * given(levels) + self.flips * given(-levels)
        outlying = 0.5 if self.hard else stats.norm.pdf(soft, scale=_OUTLIER_SCALE)
        density = (1 - self.outliers) * ordinary + self.outliers * outlying
        return np.where(np.isnan(reading.soft)[:, None], 1.0, density)
