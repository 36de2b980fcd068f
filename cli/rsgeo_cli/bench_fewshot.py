"""`rsgeo bench fewshot`: every solver on the LC-TIM paper's protocol."""

from pathlib import Path
from typing import Any

import click

from rsgeo_cli import options
from rsgeo_cli.console import print_json, print_table

PLOT_SUFFIXES = (".png", ".pdf", ".svg")


class Several(click.ParamType):
    """Values separated by commas."""

    def __init__(self, each: click.ParamType) -> None:
        self.each, self.name = each, f"{each.name.split()[0]},..."

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        words = value.replace(",", " ").lower().split() or [value]
        return [self.each.convert(word, param, ctx) for word in words]


def listed(*names: str, each: click.ParamType, help: str) -> Any:
    """An option that takes a list, or is repeated, or both."""
    return click.option(
        *names,
        type=Several(each),
        multiple=True,
        callback=lambda _context, _option, lists: [value for values in lists for value in values],
        help=help,
    )


@click.command("fewshot")
@click.option(
    "--data",
    metavar="NAME|FOLDER|FILE",
    multiple=True,
    required=True,
    help="A standard set, `all` for the paper's ten, a folder with a sub-folder a class, or an .npz file of "
    "embeddings. May be repeated.",
)
@click.option(
    "--root", type=click.Path(file_okay=False, path_type=Path), help="Where standard sets are kept."
)
@listed("--method", "methods", each=click.STRING, help="Methods, as in `rsgeo map`.  [default: all]")
@listed("--shots", each=click.IntRange(0), help="Shots a class.  [default: 1,2,4,8,16]")
@click.option(
    "--seeds", type=click.IntRange(1, 10_000), default=10, show_default=True, help="Draws to average."
)
@listed("--mix", "mixes", each=click.STRING, help="even, long-tail, three or absent.  [default: even]")
@click.option("--as-map", is_flag=True, help="Draw about 500 queries, the shots among them, as in a scene.")
@options.model
@click.option(
    "--second-model", metavar="NAME|none", default="none", help="A second encoder, such as dinov2-small."
)
@click.option(
    "--size", type=click.IntRange(16, 2048), help="Pixels that the models see.  [default: their own]"
)
@listed("--neighbours", each=click.IntRange(1, 1000), help="LC-TIM's neighbourhood size.  [default: 5]")
@listed(
    "--consistency", each=click.FloatRange(0, 100), help="LC-TIM's local-consistency weight.  [default: 0.3]"
)
@click.option(
    "--graph",
    type=click.Choice(["auto", "first", "patches", "second", "fused"]),
    default="auto",
    help="LC-TIM's neighbours come from the model's embedding, its patch tokens, the second model, or both "
    "models.  [default: fused with a second model, else first]",
)
@click.option(
    "--csv", "csv_file", type=click.Path(dir_okay=False, path_type=Path), help="Write the table here."
)
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="Plot here: PNG, PDF or SVG.")
@options.overwrite
@options.precision
@options.device
@options.as_json
def command(
    data: tuple[str, ...],
    csv_file: Path | None,
    plot: Path | None,
    overwrite: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Few-shot accuracy in percent (mean ± standard deviation) and run time of each method.

    \b
    rsgeo bench fewshot --data images/ --shots 4 --seeds 3
    rsgeo bench fewshot --data all --model georsclip --csv table.csv --plot curves.png
    rsgeo bench fewshot --data eurosat --method lc-tim --neighbours 1,3,5,10
    """
    if plot and plot.suffix.lower() not in PLOT_SUFFIXES:
        raise click.BadParameter(f"{plot} must end in {', '.join(PLOT_SUFFIXES)}.", param_hint="--plot")
    from rsgeo.benchmarks.fewshot import Protocol, benchmark_fewshot
    from rsgeo.benchmarks.fewshot_report import table, write_plot, write_table
    from rsgeo.core.staging import check_targets, staged

    chosen = {name: given.pop(name) for name in Protocol.__dataclass_fields__}
    protocol = Protocol(**{name: value for name, value in chosen.items() if value})
    if given["second_model"].lower() == "none":
        given["second_model"] = None
    outputs = [(path, write) for path, write in ((csv_file, write_table), (plot, write_plot)) if path]
    targets, inputs = [path for path, _ in outputs], [Path(source) for source in data]
    check_targets(targets, overwrite=overwrite, inputs=inputs)

    report = benchmark_fewshot(data, protocol, **given)
    if as_json:
        print_json(report)
    else:
        print_table(*table(report), text_columns=3)
    with staged(targets, overwrite=overwrite, inputs=inputs) as drafts:
        for draft, (_, write) in zip(drafts, outputs, strict=True):
            write(report, draft)
    if report["failures"]:
        raise click.exceptions.Exit(1)
