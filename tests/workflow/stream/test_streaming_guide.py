"""docs/streaming.md runs as written, with FFmpeg as the viewer's player."""

import re
import shlex
from itertools import chain
from pathlib import Path

import films

GUIDE = (Path(__file__).parents[3] / "docs" / "streaming.md").read_text("utf-8")
RATE = 3


def test_from_a_film_to_a_traced_recording(run, serve, record):
    scenes = (films.scene(seed, 24 * RATE / films.RATE, pan=1) for seed in range(9))
    films.write("film.mp4", chain(*scenes), rate=RATE)
    Path("viewers.csv").write_text("viewer\n" + "\n".join(f"user-{n}" for n in range(200)))

    printed = {}
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", GUIDE, re.DOTALL):
        if language == "python":
            exec(block, {})
            continue
        for line in re.findall(r"^leaktrace (.*)", block, re.MULTILINE):
            if line.startswith("trace"):
                # Started late, with a gap, scaled, and encoded again.
                address = f"{serve('site')}/{printed['--playlists'].strip()}"
                record(
                    address,
                    "recording.mp4",
                    keep=lambda number: number >= 20 and not 300 <= number < 340,
                    scale=0.75,
                )
            if line.startswith("decode"):
                Path("symbols.csv").write_text("\n".join(printed["--codewords"].strip()[2:]))
            result = run(*(words := shlex.split(line, comments=True)))
            assert result.code == 0, result.err + result.out
            printed |= dict.fromkeys(words, result.out)

    assert "108 segments" in printed["package"]
    for command in ("trace", "decode"):
        assert re.findall(r"^  (\S+)  \(false", printed[command], re.MULTILINE) == ["ana"]
