"""DASH, subtitles, a cap on the bit rate, and more variants than two."""

import re
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import av
import films
import m3u8
import pytest

import leaktrace as lt
from leaktrace.media.stream.subtitles import cue_text

SMALL = {"segment_seconds": 0.5, "threads": 1}
CUES = [(0.5, 1.25, "<i>Olá</i>, R&D\nsecond line"), (2, 9, "1 < 2 --> 3")]
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")


def with_subtitles(container, video):
    """And with sound."""
    track = container.add_mux_stream("subrip")
    track.time_base = Fraction(1, 1000)
    track.metadata.update(language="por", title='<"Legendas">')
    packets = films.sound("aac", 3)(container, video)
    for start, end, text in CUES:
        packets.append(packet := av.Packet(text.encode()))
        packet.stream, packet.time_base = track, Fraction(1, 1000)
        packet.pts = packet.dts = round(1000 * start)
        packet.duration = round(1000 * (end - start))
    return packets


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, said = tmp_path_factory.mktemp("options"), []
    film = films.write(folder / "f.mkv", films.scene(1, 3, size=(128, 96)), tune=with_subtitles)
    options = {"heights": [64, 96], "variants": 8, "dash": True, "vault": folder / "vault", **SMALL}
    site = lt.stream.package(film, folder / "site", notify=said.append, **options)
    issuer = lt.stream.Issuer(site.work, vault=folder / "vault")
    ana = issuer.write_playlist("ana", site.folder)
    return SimpleNamespace(film=film, options=options, site=site, issuer=issuer, ana=ana, said=said)


def test_the_manifest_lists_the_segments_of_the_playlists(made):
    folder = (made.site.folder / made.ana).parent
    found = ElementTree.parse(folder / "index.mpd").findall(".//{*}Representation")
    assert [each.get("id") for each in found] == ["96p", "64p", "sound1", "subtitles1"]
    for rendition, where in zip(found, (folder, folder, made.site.folder), strict=False):
        hls = m3u8.loads((where / f"{rendition.get('id')}.m3u8").read_text()).segments
        listed = [folder / each.get("media") for each in rendition.findall(".//{*}SegmentURL")]
        assert [each.resolve() for each in listed] == [(where / each.uri).resolve() for each in hls]
        steps = rendition.findall(".//{*}S")
        seconds = [int(s.get("d")) / 1e6 for s in steps for _ in range(int(s.get("r")) + 1)]
        assert seconds == pytest.approx([each.duration for each in hls], abs=1e-5)
        parts = folder / rendition.find(".//{*}Initialization").get("sourceURL"), listed[0]
        Path("first.mp4").write_bytes(b"".join(each.read_bytes() for each in parts))
        with av.open("first.mp4") as player:
            first = next(player.demux())
            assert float(first.pts * first.time_base) == pytest.approx(
                int(steps[0].get("t")) / 1e6, abs=1e-4
            )
    assert (folder / found[3].findtext("{*}BaseURL")).read_text("utf-8").startswith("WEBVTT\n\n")


@needs_ffmpeg
def test_ffmpeg_shows_the_same_frames_by_dash_as_by_hls(made, serve):
    def hashes(address):
        command = ["ffmpeg", "-v", "error", "-i", address, "-map", "0:v:0", "-f", "framemd5", "-"]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return re.findall(r"[0-9a-f]{32}", printed)

    address = f"{serve(made.site.folder)}/{made.ana}"
    shown = hashes(address.replace("index.m3u8", "index.mpd"))
    assert len(shown) == 3 * films.RATE
    assert shown == hashes(address.replace("index", "96p"))


def test_manifests_have_one_size_and_are_looked_up(made):
    texts = [list(made.issuer.playlists(f"user-{n}").values())[-1] for n in range(20)]
    assert len(set(map(len, texts))) == 1
    with_digits = next(n for n, text in enumerate(texts) if re.search(r"<!-- \w{40}0*[1-9]", text))
    (holder,) = lt.stream.look_up(texts[with_digits], vault=made.options["vault"]).holders
    assert holder.viewer.id == f"user-{with_digits}"


def test_subtitles_are_webvtt_at_their_times(made):
    assert not [each for each in made.said if "subtitles" in each]
    master = m3u8.loads((made.site.folder / made.ana).read_text("utf-8"))
    (track,) = (each for each in master.media if each.type == "SUBTITLES")
    assert track.language == "pt"
    assert {each.stream_info.subtitles for each in master.playlists} == {track.group_id}
    playlist = (made.site.folder / made.ana).parent / track.uri
    (segment,) = m3u8.loads(playlist.read_text()).segments
    assert (playlist.parent / segment.uri).read_text("utf-8") == (
        "WEBVTT\nX-TIMESTAMP-MAP=MPEGTS:90000,LOCAL:00:00:00.000\n"
        "\n00:00:00.500 --> 00:00:01.250\n<i>Olá</i>, R&amp;D\nsecond line\n"
        "\n00:00:02.000 --> 00:00:03.000\n1 &lt; 2 --&gt; 3\n"
    )


@pytest.mark.parametrize(
    ("event", "text"),
    [
        (r"{\an8\fs20\b1}a{\i1}b{\r}c", "<b>a</b><i><b>b</b></i>c"),
        (r"a\N\N{\p1}m 0 0 l 9 9{\p0}b{\blur3\bord2\pos(1,2)}c", "a\nbc"),
        (r"\{{}a} {b} <script>", "{a} {b} &lt;script&gt;"),
    ],
)
def test_styling_goes_and_text_stays_text(event, text):
    assert cue_text(event) == text
    assert cue_text("{note}" + event, has_comments=True) == text.replace("{b}", "")


def test_lost_subtitles_and_variants_are_written_again(made):
    copy = shutil.copytree(made.site.folder, Path("copy"))
    lost = [copy / "subtitles1.vtt", next(copy.glob("segments/*.m4s"))]
    sizes = [path.stat().st_size for path in lost]
    for path in lost:
        path.unlink()
    lt.stream.package(made.film, copy, **made.options)
    assert [path.stat().st_size for path in lost] == sizes


def test_all_variants_look_alike_and_the_codeword_chooses_among_them(made):
    assert len(list(made.site.folder.glob("segments/*.m4s"))) == 2 * 6 * 8
    chosen = {}
    for viewer in map(str, range(40)):
        symbols = made.issuer.codeword(viewer)[:18].reshape(6, 3).tolist()
        names = re.findall(r"segments/\S+", list(made.issuer.playlists(viewer).values())[1])
        for segment, (name, carried) in enumerate(zip(names, symbols, strict=True)):
            assert chosen.setdefault((segment, *carried), name) == name
    assert len(set(chosen.values())) == len(chosen) > 18
    for segment in range(6):
        files = [
            (made.site.folder / name).stat() for at, name in chosen.items() if at[0] == segment
        ]
        assert len({(each.st_size, each.st_mtime_ns) for each in files}) == 1


def test_an_edge_stays_with_two_variants(made):
    keys = lt.stream.TokenKeys(bytes(32), bytes(range(32)))
    with pytest.raises(lt.InputError, match="between two"):
        made.issuer.token("ana", keys, expires_in=9)
    for changed, message in (
        ({"layout": "edge"}, "between two"),
        ({"variants": 3}, "2, 4, 8 or 16"),
        ({"variants": 2}, "in 8 variants"),
        ({"max_rate": 0}, "max_rate"),
    ):
        with pytest.raises(lt.InputError, match=message):
            lt.stream.package(made.film, "new", **made.options | changed)


def test_the_crf_and_the_cap_take_effect_and_a_harsh_cap_is_reported():
    films.write("film.mp4", films.scene(1, 3, pan=3))

    def package(out, cap, crf=None):
        said = []
        options = {"segment_seconds": 1, "crf": crf, "threads": 1, "notify": said.append}
        lt.stream.package("film.mp4", out, layout="edge", max_rate=cap, **options)
        peak = max(8 * path.stat().st_size / 1000 for path in Path(out).glob("[ab]/*.m4s"))
        return peak, any("loses much of the mark" in each for each in said)

    free, _ = package("free", None)
    peak, is_harsh = package("capped", cap := round(0.7 * free))
    assert (cap / 2 < peak <= cap, is_harsh) == (True, False)
    assert package("starved", 20)[1]
    assert package("coarse", None, crf=28)[0] < 0.7 * free
