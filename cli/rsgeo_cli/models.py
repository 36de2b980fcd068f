"""`rsgeo models`: list the models, and fetch them ahead of offline work."""

from pathlib import Path

import click

from rsgeo_cli import options
from rsgeo_cli.console import print_json, print_table


@click.group("models", invoke_without_command=True)
@options.as_json
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List the models, or fetch them for offline use."""
    if context.invoked_subcommand:
        return
    from rsgeo.encoders.inventory import list_models
    from rsgeo.encoders.storage import models_folder

    models = list(list_models())
    if as_json:
        print_json({"models": models, "folder": models_folder()})
        return
    states = ("not fetched", "downloaded", "prepared")
    rows = [(m["name"], states[m["downloaded"] + m["prepared"]], m["summary"]) for m in models]
    print_table(["Name", "State", "Model"], rows, text_columns=3)
    click.echo(
        "\n--model also takes an open_clip name (ViT-L-14:openai, hf-hub:OWNER/REPOSITORY), a model folder,\n"
        "or a checkpoint after its architecture (clip:tuned.pt).\n"
        "`rsgeo models fetch` downloads and prepares all that a default map needs offline.\n"
        f"Prepared models are kept in {models_folder()}"
    )


@command.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@options.as_json
def fetch(names: tuple[str, ...], as_json: bool) -> None:
    """Download models and prepare them for this CPU, so that later runs need no network.

    Without a NAME, fetches those that `rsgeo map` uses by default.

    \b
    Examples:
      rsgeo models fetch
      rsgeo models fetch sam georsclip ViT-L-14:openai
    """
    from rsgeo.encoders import load_encoder
    from rsgeo.encoders.inventory import TOOLS
    from rsgeo.encoders.registry import DEFAULT_MODELS

    fetched = []
    for name in names or DEFAULT_MODELS:
        if tool := TOOLS.get(name.lower()):
            tool.download()
            precision = "fp32"
        else:
            encoder = load_encoder(name, device="cpu")
            encoder.prepare()
            name, precision = encoder.name, encoder.precision
        fetched.append({"name": name, "precision": precision})
        click.echo(f"{name} is ready to use offline ({precision} on this CPU).", err=True)
    if as_json:
        print_json({"fetched": fetched})


@command.command()
@click.argument("name", default="clip")
@click.option("--size", type=click.IntRange(32, 1024), default=224, show_default=True, help="Side in pixels.")
@click.option(
    "--images",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of JPEG or PNG images to use instead of synthetic ones.",
)
@options.precision
@options.device
@options.as_json
def bench(name: str, size: int, images: Path | None, precision: str, device: str, as_json: bool) -> None:
    """Measure a model's speed here, and how closely its features follow fp32."""
    from rsgeo.encoders import load_encoder
    from rsgeo.encoders.timing import time_encoder

    encoder = load_encoder(name, precision=precision, device=device)
    timing = time_encoder(encoder, size, images)
    if as_json:
        print_json({"name": name, "device": encoder.device, "precision": encoder.precision, **timing})
        return
    speed = "{images_per_second:,.0f} images a second, {cpu_ms_per_image:.1f} ms of CPU time each"
    click.echo(f"{name} in {encoder.precision} on {encoder.device}: {speed.format(**timing)}")
    rows = [(feature, f"{cosine:.4f}") for feature, cosine in timing["agreement"].items()]
    print_table(["Feature", "Median cosine with fp32"], rows)
