"""Whose copy supplied which minutes of a leak."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from leaktrace.tracing import Codebook
from leaktrace.tracing.decode.turns import supplied
from leaktrace.workflow.verdicts import Evidence, Turn

# Seconds of a leak that may go unread, as in a fade to black, without ending a turn.
_LONGEST_GAP = 10


def with_turns(leak: Evidence, codes: Mapping[str, Codebook], accused: Sequence[int]) -> Evidence:
    if not (accused and leak.work and leak.reading and leak.reading.stretches):
        return replace(leak, turns=())
    stretches, turns = leak.reading.stretches, []
    present = supplied(codes[leak.work.id], leak.reading.pieces, accused)
    for user, row in zip(accused, present, strict=True):
        for is_turn, group in groupby(zip(row, stretches, strict=True), key=lambda pair: pair[0]):
            turn = None
            for _, stretch in group if is_turn else ():
                if turn is None or stretch.start > turn.end + _LONGEST_GAP:
                    turns.append(turn := Turn(user, stretch.start, stretch.end, stretch.work_start))
                turns[-1] = turn = replace(turn, end=stretch.end)
    return replace(leak, turns=tuple(turns))
