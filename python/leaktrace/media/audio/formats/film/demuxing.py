"""Reading one sound track out of a film, without the others."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, cast

from av import AudioFrame, AudioStream, Packet
from av.stream import Discard

from leaktrace.media.audio.formats.film.decoding import TrackDecoder
from leaktrace.media.containers import open_with_every_track
from leaktrace.media.protocol import UnmarkableError

_FIRST_PACKETS = 200
_MOST_LOST_SHARE = 0.05


class StoredPacket(NamedTuple):
    data: bytes
    samples: int


@contextmanager
def _opened(film: Path, stream: int) -> Iterator[tuple[AudioStream, Iterator["Packet[Any]"]]]:
    with open_with_every_track(film) as container:
        for other in container.streams:
            if other.index != stream:
                other.discard = Discard.all
        track = cast(AudioStream, container.streams[stream])
        yield track, (packet for packet in container.demux(track) if packet.size)


def first_packets(film: Path, stream: int) -> list[StoredPacket]:
    """Those that can be decoded. They show how the track was coded."""
    found = []
    with _opened(film, stream) as (track, packets):
        decoder = TrackDecoder(track)
        for packet in islice(packets, _FIRST_PACKETS):
            lost = decoder.lost_samples
            if (decoded := decoder.decode(packet)) and decoder.lost_samples == lost:
                found.append(StoredPacket(bytes(packet), decoded.samples))
    if not found:
        raise UnmarkableError("it is empty, or too damaged to be decoded")
    return found


def decoded_frames(film: Path, stream: int) -> Generator[AudioFrame, None, None]:
    with _opened(film, stream) as (track, packets):
        decoder, samples = TrackDecoder(track), 0
        for decoded in filter(None, map(decoder.decode, packets)):
            samples += decoded.samples
            yield from decoded.frames
    if decoder.lost_samples > _MOST_LOST_SHARE * samples:
        raise UnmarkableError("much of it is damaged")


def packet_sizes(film: Path, stream: int) -> Iterator[int]:
    with _opened(film, stream) as (_, packets):
        yield from (packet.size for packet in packets)
