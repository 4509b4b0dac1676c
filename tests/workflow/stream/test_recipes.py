"""The files in examples/streaming, run with the real programs. Each test needs its own."""

import base64
import http.client
import io
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import av
import cbor2
import films
import m3u8
import pytest

import leaktrace as lt

EXAMPLES = Path(__file__).parents[3] / "examples" / "streaming"
NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
NJS = Path("/usr/lib/nginx/modules/ngx_http_js_module.so")
PACKAGER = shutil.which("packager")
KEY_ID, KEY = bytes(range(16)).hex(), bytes(range(16, 32)).hex()


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    frames = films.scene(1, 2, size=(128, 96))
    film = films.write(folder / "film.mp4", frames, tune=films.sound("aac", 2))
    origin, vault = folder / "root" / "film", folder / "vault"
    options = {"layout": "edge", "dash": True, "segment_seconds": 0.5, "threads": 1}
    lt.stream.package(film, origin, vault=vault, **options)
    return SimpleNamespace(origin=origin, vault=vault)


@pytest.fixture
def nginx(made):
    """Gives a function that fetches a path from it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for name in ("origin.conf", "pace_info.js"):
        shutil.copy(EXAMPLES / name, name)
    buffers = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    Path("nginx.conf").write_text(
        f"load_module {NJS}; daemon off; master_process off; pid nginx.pid; events {{}}"
        f" http {{ {''.join(f'{each}_temp_path {each}; ' for each in buffers)}"
        " access_log access.log; gzip on; gzip_types *;"
        f" server {{ listen 127.0.0.1:{port};"
        f' root "{made.origin.parent}"; include origin.conf; }} }}'
    )

    def fetch(path):
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", f"/film/{path}", headers={"Accept-Encoding": "gzip"})
            response = connection.getresponse()
            return response.status, dict(response.getheaders()), response.read()

    command = [NGINX, "-p", Path.cwd(), "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as server:
        try:
            while server.poll() is None:
                with suppress(ConnectionRefusedError):
                    fetch("index.m3u8")
                    break
                time.sleep(0.02)
            yield fetch
        finally:
            server.terminate()


@pytest.mark.skipif(not (NGINX and NJS.exists()), reason="needs nginx and its njs module")
def test_nginx_is_an_origin_as_etsi_has_it(made, nginx):
    for path, kind in {
        "index.m3u8": "application/vnd.apple.mpegurl",
        "index.mpd": "application/dash+xml",
        "init_96p.mp4": "video/mp4",
        "sound/sound1_0.m4s": "video/mp4",
    }.items():
        status, headers, _ = nginx(path)
        assert (status, headers["Content-Type"]) == (200, kind)
        assert "WMPaceInfoEgress" not in headers

    for position, segment in enumerate(m3u8.loads(nginx("96p.m3u8")[2].decode()).segments):
        _, headers, sidecar = nginx(f"WMPaceInfo/{segment.uri}")
        assert headers["Content-Type"] == "application/cbor"
        assert cbor2.loads(sidecar) == {1: 1, 2: [{6: position}]}
        (_, first, a), (_, second, b) = (nginx(f"{variant}/{segment.uri}") for variant in "ab")
        assert a == (made.origin / "a" / segment.uri).read_bytes() != b
        assert first | {"Date": ""} == second | {"Date": ""}
        assert base64.urlsafe_b64decode(first["WMPaceInfoEgress"] + "==") == sidecar
        assert (first["Content-Type"], first["Cache-Control"]) == ("video/mp4", "no-transform")
        assert not {"ETag", "Content-Encoding"} & set(first)
    assert position == 3
    assert nginx("a/video_segment_96p_9.m4s")[0] == 404
    assert nginx("a/")[2] == b""
    assert "/a/video" not in Path("access.log").read_text()


def played(folder, rendition, names, **options):
    parts = [f"init_{rendition}.mp4", *names]
    content = io.BytesIO(b"".join((folder / each).read_bytes() for each in parts))
    with av.open(content, options=options) as player:
        return [(round(each.time, 3), each.to_ndarray().tobytes()) for each in player.decode()]


@pytest.mark.skipif(not PACKAGER, reason="needs Shaka Packager")
def test_shaka_packager_encrypts_variants_that_still_splice_and_look_alike(made):
    Path("key").write_text(f"{KEY_ID} {KEY}\n")
    script = [sys.executable, EXAMPLES / "encrypt.py", made.origin, "out", "--vault", made.vault]
    subprocess.run([*script, "--key-file", "key", "--key-uri", "/key"], check=True)
    out = Path("out")
    for name, variants in (("96p", "abba"), ("sound1", None)):
        playlist = m3u8.loads((out / f"{name}.m3u8").read_text())
        assert [key.method for key in playlist.keys] == ["SAMPLE-AES"]
        names = [each.uri for each in playlist.segments]
        if variants:
            names = [f"{variant}/{each}" for variant, each in zip(variants, names, strict=True)]
        clear = played(made.origin, name, names)
        assert played(out, name, names, decryption_key=KEY) == clear
        with suppress(av.FFmpegError):
            assert played(out, name, names, decryption_key=KEY_ID) != clear
    for path in out.glob("a/*.m4s"):
        a, b = path.stat(), (out / "b" / path.name).stat()
        assert (a.st_size, a.st_mtime) == (b.st_size, b.st_mtime)
    assert len(ElementTree.parse(out / "index.mpd").findall(".//{*}ContentProtection")) == 2
