"""The heat map of class attributes, and attribute attention maps."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from textwrap import fill, shorten

import numpy as np
from matplotlib.figure import Figure

from rsgeo.dsva.class_table import ClassTable

ATTENTION_COLUMNS = 4
MOST_IMAGES = 60
MOST_LABELS = 300
INCHES_A_CELL = 0.16


def save_heat_map(table: ClassTable, groups: Sequence[str], path: Path) -> None:
    """Past `MOST_LABELS` classes or attributes, only some are named."""
    rows, columns = table.values.shape
    width, height = (INCHES_A_CELL * min(count, MOST_LABELS) for count in (columns, rows))
    figure = Figure((max(width, 6), max(1.5 * height, 1)))
    axes = figure.add_axes((0, 0, 1, 1))
    image = axes.imshow(
        table.comparable(), cmap="RdBu_r", vmin=-3, vmax=3, aspect="auto", interpolation="none"
    )
    classes = [f"{name[:40]} ({source})" for name, source in zip(table.classes, table.sources, strict=True)]
    for axis, names, angle in ((axes.xaxis, table.columns, 90), (axes.yaxis, classes, 0)):
        ticks = range(0, len(names), -(-len(names) // MOST_LABELS))
        axis.set_ticks(ticks, [names[i][:60] for i in ticks], rotation=angle, fontsize=8, parse_math=False)
    start, top = 0, axes.get_xaxis_transform()
    for group, members in groupby(groups):
        end = start + len(list(members))
        if group and end - start > 1:
            axes.axvline(end - 0.5, color="black", linewidth=0.8)
            axes.text(
                (start + end - 1) / 2, 1, group, transform=top, ha="center", va="bottom", parse_math=False
            )
        start = end
    axes.set_title("Class attributes, model-labelled", pad=22)
    figure.colorbar(image, axes.inset_axes((1.01, 0, 0.01, 1)), label="standard score")
    figure.savefig(path, format="png", dpi=100, bbox_inches="tight")


def save_attention(
    images: np.ndarray, titles: Sequence[str], maps: Sequence[dict[str, np.ndarray]], path: Path
) -> None:
    """Yellow is where an attribute attends most in that image, black where least."""
    rows = min(len(images), MOST_IMAGES)
    figure = Figure((1.8 * (ATTENTION_COLUMNS + 1), 2.1 * rows))
    grid = figure.subplots(
        rows, ATTENTION_COLUMNS + 1, squeeze=False, gridspec_kw={"wspace": 0.05, "hspace": 0.3}
    )
    square = {"extent": (0, 1, 0, 1)}
    for axes in grid.flat:
        axes.set_axis_off()
    for (first, *others), image, title, attention in zip(grid, images, titles, maps, strict=False):
        first.imshow(image, **square)
        first.set_title(fill(shorten(title, 40), 20), fontsize=9, fontweight="bold", parse_math=False)
        for axes, (name, cells) in zip(others, attention.items(), strict=False):
            axes.imshow(image, **square)
            axes.imshow(cells, cmap="inferno", alpha=0.5, interpolation="bicubic", **square)
            axes.set_title(fill(name[:40], 20), fontsize=9, parse_math=False)
    figure.savefig(path, format="png", dpi=100, bbox_inches="tight")
