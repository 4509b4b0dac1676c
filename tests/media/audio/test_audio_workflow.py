"""Through `mark`, `trace` and the report. A vault's key is random, so margins are wide."""

import numpy as np
import pytest

import leaktrace as lt

NAMES = ["ana", "ben", "cho", "dev"]
RATE = 16_000


@pytest.fixture
def sent(studio):
    original = studio.save("song.flac", studio.music(24, RATE, 1), RATE)
    result = lt.mark(original, NAMES, studio.folder / "out", vault=studio.folder / "vault")
    assert not result.refused
    return result, {copy.recipient.name: studio.load(copy.path) for copy in result.copies}


def test_a_splice_is_traced_and_reported(studio, sent):
    result, copies = sent
    spliced = np.hstack([copies["dev"][:, : 12 * RATE], copies["ben"][:, 12 * RATE :]])
    trace = lt.trace(studio.save("leak.mp3", spliced, RATE, b="64k"), vault=result.vault)
    turns = {each.recipient.name: trace.findings[0].turns_of(each) for each in trace.accused}
    assert sorted(turns) == ["ben", "dev"]
    assert turns["dev"][-1].end == pytest.approx(12, abs=2.5)
    assert turns["ben"][0].start == pytest.approx(12, abs=2.5)
    lt.write_report(trace, studio.folder / "report.html")
    page = (studio.folder / "report.html").read_text("utf-8")
    assert "as a spectrogram from 0:00" in page
    assert "Whose copy supplied which minutes" in page


def test_a_few_seconds_of_a_copy_cannot_be_marked_again(studio, sent):
    result, copies = sent
    other = studio.music(40, RATE, 1, seed=1)
    mix = np.hstack(
        [other[:, : 25 * RATE], copies["cho"][:, 5 * RATE : 8 * RATE], other[:, 25 * RATE :]]
    )
    again = lt.mark(
        studio.wav("mix.wav", mix, RATE), NAMES, studio.folder / "out", vault=result.vault
    )
    assert "it carries the mark of a copy of song.flac" in again.refused[0].reason


def test_an_interrupted_run_leaves_no_partial_copy_and_resumes(studio):
    original = studio.save("song.flac", studio.music(6, RATE, 1), RATE)
    out, vault = studio.folder / "out", studio.folder / "vault"

    def interrupt(done, total):
        if total == len(NAMES) and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lt.mark(original, NAMES, out, vault=vault, progress=interrupt)
    assert all(studio.load(path).shape == (1, 6 * RATE) for path in out.rglob("*.flac"))
    copies = lt.mark(original, NAMES, out, vault=vault).copies
    assert [each.recipient.name for each in lt.trace(copies[2].path, vault=vault).accused] == [
        "cho"
    ]
