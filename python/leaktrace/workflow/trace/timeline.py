"""Whose copy supplied which minutes of a leak."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from leaktrace.tracing import Codebook
from leaktrace.tracing.decode.turns import supplied
from leaktrace.workflow.verdicts import Finding, Turn

# Seconds of a leak that may go unread, as in a fade to black, without ending a turn.
_LONGEST_GAP = 10


def turns_in(finding: Finding, code: Codebook, accused: Sequence[int]) -> tuple[Turn, ...]:
    if not (accused and finding.reading and finding.reading.stretches):
        return ()
    stretches, turns = finding.reading.stretches, []
    present = supplied(code, finding.reading.pieces, accused)
    for user, row in zip(accused, present, strict=True):
        for is_turn, group in groupby(zip(row, stretches, strict=True), key=lambda pair: pair[0]):
            turn = None
            for _, stretch in group if is_turn else ():
                if turn is None or stretch.start > turn.end + _LONGEST_GAP:
                    turns.append(turn := Turn(user, stretch.start, stretch.end, stretch.work_start))
                turns[-1] = turn = replace(turn, end=stretch.end)
    return tuple(turns)
