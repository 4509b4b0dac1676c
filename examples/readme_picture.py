"""Marks a picture, mixes five copies, traces the mix, and draws what happened.

python examples/readme_picture.py docs/trace.png
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import leaktrace as lt
from leaktrace.workflow.demo import draw_landscape

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    original = draw_landscape(960, 640)[..., ::-1]
    Image.fromarray(original).save(folder / "photo.png")
    names = [f"recipient-{number}" for number in range(100)]
    marked = lt.mark(folder / "photo.png", names, folder / "copies", vault=folder / "vault")
    copies = np.array([Image.open(each.path) for each in marked.copies[::20]], float)
    Image.fromarray(copies.mean(axis=0).round().astype(np.uint8)).save(folder / "leak.jpg")
    found = lt.trace(folder / "leak.jpg", vault=folder / "vault")

figure = Figure(figsize=(10, 2.5), layout="constrained")
copy, mark, scores = figure.subplots(1, 3)
copy.imshow(copies[0] / 255)
mark.imshow((copies[0] - original).mean(axis=2), cmap="gray", vmin=-4, vmax=4)
for axes, title in (copy, "One of 100 copies"), (mark, "Its mark, 32 times as strong"):
    axes.set_title(title, size=10)
    axes.axis("off")
bins = np.linspace(-4, found.accused_scores.max() + 2, 60)
scores.hist(found.other_scores, bins, color="#5b7188", label=f"{len(found.other_scores)} others")
scores.hist(found.accused_scores, bins, color="#a3231b", label=f"{len(found.accused)} named")
scores.set_title("Five copies averaged, saved as JPEG 75", size=10)
scores.set_xlabel("Match with the leak, in standard deviations", size=9)
scores.set_yticks([])
scores.legend(frameon=False)
scores.spines[["top", "right", "left"]].set_visible(False)
figure.savefig(sys.argv[1], dpi=90)
