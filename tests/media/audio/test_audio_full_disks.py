import errno
import io
import re
import tempfile

import pytest

from leaktrace import media

AUDIO = media.medium_named("audio")


class SmallDisk(io.BytesIO):
    def write(self, data):
        if self.tell() + memoryview(data).nbytes > 6000:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().write(data)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.aac", "a.m4a", "a.ogg", "a.webm"])
def test_a_disk_that_fills_during_copies_gives_one_error(studio, capfd, name):
    recording = studio.register(studio.save(name, studio.music(3, 48_000, 1), 48_000))
    codewords = recording.code.codewords([0, 1])
    # A buffered file fails again at each later seek, as it tries to write what it still holds.
    files = [io.BufferedRandom(SmallDisk(), 1024) for _ in codewords]
    with pytest.raises(OSError, match="No space left"):
        AUDIO.open_marker([recording.marked]).write_copies([codewords], files)
    assert capfd.readouterr().err == ""
    for file in files:
        file.raw.close()


def test_a_full_temporary_folder_is_named(studio, track, monkeypatch):
    recording, _ = track
    monkeypatch.setattr(tempfile, "tempdir", str(studio.folder))
    monkeypatch.setattr(tempfile, "TemporaryFile", SmallDisk)
    with pytest.raises(OSError, match=re.escape(f"the temporary folder {studio.folder} cannot")):
        recording.read(recording.marked.original)
