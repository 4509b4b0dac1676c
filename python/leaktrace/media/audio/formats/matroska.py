"""Opus and FLAC in Matroska and WebM."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from av import AudioStream
from av.stream import AttachmentStream

from leaktrace.media.audio.formats.flac import flac_depth
from leaktrace.media.audio.formats.form import Form, Write
from leaktrace.media.containers import copy_labels, covers_in, open_container, start_copy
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
        covers = covers_in(self.path)
        with (
            open_container(self.path) as source,
            start_copy(source, file, self.muxer) as copy,
            self.muxing(copy, bit_rate) as write,
        ):
            copy_labels(source.streams.audio[0], copy.streams[0])
            for each in source.streams:
                if each.type != "audio":
                    name, kind = each.metadata["filename"], each.metadata["mimetype"]
                    data = each.data if isinstance(each, AttachmentStream) else covers[each.index]
                    copy.add_attachment(name, kind, data)
            yield write
