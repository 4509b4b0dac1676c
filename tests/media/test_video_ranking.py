"""Ranking a leak against several films."""

import av
import films
import pytest

from leaktrace import media
from leaktrace.media.video.formats.frames import Frame
from leaktrace.media.video.index import Indexer
from leaktrace.media.video.read.ranking import FilmIndexes


class Counted(list):
    """Descriptors that note which of them are fetched."""

    def __init__(self, descriptors):
        super().__init__(descriptors)
        self.fetched = []

    def __getitem__(self, number):
        self.fetched.append(number)
        return super().__getitem__(number)


@pytest.fixture
def descriptors():
    def describe(seed):
        frame = Frame(0.0, av.VideoFrame.from_ndarray(next(films.scene(seed, 1)), "rgb24"))
        (indexer := Indexer(frame)).add(frame)
        return indexer.finished(1.0).to_bytes()

    return Counted(map(describe, (1, 2, 3)))


def test_each_index_is_parsed_once_for_all_frames(descriptors, tmp_path):
    path = films.write(tmp_path / "leak.mp4", films.scene(2, 1))
    ranked = media.medium_named("video").open_leak(path).rank(descriptors, 3)
    assert ranked[0].index == 1
    assert descriptors.fetched == [0, 1, 2]


def test_indexes_past_the_memory_limit_are_still_searched(descriptors):
    indexes = FilmIndexes(descriptors, most_bytes=max(map(len, descriptors)))
    assert len([*indexes, *indexes]) == 6
    assert descriptors.fetched == [0, 1, 2, 1, 2]
