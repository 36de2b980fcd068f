"""The few-shot benchmark's result as a table, a CSV file and a plot."""

from collections import defaultdict
from math import ceil
from pathlib import Path
from statistics import median
from typing import Any

from rsgeo.benchmarks.fewshot import KEY
from rsgeo.core.spreadsheet import write_csv

Report = dict[str, Any]
"""What `benchmark_fewshot` returns."""

_RESULT_COLUMNS = ("dataset", *KEY, "accuracy", "deviation", "seconds")
_SETTING_COLUMNS = ("model", "second_model", "graph", "size", "seeds", "as_map")
PLOTS_ACROSS = 4


def table(report: Report) -> tuple[list[str], list[list[str]]]:
    """The header, and a row for each method on each data set and mix."""
    shots = sorted(set(report["settings"]["shots"]))
    header = ["data set", "mix", "method", *(f"{n} shot{'s' * (n != 1)}" for n in shots), "seconds"]
    rows = [
        [
            *panel,
            method,
            *(f"{row['accuracy']:.1f} ± {row['deviation']:.1f}" for row in curve),
            f"{median(row['seconds'] for row in curve):.3f}",
        ]
        for panel, curves in _panels(report).items()
        for method, curve in curves.items()
    ]
    return header, rows


def write_table(report: Report, path: Path) -> None:
    settings = report["settings"]
    rows = (
        [
            *(row[column] for column in _RESULT_COLUMNS),
            *(settings[column] for column in _SETTING_COLUMNS),
            settings["precision"].get(row["dataset"]),
        ]
        for row in report["results"] + report["averages"]
    )
    write_csv(path, (*_RESULT_COLUMNS, *_SETTING_COLUMNS, "precision"), rows)


def write_plot(report: Report, path: Path) -> None:
    """Accuracy against shots, a panel for each data set and mix. The path's suffix gives the format."""
    from matplotlib.figure import Figure

    panels, shots = _panels(report), sorted(set(report["settings"]["shots"]))
    across, down = min(len(panels), PLOTS_ACROSS), ceil(len(panels) / PLOTS_ACROSS)
    figure = Figure(figsize=(4 * across + 2.5, 3.5 * down), layout="constrained")
    for place, ((dataset, mix), curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(down, across, place)
        for method, curve in curves.items():
            accuracy, deviation = ([row[key] for row in curve] for key in ("accuracy", "deviation"))
            axes.errorbar(range(len(shots)), accuracy, deviation, marker="o", elinewidth=0.6, label=method)
        axes.set_title(f"{dataset} ({mix})", parse_math=False)
        axes.set_xticks(range(len(shots)), [str(count) for count in shots])
        axes.set(xlabel="shots a class", ylabel="accuracy (%)")
        axes.grid(alpha=0.3)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
    figure.savefig(path, dpi=150)


def _panels(report: Report) -> dict[tuple[str, str], dict[str, list[dict[str, Any]]]]:
    """Rows by data set and mix, then by method, in order of shots. A swept setting joins the name."""
    swept = [name for name in ("neighbours", "consistency") if len(set(report["settings"][name])) > 1]
    panels: dict[tuple[str, str], dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for row in report["results"] + report["averages"]:
        method = ", ".join(
            [row["method"], *(f"{name} {row[name]:g}" for name in swept if row[name] is not None)]
        )
        panels[row["dataset"], row["mix"]][method].append(row)
    return panels
