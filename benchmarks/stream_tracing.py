"""How often a stream's pirates are named among a million viewers, at the default bound.

    python benchmarks/stream_tracing.py symbols [--trials N] [--snr-db DB]
    python benchmarks/stream_tracing.py video [FILM] [--segment-seconds S] [--trials N]

`video` serves a package on loopback. The ffmpeg program plays the pirates' playlists, halves the
size and encodes at CRF 30, and `leaktrace trace` reads that. Without FILM, 2,048 segments of small
footage are generated. A shorter film has only the single leaker.
"""

import argparse
import json
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from pathlib import Path

import numpy as np
from stream_viewers import command
from video_edits import HALF, ffmpeg

import leaktrace as lt
from leaktrace.workflow.stream.registering import best_tuning

sys.path.append(str(Path(__file__).parents[1] / "tests" / "media"))
import films

VIEWERS, LENGTH, EXCERPT, TURN = 1_000_000, 2048, 100, 128
ALONE, SWITCHING, TURNS, AVERAGING = (
    f"1 leaker, {EXCERPT} segments",
    "4 who switch at random",
    f"8 who take turns of {TURN}",
    "4 who average",
)
PIRATES = {ALONE: 1, SWITCHING: 4, TURNS: 8, AVERAGING: 4}


def sources(attack: str, length: int, random: np.random.Generator) -> np.ndarray:
    """Which pirate supplies each segment, or -1."""
    at = np.arange(length)
    if attack == ALONE:
        start = random.integers(length - EXCERPT + 1)
        return np.where((start <= at) & (at < start + EXCERPT), 0, -1)
    if attack == TURNS:
        return (at + random.integers(TURN)) // TURN % PIRATES[TURNS]
    return random.integers(PIRATES[attack], size=length)


def report(attack: str, outcomes: list[tuple[set, dict]]) -> None:
    """Takes the pirates of each trial, and the bound of everyone whom it named."""
    caught = sum(pirates <= set(named) for pirates, named in outcomes)
    framed = sum(bool(set(named) - pirates) for pirates, named in outcomes)
    weakest = np.median([max(named.get(p, 1) for p in pirates) for pirates, named in outcomes])
    print(
        f"{attack}: all named in {caught} of {len(outcomes)}; an innocent in {framed};"
        f" median of the weakest bound {weakest:.0e}",
        flush=True,
    )


def symbols(options: argparse.Namespace, random: np.random.Generator) -> None:
    tuning = options.max_colluders or best_tuning(VIEWERS, LENGTH)
    print(f"Biases for {tuning} colluders, {options.snr_db} dB a symbol")
    outcomes = {attack: [] for attack in options.attacks}
    for _ in range(options.trials):
        key = lt.Key.from_seed(int(random.integers(2**62)))
        code = lt.Codebook.tardos(key, VIEWERS, LENGTH, tuning, threads=1)
        for attack in (a for a in outcomes for _ in range(10 if a == ALONE else 1)):
            pirates = random.choice(VIEWERS, PIRATES[attack], replace=False)
            signs, whose = 2.0 * code.codewords(pirates) - 1, sources(attack, LENGTH, random)
            soft = signs.mean(axis=0) if attack == AVERAGING else signs[whose, np.arange(LENGTH)]
            soft += random.normal(size=LENGTH) * 10 ** (-options.snr_db / 20)
            verdict = lt.decode(code, np.where(whose < 0, np.nan, soft), threads=1, in_order=True)
            named = dict(zip(verdict.accused, verdict.bounds, strict=True))
            outcomes[attack].append((set(pirates.tolist()), named))
    for attack, results in outcomes.items():
        report(attack, results)


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def spliced(playlists: list[Path], whose: np.ndarray) -> Path:
    """A playlist that takes each segment from one pirate's."""
    texts = [
        path.read_text().removesuffix("#EXT-X-ENDLIST\n").split("#EXTINF") for path in playlists
    ]
    chosen = [texts[pirate][1 + at] for at, pirate in enumerate(whose) if pirate >= 0]
    path = playlists[0].with_name("spliced.m3u8")
    path.write_text("#EXTINF".join([texts[0][0], *chosen]) + "#EXT-X-ENDLIST\n")
    return path


def video(options: argparse.Namespace, random: np.random.Generator, folder: Path) -> None:
    os.environ |= {"LEAKTRACE_VAULT": str(folder / "vault"), "no_proxy": "127.0.0.1"}
    film, site, leak = options.film or folder / "film.mp4", folder / "site", folder / "leak.mp4"
    if not film.exists():
        seconds = LENGTH * options.segment_seconds / 128
        scenes = (films.scene(seed, seconds, pan=seed % 3) for seed in range(128))
        films.write(film, chain(*scenes))
    package = lt.stream.package(film, site, segment_seconds=options.segment_seconds, threads=1)
    print(
        f"{package.segments:,} segments; {package.work.main_track.marking.snr_db} dB expected",
        flush=True,
    )
    if lt.Vault().holder_count(package.work) < VIEWERS:
        lt.stream.issue(package.work, map(str, range(VIEWERS)))
    issuer, name = lt.stream.Issuer(package.work), f"{package.resolutions[0][1]}p.m3u8"

    with serving(site) as root:
        for attack in options.attacks if package.segments >= LENGTH else [ALONE]:
            outcomes = []
            for _ in range(options.trials):
                pirates = [str(n) for n in random.choice(VIEWERS, PIRATES[attack], replace=False)]
                played = [(site / issuer.write_playlist(p, site)).with_name(name) for p in pirates]
                if attack != AVERAGING:
                    played = [spliced(played, sources(attack, package.segments, random))]
                inputs = [("-i", f"{root}/{path.relative_to(site).as_posix()}") for path in played]
                graph = f"mix=inputs={len(played)},{HALF}" if attack == AVERAGING else HALF
                ffmpeg(*chain(*inputs), "-filter_complex", graph, "-crf", 30, "-threads", 1, leak)
                verdict = json.loads(command("  trace", "trace", leak, "--json", "--threads", 1))
                named = {e["recipient"]: e["false_accusation_bound"] for e in verdict["accused"]}
                print(f"  {len(named)} named; {verdict['snr_db']} dB a symbol", flush=True)
                outcomes.append((set(pirates), named))
            report(attack, outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("level", choices=["symbols", "video"])
    parser.add_argument("film", nargs="?", type=Path)
    parser.add_argument("--trials", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="the attacks whose names hold this")
    parser.add_argument("--snr-db", type=float, default=6)
    parser.add_argument("--max-colluders", type=int)
    parser.add_argument("--segment-seconds", type=float, default=0.5)
    parser.add_argument("--keep", type=Path, help="a folder in which a package lasts between runs")
    options = parser.parse_args()
    options.attacks = [attack for attack in PIRATES if options.only in attack]
    random = np.random.default_rng(options.seed)
    if options.level == "symbols":
        symbols(options, random)
        return
    with tempfile.TemporaryDirectory() as scratch:
        video(options, random, options.keep or Path(scratch))


if __name__ == "__main__":
    main()
