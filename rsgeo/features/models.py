"""Which models a map uses."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rsgeo.core.errors import InputError, ModelError
from rsgeo.encoders import Encoder, load_encoder
from rsgeo.options import Options

if TYPE_CHECKING:
    from rsgeo.dsva.mapping import Run

CHIP_MODEL = "clip"
PIXEL_MODEL = "clip-b16"
"""CLIP's larger patches name whole chips well, but not their parts."""
PIXEL_SECOND_MODEL = "dinov2-small"


@dataclass(frozen=True)
class Models:
    first: Encoder
    """Reads the class names."""
    second: Encoder | None
    run: Run | None
    """A trained DSVA model."""


def load_models(options: Options) -> Models:
    pixel, run = options.level == "pixel", None
    first: str | Path = options.model or (PIXEL_MODEL if pixel else CHIP_MODEL)
    if options.model:
        from rsgeo.dsva.mapping import Run, is_run

        if is_run(first):
            run = Run.open(first, options.precision, options.device)
            first = PIXEL_MODEL if pixel and run.base_model == CHIP_MODEL else run.base_model
    if options.attention and run is None:
        raise InputError("`attention` shows a DSVA model's attributes. Give its folder as `model`.")
    second = options.second_model or (PIXEL_SECOND_MODEL if pixel else None)

    def load(name: str | Path) -> Encoder:
        if run and name == run.base_model:
            return run.encoder
        return load_encoder(name, precision=options.precision, device=options.device)

    models = Models(load(first), load(second) if second and str(second).lower() != "none" else None, run)
    if pixel and models.first.has_text and not models.first.has_aligned:
        raise ModelError(
            f"The model {first} names only whole chips. Set `detail` to chip, or use {PIXEL_MODEL}."
        )
    if pixel and models.second and not models.second.has_tokens:
        raise ModelError(f"The model {second} has no patch tokens. Set `detail` to chip, or leave it out.")
    return models
