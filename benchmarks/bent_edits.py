"""Edits that bend a picture or move a film's framing, made by ImageMagick and FFmpeg.

A picture's edit gives arguments for `convert`, and a film's gives a filter graph. NumPy only draws
the displacement maps and the screen's grid, which ImageMagick applies.
"""

import subprocess
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage
from video_edits import ffmpeg

# Cubic interpolation in place of ImageMagick's elliptical filter, which takes several times longer.
SAMPLING = ["-filter", "point", "-interpolate", "catrom", "-virtual-pixel", "edge"]


def convert(*arguments: object) -> None:
    subprocess.run(["convert", "-limit", "thread", "1", *map(str, arguments)], check=True)


def written(path: Path, planes: np.ndarray) -> Path:
    """Three planes from 0 to 1, as a 16-bit picture."""
    header = f"P6 {planes.shape[2]} {planes.shape[1]} 65535\n".encode()
    path.write_bytes(header + np.rint(65535 * planes).transpose(1, 2, 0).astype(">u2").tobytes())
    return path


def displaced(field: np.ndarray, folder: Path) -> list:
    """By a field of (right, down) × rows × columns, in pixels."""
    most = abs(field).max()
    planes = np.stack([*field, field[0]]) / (2 * most) + 0.5
    chart = written(folder / "field.ppm", planes)
    return [chart, "-compose", "displace", "-set", "option:compose:args", f"{most}x{most}",
            "-composite"]  # fmt: skip


def random_bend(size, rng, folder):
    """Each direction moves by 0.5% of the width (root mean square), anew every eighth of it."""
    width, height = size
    y, x = np.indices((height // 8 + 1, width // 8 + 1)) * 64 / width
    knots = rng.standard_normal((2, 2 + 8 * height // width, 10))
    coarse = [ndimage.map_coordinates(each, [y, x], mode="nearest") for each in knots]
    field = np.stack([ndimage.zoom(each, 8, order=1)[:height, :width] for each in coarse])
    return displaced(0.005 * width * field / field.std(), folder)


def lens(size, rng, folder):
    """Barrel or pincushion, by 3% to 6% at the middle of the nearer edges."""
    strength = rng.choice([-1, 1]) * rng.uniform(0.03, 0.06)
    return ["-distort", "Barrel", f"0 {strength} 0 {1 - strength}"]


def wave(size, rng, folder):
    return ["-wave", f"{0.005 * size[0]}x{rng.uniform(0.15, 0.35) * size[0]}"]


def seam_carving(size, rng, folder):
    return ["-liquid-rescale", "90x100%!"]


def negative(size, rng, folder):
    return ["-negate"]


def curl(size, rng, folder):
    """Paper that lifts towards one edge is foreshortened there, and comes nearer to the camera."""
    width, height = size
    y, x = np.indices((height, width), np.float32)
    side = rng.choice([-1, 1])
    lift = (0.5 + side * (x / width - 0.5)) ** 3 + 0.15 * np.sin(np.pi * y / height + rng.random())
    field = [0.025 * side * width * lift**2, -lift * (0.05 * (y - height / 2) + 0.015 * height)]
    return displaced(np.stack(field), folder)


def camera(size, rng, *, bent):
    """At a slant and through a lens if `bent`; then out of focus, unevenly lit, and noisy."""
    frame = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    slant, barrel = rng.uniform(-0.04, 0.04, (4, 2)), rng.uniform(0.01, 0.03)
    seen = frame + (1 - 2 * frame) * (0.07 + bent * slant)
    pairs = " ".join(map(str, (np.hstack([frame, seen]) * (*size, *size)).ravel()))
    light = f"0,0 gray{rng.integers(65, 85)} {size[0]},{size[1]} white"
    return [
        *("-virtual-pixel", "background", "-background", "#383028"),
        *("-distort", "Perspective", pairs),
        *(("-distort", "Barrel", f"0 {barrel} 0 {1 - barrel}") if bent else ()),
        *("-blur", "0x1", "(", "+clone", "-sparse-color", "Barycentric", light, ")"),
        *("-compose", "multiply", "-composite", "-gamma", rng.uniform(0.85, 1.2)),
        *("-seed", rng.integers(2**31), "-attenuate", 0.15, "+noise", "Gaussian"),
    ]


def screen(size, rng, folder, *, bent=True):
    """The screen's grid beats with the camera's, in coloured fringes and rolling bands."""
    y, x = np.indices(size[::-1], np.float32)
    phase = rng.uniform(0.2, 0.5) * x + 0.1 * y + 1e-4 * (x - y) ** 2
    fringes = np.stack([np.sin(phase + turn) for turn in (0, 2.1, 4.2)])
    grid = written(folder / "grid.ppm", 0.92 + 0.04 * fringes + 0.03 * np.sin(y / 40))
    return [grid, "-compose", "multiply", "-composite", *camera(size, rng, bent=bent)]


def curled_print(size, rng, folder, *, bent=True):
    """Ink spreads, and has neither a screen's black nor its colours."""
    printed, curled = ["-blur", "0x0.7", "+level", "8%,94%"], curl(size, rng, folder)
    return [*printed, *(curled if bent else ()), *camera(size, rng, bent=bent)]


# The two that are square on have a camera's losses with nothing bent.
PICTURE_EDITS = {
    "unbent": lambda *_: [],
    "random bend": random_bend,
    "lens": lens,
    "wave": wave,
    "seam carving": seam_carving,
    "negative": negative,
    "screen, square on": partial(screen, bent=False),
    "photo of a screen": screen,
    "flat print, square on": partial(curled_print, bent=False),
    "photo of a curled print": curled_print,
}


def edit_picture(name: str, source: Path, size: tuple[int, int], seed: int, out: Path) -> None:
    steps = PICTURE_EDITS[name](size, np.random.default_rng(seed), out.parent)
    convert(source, *SAMPLING, *steps, "-quality", 75, out)


def _wandering(rng, size: float, rate: float) -> str:
    """An expression for a hand's drift and tremor, from a third of a cycle a second to four."""
    turn = 2 * np.pi / rate
    terms = (
        f"{size * share}*sin({rng.uniform(0.8, 1.2) * turn * hertz}*in+{rng.random() * 7})"
        for hertz, share in ((0.3, 1), (1.1, 0.35), (4, 0.1))
    )
    return f"({'+'.join(terms)})"


def _framed(corners: list[tuple[str, str]], sense: str) -> str:
    """Top left, top right, bottom left and bottom right, as shares of the frame."""
    places = ":".join(f"x{n}='W*({x})':y{n}='H*({y})'" for n, (x, y) in enumerate(corners))
    return f"perspective={places}:sense={sense}:eval=frame:interpolation=cubic"


def camcorder(rng, rate, source):
    """A screen in a dark room, filmed by hand at a slant and at another frame rate. The shutter is
    open across frames, the brightness flickers, and the picture is soft and noisy."""
    right, down, roll = (_wandering(rng, size, 1.2 * rate) for size in (0.012, 0.015, 0.006))
    slant = rng.uniform(-0.03, 0.03, (4, 2))
    corners = [
        (f"{x + dx}+{right}+{0.5 - y}*2*{roll}", f"{y + dy}+{down}+{x - 0.5}*2*{roll}")
        for (x, y), (dx, dy) in zip([(0, 0), (1, 0), (0, 1), (1, 1)], slant, strict=True)
    ]
    steps = [
        "pad=ceil(iw*0.6)*2:ceil(ih*0.6)*2:(ow-iw)/2:(oh-ih)/2:0x101010",
        f"framerate=fps={1.2 * rate}:interp_start=0:interp_end=255:flags=0",
        _framed(corners, "destination"),
        f"lenscorrection=k1={rng.uniform(0.04, 0.08)}:i=bilinear",
        "eq=eval=frame:brightness='0.02*sin(44*t)':contrast='1+0.05*sin(31*t)'",
        "gblur=sigma=0.8,eq=gamma=1.15,noise=c0s=4:c0f=t",
    ]
    return ",".join(steps)


def stabilised(rng, rate, source):
    motion = source.with_suffix(".trf")
    ffmpeg(
        "-i",
        source,
        "-vf",
        f"vidstabdetect=accuracy=4:result={motion}",
        "-f",
        "null",
        "-",
    )
    return (
        f"vidstabtransform=input={motion}:smoothing={round(rate)}:optzoom=0:zoom=5:interpol=bicubic"
    )


def moving_zoom(rng, rate, source):
    """In to 1.4 times and out again every 12 seconds, towards a point off the centre."""
    cut, (x, y) = f"(1-cos(in*{2 * np.pi / 12 / rate}))/7", rng.uniform(0.2, 0.8, 2)
    corners = [(f"{a}+{x - a}*{cut}", f"{b}+{y - b}*{cut}") for b in (0, 1) for a in (0, 1)]
    return _framed(corners, "source")


def upright_with_captions(rng, rate, source):
    """A 9:16 crop for a phone, under a title, with words that change every second."""
    style = "fontcolor=white:borderw=3:x=(w-text_w)/2"
    return (
        f"crop=ih*9/16:ih:(iw-ow)*{rng.uniform(0.3, 0.7)}:0,scale=540:960,"
        f"drawtext=text='WAIT FOR THE END':{style}:fontsize=48:y=h*0.12:box=1:boxcolor=0xd02040,"
        f"drawtext=text='and number %{{eif\\:t*1\\:d}} was':{style}:fontsize=52:y=h*0.64,"
        f"drawtext=text='%{{eif\\:trunc(t)*7919\\:x}} all along':{style}:fontsize=52:y=h*0.71"
    )


FILM_EDITS = {
    "steady": lambda *_: "null",
    "stabilised": stabilised,
    "moving zoom": moving_zoom,
    "camcorder": camcorder,
}
DARK = "lutyuv=y=16+(val-16)/4:u=128+(val-128)*0.3:v=128+(val-128)*0.3"


def edit_film(edit, source: Path, rate: float, seed: int, out: Path) -> None:
    graph = edit(np.random.default_rng(seed), rate, source)
    coding = "-preset", "veryfast", "-crf", 23, "-threads", 1
    ffmpeg("-i", source, "-filter_threads", 1, "-vf", graph, *coding, out)
