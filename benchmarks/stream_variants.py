"""How many segments name one leaker among a million, with 2 variants of each and with 16.

    python benchmarks/stream_variants.py symbols [--snr-db DB] [--segments N] [--trials N]
    python benchmarks/stream_variants.py video FILM [--segment-seconds S] [--trials N]

`symbols` shares a segment's signal-to-noise ratio among its symbols, and tunes the biases as
`package` would for a film of so many segments. `video` has the ffmpeg program play each viewer's
stream from loopback, halve it and encode it at CRF 30. `trace` reads that, and excerpts of its
symbols are decoded. A trial's figure is the length at which its excerpt comes to name the leaker.
"""

import argparse
import os
import tempfile
from bisect import bisect_left
from pathlib import Path

import numpy as np
from stream_tracing import VIEWERS, serving
from video_edits import HALF, ffmpeg

import leaktrace as lt
from leaktrace.media.variants import symbols_a_segment
from leaktrace.workflow.stream.registering import best_tuning

LONGEST, EXCERPTS = 128, 4


def segments_needed(
    code: lt.Codebook, soft: np.ndarray, leaker: int, variants: int, start: int
) -> int:
    """By bisection, from the segment `start` on, going round at the end."""
    symbols = symbols_a_segment(variants)
    read = np.flatnonzero(~np.isnan(soft))
    order = np.roll(read, -start * symbols)

    def names(segments: int) -> bool:
        excerpt = np.full(len(soft), np.nan)
        excerpt[order[: segments * symbols]] = soft[order[: segments * symbols]]
        accused = set(lt.decode(code, excerpt, threads=1, in_order=True).accused)
        if accused - {leaker}:
            raise SystemExit("an innocent was named")
        return bool(accused)

    lengths = range(24 // symbols, min(len(read), LONGEST + 24) // symbols)
    return lengths.start + bisect_left(lengths, True, key=names)


def symbols(options: argparse.Namespace, variants: int, random: np.random.Generator) -> list[int]:
    count = symbols_a_segment(variants)
    snr_db = options.snr_db - 10 * np.log10(count)
    tuning = best_tuning(VIEWERS, options.segments * count, snr_db)
    print(f"{variants} variants: {snr_db:.1f} dB a symbol, biases for {tuning} colluders")
    needed = []
    for _ in range(options.trials):
        key, leaker = lt.Key.from_seed(int(random.integers(2**62))), int(random.integers(VIEWERS))
        code = lt.Codebook.tardos(key, VIEWERS, LONGEST + 32, tuning, threads=1)
        noise = random.normal(size=code.length) * 10 ** (-snr_db / 20)
        needed.append(
            segments_needed(code, 2.0 * code.codewords(leaker) - 1 + noise, leaker, variants, 0)
        )
    return needed


def video(options: argparse.Namespace, variants: int, random: np.random.Generator) -> list[int]:
    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as scratch:
        site, home, leak = (Path(scratch, name) for name in ("site", "vault", "leak.mp4"))
        settings = {"segment_seconds": options.segment_seconds, "vault": home, "threads": 1}
        package = lt.stream.package(options.film, site, variants=variants, **settings)
        vault, issuer = lt.Vault(home), lt.stream.Issuer(package.work, vault=home)
        everyone = [vault.identifier_of(str(number)) for number in range(VIEWERS)]
        code, needed = vault.codebook(package.work, everyone), []
        with serving(site) as root:
            for leaker in random.choice(VIEWERS, options.trials, replace=False).tolist():
                address = f"{root}/{issuer.write_playlist(str(leaker), site)}"
                ffmpeg("-i", address, "-vf", HALF, "-crf", 30, "-threads", 1, leak)
                result = lt.trace(leak, vault=vault, threads=1)
                print(f"{variants} variants: {result.snr_db} dB a symbol", flush=True)
                soft = result.findings[0].reading.soft
                starts = range(0, package.segments, -(-package.segments // EXCERPTS))
                needed += [segments_needed(code, soft, leaker, variants, at) for at in starts]
    return needed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("level", choices=["symbols", "video"])
    parser.add_argument("film", nargs="?", type=Path)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--snr-db", type=float, default=18, help="of a segment")
    parser.add_argument("--segments", type=int, default=3600)
    parser.add_argument("--segment-seconds", type=float, default=2)
    options, random = parser.parse_args(), np.random.default_rng(0)
    means = []
    for variants in (2, 16):
        needed = (symbols if options.level == "symbols" else video)(options, variants, random)
        means.append(np.mean(needed))
        print(f"  {means[-1]:.1f} segments on average: {sorted(needed)}", flush=True)
    print(f"16 variants take {means[1] / means[0]:.3f} of the segments that 2 take")


if __name__ == "__main__":
    main()
