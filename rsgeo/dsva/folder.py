"""Trained models on disk: safetensors beside a versioned `rsgeo.json`."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from rsgeo.core.errors import OutputError
from rsgeo.core.staging import check_targets
from rsgeo.core.version import VERSION
from rsgeo.encoders.storage import MANIFEST, MANIFEST_FORMAT

HEAD = "dsva.safetensors"
BACKBONE = "backbone.safetensors"
BUNDLED_CLIP = "clip"


def check_output(output: Path, overwrite: bool, inputs: list[Path]) -> None:
    """Refuse, before the training, a folder that could not be written after it."""
    if output.is_file():
        raise OutputError(f"{output} is a file, and a model is a folder. Choose another name with `output`.")
    check_targets([output], overwrite=overwrite, inputs=inputs)


def write_manifest(folder: Path, kind: str, contents: dict[str, Any]) -> None:
    manifest = {"format": MANIFEST_FORMAT, "kind": kind, "rsgeo": VERSION, **contents}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1, allow_nan=False) + "\n")


def save_clip(model: Any, config: dict[str, Any], folder: Path) -> None:
    """Write an open_clip folder."""
    folder.mkdir()
    (folder / "open_clip_config.json").write_text(json.dumps(config, indent=1) + "\n")
    save_arrays({k: v.cpu() for k, v in model.state_dict().items()}, folder / "open_clip_model.safetensors")


def save_arrays(arrays: dict[str, Any], path: Path) -> None:
    path.write_bytes(safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()}))
