"""The result of a trace."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leaktrace.media import Reading
from leaktrace.vault import Issue, PastTrace, Person, Work
from leaktrace.workflow.wording import cautions


@dataclass(frozen=True)
class Turn:
    """A part of a leak that a named person's copy seems to be in. Times are in seconds."""

    user: int
    start: float
    end: float
    work_start: float
    """Where in the work it begins."""


@dataclass(frozen=True)
class Evidence:
    """One leaked file, and the work that it shows, if any."""

    path: Path
    sha256: str
    work: Work | None
    reading: Reading | None = field(repr=False)
    inherited: Work | None = None
    """A work whose mark is in `host`'s original, and so says nothing of who leaked this."""
    host: Work | None = None
    unexamined: int = 0
    """Later originals that were not examined for a pasted copy of `work`."""
    turns: tuple[Turn, ...] = ()
    """For a film or a recording. They are estimates, and no bound rests on them."""

    def turns_of(self, accused: "Accused") -> list[Turn]:
        return [turn for turn in self.turns if turn.user == accused.user]


@dataclass(frozen=True)
class Accused:
    """Someone whose copy was a source of the leak."""

    recipient: Person
    false_accusation_bound: float
    """The smallest chance of naming any innocent at which this trace still names them."""
    copies: list[tuple[Work, Issue]]
    user: int
    """Their row in the code."""


@dataclass(frozen=True)
class MoreNeeded:
    """How much more of a leak it would take to tell whether it is marked. These are estimates."""

    factor: float
    """How many times as much as there is. It is infinite if nothing was read."""
    positions: int | None = None
    """Of a code that another detector reads."""
    segments: int | None = None
    """Of a stream. For a recording of one, it is no more than the rest of the stream."""
    seconds: int | None = None

    def to_dict(self) -> dict[str, Any]:
        factor = math.ceil(10 * self.factor) / 10 if math.isfinite(self.factor) else None
        return asdict(self) | {"factor": factor}


@dataclass(frozen=True)
class Trace:
    """The verdict on one leak, or on several from the same source."""

    outcome: str
    """One of "traced", "inconclusive" or "no-mark". `reason` says more of the last two."""
    accused: list[Accused]
    """Strongest evidence first."""
    leaks: list[Evidence]
    false_accusation: float
    works_tried: int
    traced: str
    """When, in UTC."""
    recipients: int = 0
    """Everyone who was issued a codeword in the works found."""
    attack: str | None = None
    colluders: int | None = None
    """How many copies the leak seems to be made from, if there is evidence of their number."""
    snr_db: float | None = None
    unnamed_remain: bool = False
    chain_agreement: float | None = None
    """1 if independent searches found the same people, and 0 if they found different ones."""
    earlier: list[tuple[Work, PastTrace]] = field(default_factory=list, repr=False)
    recorded: bool = True
    """False if the vault could not be written to, so that later reports will not list this."""
    accused_scores: NDArray[np.float64] = field(default_factory=lambda: np.empty(0), repr=False)
    other_scores: NDArray[np.float64] = field(default_factory=lambda: np.empty(0), repr=False)
    """Sorted, so that they belong to nobody. Both are in an innocent's standard deviations."""
    notes: tuple[str, ...] = ()
    """Plain sentences that bear on the verdict. They are shown among its cautions."""
    decoder_reason: str | None = field(default=None, repr=False)
    """Why the decoder named nobody. `reason` also allows for names that were withheld later."""
    more_needed: MoreNeeded | None = None
    """If there is too little of the leak to tell whether it is marked."""

    @property
    def reason(self) -> str | None:
        """Why nobody is named. docs/sending.md lists the values."""
        if self.accused:
            return None
        if any(leak.inherited for leak in self.leaks):
            return "reused-copy"
        if self.more_needed:
            return "too-short"
        return self.decoder_reason or ("reused-copy" if self.recipients else "no-original")

    @property
    def works(self) -> list[Work]:
        return list({leak.work.id: leak.work for leak in self.leaks if leak.work}.values())

    def to_dict(self) -> dict[str, Any]:
        """What `leaktrace trace --json` prints."""
        return {
            "outcome": self.outcome,
            "reason": self.reason,
            "more_needed": self.more_needed and self.more_needed.to_dict(),
            "accused": [
                {
                    "recipient": each.recipient.name,
                    "false_accusation_bound": each.false_accusation_bound,
                    "email": each.recipient.email,
                    "id": each.recipient.id,
                    "user": each.user,
                    "former_names": list(each.recipient.former_names),
                    "copies": [
                        {"work": work.id, "issued": issue.issued, "sha256": list(issue.copy_hashes)}
                        for work, issue in each.copies
                    ],
                }
                for each in self.accused
            ],
            "leaks": [
                {
                    "path": str(leak.path),
                    "sha256": leak.sha256,
                    "work": leak.work and {"id": leak.work.id, "name": leak.work.name},
                    "alignment": leak.reading and dict(leak.reading.facts),
                    "inherited_mark": leak.inherited
                    and leak.host
                    and {"of": leak.inherited.id, "in": leak.host.id},
                    "later_works_unexamined": leak.unexamined,
                    "turns": [
                        {
                            "recipient": each.recipient.name,
                            "user": each.user,
                            "start": round(turn.start, 2),
                            "end": round(turn.end, 2),
                            "work_start": round(turn.work_start, 2),
                        }
                        for each in self.accused
                        for turn in leak.turns_of(each)
                    ],
                }
                for leak in self.leaks
            ],
            "false_accusation": self.false_accusation,
            "recipients": self.recipients,
            "works_tried": self.works_tried,
            "attack": self.attack,
            "colluders": self.colluders,
            "snr_db": self.snr_db,
            "unnamed_remain": self.unnamed_remain,
            "chain_agreement": self.chain_agreement,
            "earlier_traces": len(self.earlier),
            "cautions": cautions(self),
        }
