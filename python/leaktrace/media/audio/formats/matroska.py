"""Opus and FLAC in Matroska and WebM."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from av import AudioStream
from av.stream import AttachmentStream, Stream

from leaktrace.media.audio.formats.flac import flac_depth
from leaktrace.media.audio.formats.form import Form, Write
from leaktrace.media.containers import copy_labels, open_container, start_copy
from leaktrace.media.protocol import UnmarkableError


class Matroska(Form):
    def examine(self, track: AudioStream) -> None:
        with self.path.open("rb") as file:
            self.muxer = "webm" if b"webm" in file.read(64) else "matroska"
        if self.codec == "flac":
            self.bits = flac_depth(track.codec_context.extradata or b"")
        for other in track.container.streams:
            kind = other.metadata.get("mimetype", "")
            if other.index != track.index and not kind.startswith(("image/", "text/")):
                raise UnmarkableError(f"copies could not keep its {other.type} track: remove that")

    @contextmanager
    def writer(self, file: BinaryIO, bit_rate: int) -> Iterator[Write]:
        with (
            open_container(self.path) as source,
            start_copy(source, file, self.muxer) as copy,
            self.muxing(copy, bit_rate) as write,
        ):
            copy_labels(source.streams.audio[0], copy.streams[0])
            for each in source.streams:
                if each.type != "audio":
                    name, kind = each.metadata["filename"], each.metadata["mimetype"]
                    copy.add_attachment(name, kind, self._attached(each))
            yield write

    def _attached(self, stream: Stream) -> bytes:
        if isinstance(stream, AttachmentStream):
            return stream.data
        # FFmpeg presents an attached picture as a video of one packet, which comes first.
        with open_container(self.path) as source:
            return bytes(next(source.demux(source.streams[stream.index])))
