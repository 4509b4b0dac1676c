"""What one decoder achieved over many trials, with confidence intervals."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, stdtrit  # scipy.stats takes a second to import.


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% confidence interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.3g} ({self.low:.3g} to {self.high:.3g})"


@dataclass(frozen=True, eq=False)
class Performance:
    """How many colluders, and how many innocents, one decoder named in each trial."""

    colluders: int
    caught: NDArray[np.int64] = field(repr=False)
    framed: NDArray[np.int64] = field(repr=False)

    @property
    def named(self) -> Estimate:
        """Colluders named in a trial."""
        return _mean(self.caught, self.colluders)

    @property
    def innocents(self) -> Estimate:
        """Innocents named in a trial."""
        return _mean(self.framed, np.inf)

    @property
    def innocent_rate(self) -> Estimate:
        """The share of trials that named any innocent."""
        return _rate(self.framed > 0)

    @property
    def silent_rate(self) -> Estimate:
        """The share of trials that named nobody."""
        return _rate(self.caught + self.framed == 0)


def _mean(counts: NDArray[np.int64], most: float) -> Estimate:
    """Student's interval, at least as wide as one trial in the three that chance could hide."""
    mean, trials = float(counts.mean()), len(counts)
    margin = float(stdtrit(trials - 1, 0.975) * counts.std(ddof=1)) if trials > 1 else np.inf
    margin = max(margin / trials**0.5, 3 / trials)
    return Estimate(mean, max(mean - margin, 0.0), min(mean + margin, most))


def _rate(events: NDArray[np.bool_]) -> Estimate:
    """Clopper and Pearson's interval."""
    hits, misses = int(events.sum()), int((~events).sum())
    low = float(betaincinv(hits, misses + 1, 0.025)) if hits else 0.0
    high = float(betaincinv(hits + 1, misses, 0.975)) if misses else 1.0
    return Estimate(hits / len(events), low, high)
