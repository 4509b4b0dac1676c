"""Segments in 2 to 16 variants: the mechanism that films and streams share."""

import hashlib
from dataclasses import replace

import films
import numpy as np
import pytest

import leaktrace as lt
from leaktrace.media import medium_named
from leaktrace.media.protocol import MarkedTrack
from leaktrace.media.stream.encoding import encode
from leaktrace.media.stream.renditions import Quality
from leaktrace.media.variants import checked_variants, chosen_variants, variant_codewords
from leaktrace.media.video.mark.planning import plan_segments
from leaktrace.media.video.pattern import VideoLayout, VideoPattern, pattern_of
from leaktrace.progress import unwatched

KEY = lt.Key.from_seed(1)
AB = VideoLayout(9, 16, 2.0, 0.25, 1.0, segments=512)


def test_frozen_variants():
    """Copies marked long ago are read with these, and viewers' playlists follow from them."""
    codeword = (np.arange(2048)[None] % 5 < 2).astype(np.uint8)
    signs = [
        VideoPattern(replace(AB, variants=variants), KEY, 2048).signs(epoch, codeword)
        for variants in (4, 8, 16)
        for epoch in (0, 77)
    ]
    assert hashlib.sha256(np.array(signs, np.int8)).hexdigest()[:16] == "f13d41798adae14e"
    assert chosen_variants(codeword[0, :16], 16).tolist() == [3, 6, 12, 8]
    assert chosen_variants(codeword[0, :16], 8).tolist() == [3, 4, 1, 6, 0]
    weights = [replace(AB, at_joins=0.3).weights_at(time) for time in (4, 5, 5.875)]
    assert weights == [{2: 0.3}, {2: 1}, {2: pytest.approx(0.3 + 0.7 * 0.5**0.5)}]


def test_only_what_video_1_lacks_needs_the_new_marker():
    assert AB.marker_version == "video-1"
    assert list(AB.to_parameters()) == ["rows", "columns", "epoch", "fade", "strength", "segments"]
    more = replace(AB, variants=4)
    assert more.marker_version == replace(AB, at_joins=0.3).marker_version == "variants-1"
    assert VideoLayout.from_parameters(more.to_parameters()) == more
    with pytest.raises(lt.InputError, match="upgrade"):
        pattern_of(MarkedTrack(None, KEY, "variants-2", {}, np.zeros(8)))


@pytest.mark.parametrize("variants", [2, 4, 8, 16])
def test_the_chosen_variant_has_the_codewords_own_pattern(variants):
    codeword = np.random.default_rng(variants).integers(2, size=(1, 64), dtype=np.uint8)
    pattern = VideoPattern(replace(AB, segments=16, variants=variants), KEY, 64)
    for segment, choice in enumerate(chosen_variants(codeword[0], variants)[:16]):
        every = pattern.signs(segment, variant_codewords(variants, 64))
        assert len(np.unique(every, axis=0)) == variants
        assert np.array_equal(every[choice], pattern.signs(segment, codeword)[0])
        piece = pattern.read(segment, every[choice], np.ones(AB.tiles))
        assert np.array_equal(piece.evidence > 0, codeword[0, piece.positions])


def test_noise_fits_one_of_sixteen_variants_no_more_often_than_one_of_two():
    noise = np.random.default_rng(0).normal(size=(3000, *AB.tiles))
    shares = []
    for variants in (2, 16):
        pattern = VideoPattern(replace(AB, variants=variants), KEY, 2048)
        shares.append(np.mean([pattern.pilot_score(3, each, None) > 2 for each in noise]))
    assert 0.01 < shares[1] < 1.2 * shares[0] < 0.07


@pytest.mark.parametrize("variants", [0, 1, 3, 12, 32, 4.0, "4"])
def test_other_counts_are_refused(variants):
    with pytest.raises(lt.InputError, match="variants must be"):
        checked_variants(variants)


def test_a_stream_of_eight_variants_reads_as_the_codeword_that_chose_them(tmp_path):
    film = films.write(tmp_path / "film.mp4", films.scene(1, 4, size=(192, 144)))
    plan, parts = plan_segments(film, 1.0, unwatched, variants=8), []
    biases = np.full(plan.length, 0.5)
    track = MarkedTrack(film, KEY, plan.marker_version, plan.parameters, biases, plan.descriptor)
    encode(track, [(192, 144)], Quality(None, None), parts.append, 1, unwatched)
    *segments, init = parts
    assert all(len(set(part.variants)) == 8 for part in segments)
    assert all(len(set(map(len, part.variants))) == 1 for part in segments)

    codeword = np.random.default_rng(0).integers(2, size=plan.length, dtype=np.uint8)
    choices, leak = chosen_variants(codeword, 8), tmp_path / "leak.mp4"
    leak.write_bytes(b"".join([*init.variants, *(s.variants[choices[s.number]] for s in segments)]))
    soft = medium_named("stream").open_leak(leak).read(track).soft
    assert np.array_equal(soft[:12] > 0, codeword[:12])
    assert np.isnan(soft[12:]).all()
