import av
import films

import leaktrace as lt


def test_a_short_recording_is_too_short_to_tell_but_a_whole_master_is_unmarked(run):
    frames = list(films.scene(1, 20, pan=1))
    films.write("film.mp4", frames)
    assert run("stream", "package", "film.mp4", "--out", "site", "--segment-seconds", 1).code == 0
    with lt.stream.Issuer("film.mp4") as issuer:
        playlist = f"site/{issuer.write_playlist('ana', 'site')}"
    with av.open(playlist) as player:
        played = [picture.to_ndarray(format="rgb24") for picture in player.decode(video=0)]
    films.write("part.mp4", played[:80])
    films.write("whole.mp4", played)

    part, whole, master = lt.trace(["part.mp4", "whole.mp4", "film.mp4"], false_accusation=1e-20)
    assert [each.reason for each in (part, whole, master)] == ["too-short", "too-short", "unmarked"]
    assert [each.outcome for each in (part, master)] == ["inconclusive", "no-mark"]
    assert (part.more_needed.segments, part.more_needed.seconds) == (12, 12)
    assert whole.more_needed.segments == 0
    said = run("trace", "part.mp4", "--false-accusation", 1e-20).out
    assert "too short to tell whether it is marked. That would take about 12 more segments" in said
