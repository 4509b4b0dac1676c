"""The sender's side: a marked work, and how much of its mark a leak still shows.

It uses the media protocol alone, so it serves any marker version.
"""

import math
import tempfile
from pathlib import Path

import numpy as np

import leaktrace as lt
from leaktrace import media
from leaktrace.workflow.search import FIRST_ROUND
from leaktrace.workflow.strength import colluders_withstood

RECIPIENTS = 100


class Work:
    """The first track of an original, marked for 100 recipients. Files go into `folder`."""

    def __init__(self, original, folder, key, plan=None):
        self.original, self.folder = original, Path(tempfile.mkdtemp(dir=folder))
        self._key = key
        self.medium = medium = media.medium_for(original)
        self.plan = plan = plan or medium.plan(original, next(iter(medium.tracks(original))))
        self._code = lt.Codebook.tardos(key, users=RECIPIENTS, length=plan.length)
        facts = plan.marker_version, plan.parameters, self._code.biases, plan.descriptor
        self._track = media.MarkedTrack(original, key.derive("carriers"), *facts)
        self._marker = medium.open_marker([self._track])

    @property
    def withstands(self):
        """The number of colluders that `mark` reports."""
        tuned_for = self._code.max_colluders
        return colluders_withstood(RECIPIENTS, self.plan.length, self.plan.snr_db, tuned_for)

    def copy(self, user):
        path = self.folder / f"copy-{user}{self.original.suffix}"
        with path.open("w+b") as file:
            self._marker.write_copies([self._code.codewords([user])], [file])
        return path

    def imitation(self, copy, number=0):
        """A work whose original is a copy of this one, under a key of the remover's own.

        The remover is given this work's plan, which they could nearly work out from their copy.
        """
        return Work(copy, self.folder, self._key.derive("remover", str(number)), self.plan)

    def read(self, leak):
        """Soft symbols, all erased if the leak is not recognised."""
        reading = self.medium.open_leak(leak).read(self._track)
        return reading.soft if reading else np.full(self.plan.length, np.nan)

    def score(self, soft, user):
        """The root of the total signal-to-noise ratio, negative if the mark is inverted."""
        agreement = np.nan_to_num(soft) * (2.0 * self._code.codewords([user])[0] - 1)
        return math.sqrt(len(soft)) * float(agreement.mean() / (agreement.std() + 1e-12))

    def accused(self, soft):
        if np.isnan(soft).all():
            return set()
        verdict = lt.decode(self._code, soft, threads=1, values="soft", attempts=FIRST_ROUND)
        return set(verdict.accused)
