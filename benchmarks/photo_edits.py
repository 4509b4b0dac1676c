"""What leakers and colluders do to photos. Made with Pillow and NumPy, apart from the reader."""

import io
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

Edit = Callable[[Image.Image, np.random.Generator], bytes]


def saved(image: Image.Image, kind: str = "JPEG", **options) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def jpeg(image: Image.Image, quality: int = 75) -> bytes:
    return saved(image, quality=quality)


def scaled(image: Image.Image, factor: float) -> Image.Image:
    size = round(image.width * factor), round(image.height * factor)
    return image.resize(size, Image.Resampling.LANCZOS)


def own_tables(image, _):
    """A JPEG saved again with its own tables; anything else at quality 75."""
    tables = image.info.get("tables")
    return saved(image, qtables=tables) if tables else jpeg(image)


def quarter(image, rng):
    width, height = image.width // 2, image.height // 2
    left, top = int(rng.integers(width)), int(rng.integers(height))
    return image.crop((left, top, left + width, top + height))


def rotated(image, rng):
    return image.rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC, expand=bool(rng.integers(2)))


def in_perspective(image, rng):
    frame = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
    moved = frame + (1 - 2 * frame) * rng.uniform(0, 0.15, (4, 2))
    matrix = cv2.getPerspectiveTransform(*(np.float32(p * image.size) for p in (moved, frame)))
    terms = tuple(matrix.ravel()[:8])
    return image.transform(image.size, Image.Transform.PERSPECTIVE, terms, Image.Resampling.BICUBIC)


def write(draw, place, size, rng, colour, words=6, **options):
    letters = list("etaoinshrdlucmfw")
    text = " ".join("".join(rng.choice(letters, rng.integers(2, 9))) for _ in range(words))
    draw.text(place, text, colour, ImageFont.load_default(size), **options)


def captioned(image, rng):
    image = image.copy()
    draw = ImageDraw.Draw(image, "RGBA")
    size = image.height // 11
    write(draw, (size, size // 2), size, rng, "white", stroke_width=size // 14, stroke_fill="black")
    draw.rectangle((0, image.height * 0.82, image.width, image.height), (0, 0, 0, 170))
    write(draw, (size, image.height * 0.86), size * 2 // 3, rng, "yellow", words=9)
    return image


def on_desktop(image, rng):
    """In a viewer's window on a 1920 × 1080 screen, with buttons and a pop-up over it."""
    screen = Image.new("RGB", (1920, 1080), (38, 40, 46))
    shown = scaled(image, min(1500 / image.width, 940 / image.height))
    left, top = 320 + (1560 - shown.width) // 2, 100
    screen.paste(shown, (left, top))
    draw = ImageDraw.Draw(screen, "RGBA")
    draw.rectangle((0, 0, 1920, 70), (225, 228, 232))
    write(draw, (120, 22), 22, rng, "black", words=14)
    for row in range(20):
        write(draw, (24, 110 + 46 * row), 20, rng, "silver", words=3)
    for x in (left + 20, left + shown.width - 90):
        draw.ellipse((x, 500, x + 70, 570), (255, 255, 255, 150))
    box = (left + shown.width - 330, top + shown.height - 130)
    draw.rounded_rectangle((*box, box[0] + 420, box[1] + 110), 12, "white")
    write(draw, (box[0] + 20, box[1] + 40), 22, rng, "black", words=5)
    return screen


def on_phone(image, rng):
    """1,080 pixels wide in a feed on a 1080 × 2340 screen."""
    paper, ink = ("white", "black") if rng.integers(2) else ("black", "white")
    screen = Image.new("RGB", (1080, 2340), paper)
    shown = scaled(image, 1080 / image.width)
    top = int(rng.integers(300, max(301, 2000 - shown.height)))
    draw = ImageDraw.Draw(screen, "RGBA")
    for y in range(20, 2340, 78):
        if not top - 70 < y < top + shown.height + 20:
            draw.ellipse((30, y, 82, y + 52), tuple(rng.integers(256, size=3).tolist()))
            write(draw, (110, y), 40, rng, ink, words=int(rng.integers(2, 9)))
    screen.paste(shown, (0, top))
    draw.rounded_rectangle((930, top + 30, 1050, top + 95), 30, (0, 0, 0, 160))
    draw.text((960, top + 42), "1/9", "white", ImageFont.load_default(38))
    return screen


def denoised(image, _):
    smooth = cv2.bilateralFilter(cv2.medianBlur(np.asarray(image), 3), 7, 25, 3)
    return Image.fromarray(smooth)


def toned(image, rng):
    """A photo app's filter: a curve for each channel, contrast, saturation or sepia, a vignette."""
    levels = np.arange(256) / 255
    gammas = np.exp(rng.uniform(-0.4, 0.4) + rng.uniform(-0.15, 0.15, 3))
    image = image.point(np.rint(255 * levels ** gammas[:, None]).astype(int).ravel().tolist())
    image = ImageEnhance.Contrast(image).enhance(rng.uniform(0.8, 1.3))
    if rng.integers(3):
        image = ImageEnhance.Color(image).enhance(rng.uniform(0.5, 1.6))
    else:
        image = ImageOps.colorize(image.convert("L"), "#20100a", "#fff4dc", "#a07850")
    shade = Image.radial_gradient("L").point(lambda v: v * v // 600)
    shade = shade.resize(image.size, Image.Resampling.BILINEAR)
    return Image.composite(Image.new("RGB", image.size), image, shade)


def then_jpeg(change) -> Edit:
    return lambda image, rng: jpeg(change(image, rng))


EDITS: dict[str, Edit] = {
    "JPEG 30": lambda image, _: jpeg(image, 30),
    "WebP 75": lambda image, _: saved(image, "WEBP", quality=75, method=2),
    "own tables": own_tables,
    "third size": then_jpeg(lambda image, _: scaled(image, 1 / 3)),
    "quarter crop": then_jpeg(quarter),
    "rotation": then_jpeg(rotated),
    "mirror": then_jpeg(lambda image, _: ImageOps.mirror(image)),
    "perspective": then_jpeg(in_perspective),
    "screenshot": then_jpeg(on_desktop),
    "caption": then_jpeg(captioned),
    "blur": then_jpeg(lambda image, _: image.filter(ImageFilter.GaussianBlur(2))),
    "sharpen": then_jpeg(lambda image, _: image.filter(ImageFilter.UnsharpMask(3, 200, 2))),
    "denoise": then_jpeg(denoised),
    "greyscale": then_jpeg(lambda image, _: image.convert("L")),
    "tone filter": then_jpeg(toned),
    "phone": lambda image, rng: jpeg(on_phone(image, rng), 70),
}


def half_size(image, _):
    return jpeg(scaled(image, 0.5))


def average(copies, _):
    total = np.zeros(copies[0].shape, np.uint16)
    for copy in copies:
        total += copy
    return cv2.convertScaleAbs(total, alpha=1 / len(copies))


def median(copies, rng):
    ordered = list(copies)
    for end in range(len(ordered) - 1, (len(ordered) - 1) // 2 - 1, -1):
        for i in range(end):
            low, high = ordered[i : i + 2]
            ordered[i : i + 2] = np.minimum(low, high), np.maximum(low, high)
    return average([ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]], rng)


def midrange(copies, rng):
    return average([np.minimum.reduce(copies), np.maximum.reduce(copies)], rng)


def stitched(copies, _):
    edges = np.linspace(0, copies[0].shape[1], len(copies) + 1).astype(int)
    return np.hstack([c[:, a:b] for c, a, b in zip(copies, edges, edges[1:], strict=False)])


def swapped_blocks(copies, rng, side=32):
    mixed = copies[0].copy()
    for top in range(0, mixed.shape[0], side):
        for left in range(0, mixed.shape[1], side):
            block = np.s_[top : top + side, left : left + side]
            mixed[block] = copies[rng.integers(len(copies))][block]
    return mixed


COLLUSIONS = {
    "average": average,
    "median": median,
    "(min+max)/2": midrange,
    "stitch": stitched,
    "swap blocks": swapped_blocks,
}
