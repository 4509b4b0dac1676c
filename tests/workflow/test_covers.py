from pathlib import Path

import mutagen.flac
import numpy as np
import soundfile
from PIL import Image

import leaktrace as lt
from leaktrace.workflow.demo import draw_landscape


def test_a_copy_used_as_cover_art_is_traced():
    Image.fromarray(draw_landscape(320, 240)).save("art.png")
    lt.mark("art.png", ["Ana", "Ben"], "out")
    soundfile.write("song.flac", np.zeros(16_000), 16_000)
    song, cover = mutagen.flac.FLAC("song.flac"), mutagen.flac.Picture()
    cover.mime, cover.data = "image/png", Path("out/Ben/art.png").read_bytes()
    song.add_picture(cover)
    song.save()
    assert [each.recipient.name for each in lt.trace("song.flac").accused] == ["Ben"]
