"""`rsgeo train`: fine-tune CLIP on captions, or train a DSVA attribute model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from rsgeo.training.settings import BACKBONES, SCHEDULES, ClipSettings, DsvaSettings
from rsgeo_cli import options
from rsgeo_cli.attributes import vocabulary
from rsgeo_cli.console import print_json, print_table


def together(*decorators: Callable) -> Callable:
    def decorate(function: Callable) -> Callable:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def setting(flag: str, kind: click.ParamType, help: str = "", of: type = DsvaSettings) -> Callable:
    """An option whose default is that of the field of the same name."""
    default = getattr(of, flag.lstrip("-").replace("-", "_"))
    return click.option(flag, type=kind, default=default, show_default=True, help=help)


PATH = click.Path(path_type=Path)
run_options = together(
    click.option("-o", "--output", type=PATH, required=True, help="The model's folder."),
    options.seed,
    options.device,
    click.option("--gpus", type=click.IntRange(1), help="How many GPUs to use.  [default: all]"),
    click.option("--resume", is_flag=True, help="Continue an interrupted run from its last finished epoch."),
    options.overwrite,
    options.as_json,
)

dsva_options = together(
    click.option(
        "--data",
        metavar="NAME|FOLDER",
        required=True,
        multiple=True,
        help="A benchmark data set, or a folder for each class. May be repeated.",
    ),
    click.option("--root", type=PATH, help="Where named data sets are kept."),
    options.model,
    setting("--backbone", click.Choice(BACKBONES)),
    vocabulary,
    setting("--embeddings", PATH, "Class embeddings in place of attributes: a row a class, its name first."),
    setting("--probes", click.IntRange(1), "Images of each class that its attributes are measured on."),
    setting(
        "--schedule",
        click.Choice(list(SCHEDULES)),
        "quick freezes the backbone, tune goes on to train its last block, paper all of it (use a GPU).",
    ),
    setting("--warmup-epochs", click.IntRange(0), "Epochs of the prototypes alone."),
    setting("--tuning-epochs", click.IntRange(0), "Epochs with the backbone, after those."),
    setting("--batches", click.IntRange(1), "Batches an epoch."),
    click.option(
        "--concentration/--no-concentration",
        default=DsvaSettings.concentration,
        show_default=True,
        help="Also train on the crop that the attributes attend to.",
    ),
    options.precision,
)


@click.group("train")
def command() -> None:
    """Train a model that `rsgeo map --model FOLDER` can use."""


@command.command("clip")
@click.option(
    "--captions",
    type=PATH,
    required=True,
    help="RSICD's JSON, or a CSV of image, caption and optionally split.",
)
@click.option("--images", type=PATH, help="The images' folder.  [default: that of the captions]")
@click.option("--exclude", metavar="CLASS", multiple=True, help="Leave out this class's images. Repeatable.")
@options.model
@setting("--epochs", click.IntRange(1), of=ClipSettings)
@setting("--blocks", click.IntRange(1), "Last blocks of both encoders to train. 12 is all.", ClipSettings)
@setting("--batch-size", click.IntRange(2), of=ClipSettings)
@setting("--learning-rate", click.FloatRange(0, 1, min_open=True), of=ClipSettings)
@run_options
def clip(as_json: bool, **arguments: Any) -> None:
    """Fine-tune CLIP on captioned imagery, and report retrieval recall before and after.

    \b
    rsgeo train clip --captions dataset_rsicd.json --images RSICD_images -o rsicd-clip
    """
    from rsgeo.training.clip import train_clip

    result = train_clip(**arguments)
    if as_json:
        print_json(result)
        return
    before, after = result["recall"]["before"], result["recall"]["after"]
    rows = ((name.replace("_", " "), f"{before[name]:.1f}", f"{after[name]:.1f}") for name in before)
    print_table((f"recall on {result['test_images']} test images, %", "before", "after"), rows)
    click.echo(f"Wrote {result['model']}")


@command.command("dsva")
@dsva_options
@run_options
def dsva(as_json: bool, **arguments: Any) -> None:
    """Train a DSVA attribute model, which maps classes that it never saw and says why.

    \b
    rsgeo train dsva --data ucmerced -o ucm-dsva
    rsgeo map scene.tif --classes classes.txt --model ucm-dsva
    """
    from rsgeo.training.dsva import train_dsva

    result = train_dsva(**arguments)
    if as_json:
        print_json(result)
        return
    rows = ((name.replace("_", " "), f"{value:.1f}") for name, value in result["held_out"].items())
    print_table(("on classes held out of training", "%"), rows)
    click.echo(
        f"Wrote {result['model']} (epoch {result['epoch']}, weight beside CLIP {result['weight']:.2f})"
    )
