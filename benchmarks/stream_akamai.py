"""Plays a package through Akamai's watermarking module and examples/streaming/akamai/main.js.

    python benchmarks/stream_akamai.py MODULE

MODULE is a folder with media-delivery-watermarking.js and the files that it imports, from
akamai/edgeworkers-examples. Node runs them on loopback, with akamai_edge.mjs standing in for the
EdgeWorkers runtime.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch
from urllib.error import HTTPError
from urllib.request import urlopen

import av
from stream_tracing import films, serving

import leaktrace as lt

HERE = Path(__file__).parent
SIGNING, PATTERN = os.urandom(32), os.urandom(32)
# The runtime's own modules, which the bundle imports by these names.
BUILT_IN = ("crypto", "encoding", "http-request", "log", "streams")


def bundle(module: Path, folder: Path) -> Path:
    shutil.copytree(module, folder)
    shutil.copy(HERE.parent / "examples" / "streaming" / "akamai" / "main.js", folder)
    shutil.copy(HERE / "akamai_edge.mjs", folder)
    (folder / "package.json").write_text('{"type": "module"}')
    for script in folder.glob("*.js"):
        text = script.read_text("utf-8")
        for name in BUILT_IN:
            text = text.replace(f'from "{name}"', 'from "./akamai_edge.mjs"')
        script.write_text(text, "utf-8")
    return folder / "akamai_edge.mjs"


def fetched(address: str) -> bytes | int:
    try:
        with urlopen(address) as response:
            return response.read()
    except HTTPError as error:
        return error.code


def outcomes(edge: str, package: lt.stream.Package) -> dict[str, bool]:
    keys = lt.stream.TokenKeys(SIGNING, PATTERN, dialect="akamai")
    issuer, found = lt.stream.Issuer(package.work), {}
    names = [f"video_segment_96p_{number}.m4s" for number in range(package.segments)]
    for viewer in ("ana", "ben", "cy"):
        root = f"{edge}/wmt:{issuer.token(viewer, keys, expires_in=600)}"
        found[f"{viewer} gets their variant of all {len(names)} segments"] = all(
            fetched(f"{root}/{name}") == (package.folder / "ab"[symbol] / name).read_bytes()
            for name, symbol in zip(names, issuer.codeword(viewer), strict=False)
        )
    with av.open(f"{root}/index.m3u8") as player:
        found["FFmpeg plays every frame"] = len(list(player.decode(video=0))) == 12 * films.RATE
    with patch("time.time", return_value=time.time() - 3600):
        expired = issuer.token("ana", keys, expires_in=600)
    other = lt.stream.Issuer(lt.stream.register("other", 64).work)
    wrong = lt.stream.TokenKeys(os.urandom(32), PATTERN, dialect="akamai")
    for what, address in {
        "no token": edge,
        "an expired token": f"{edge}/wmt:{expired}",
        "another film's token": f"{edge}/wmt:{other.token('ana', keys, expires_in=600)}",
        "another key's token": f"{edge}/wmt:{issuer.token('ana', wrong, expires_in=600)}",
        "a request for a/": f"{root}/a",
        "a request for WMPaceInfo/": f"{root}/WMPaceInfo",
    }.items():
        found[f"{what} is refused"] = fetched(f"{address}/{names[0]}") == 403
    return found


def main(folder: Path) -> None:
    os.environ |= {"LEAKTRACE_VAULT": str(folder / "vault"), "no_proxy": "127.0.0.1"}
    film = films.write(folder / "film.mp4", films.scene(1, 12, size=(128, 96)))
    options = {"layout": "edge", "segment_seconds": 0.3, "threads": 1}
    package = lt.stream.package(film, folder / "origin" / "film", **options)
    variables = {
        "PMUSER_WORK_ID": package.work.id,
        "PMUSER_SIGNING_KEY": SIGNING.hex(),
        "PMUSER_PATTERN_KEY": PATTERN.hex(),
    }
    with serving(folder / "origin") as origin:
        command = ["node", bundle(Path(sys.argv[1]), folder / "bundle"), origin]
        with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE) as node:
            try:
                found = outcomes(f"http://127.0.0.1:{int(node.stdout.readline())}/film", package)
            finally:
                node.terminate()
    for what, holds in found.items():
        print(f"{'yes' if holds else 'NO '}  {what}")
    sys.exit(not all(found.values()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
