"""The models known by name, and what any other `model` value stands for."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rsgeo.core.errors import ModelError


@dataclass(frozen=True)
class ModelSpec:
    """Where a model comes from.

    `repository` and `file` name its weights on the Hugging Face hub, `path` a local file or folder. With
    neither, `name` is open_clip's to interpret.
    """

    name: str
    library: Literal["open_clip", "timm"] = "open_clip"
    architecture: str = ""
    repository: str = ""
    file: str = ""
    path: Path | None = None
    summary: str = ""


_MODELS = (
    ModelSpec(
        "clip",
        architecture="ViT-B-32-quickgelu",
        repository="timm/vit_base_patch32_clip_224.openai",
        file="open_clip_model.safetensors",
        summary="OpenAI CLIP ViT-B/32; the default",
    ),
    ModelSpec(
        "clip-b16",
        architecture="ViT-B-16-quickgelu",
        repository="timm/vit_base_patch16_clip_224.openai",
        file="open_clip_model.safetensors",
        summary="OpenAI CLIP ViT-B/16; reads class names for per-pixel maps",
    ),
    ModelSpec(
        "georsclip",
        architecture="ViT-B-32-quickgelu",
        repository="Zilun/GeoRSCLIP",
        file="ckpt/RS5M_ViT-B-32.pt",
        summary="CLIP ViT-B/32 tuned on the RS5M remote-sensing captions",
    ),
    ModelSpec(
        "remoteclip",
        architecture="ViT-B-32",
        repository="chendelong/RemoteCLIP",
        file="RemoteCLIP-ViT-B-32.pt",
        summary="CLIP ViT-B/32 tuned on remote-sensing captions",
    ),
    ModelSpec(
        "dinov2-small",
        "timm",
        architecture="vit_small_patch14_dinov2.lvd142m",
        repository="timm/vit_small_patch14_dinov2.lvd142m",
        file="model.safetensors",
        summary="DINOv2 ViT-S/14; the default second model; images only",
    ),
    ModelSpec(
        "dinov2-small-reg",
        "timm",
        architecture="vit_small_patch14_reg4_dinov2.lvd142m",
        repository="timm/vit_small_patch14_reg4_dinov2.lvd142m",
        file="model.safetensors",
        summary="DINOv2 ViT-S/14 with registers; images only",
    ),
    ModelSpec(
        "dinov3-sat",
        "timm",
        architecture="vit_large_patch16_dinov3.sat493m",
        repository="timm/vit_large_patch16_dinov3.sat493m",
        file="model.safetensors",
        summary="DINOv3 ViT-L/16 trained on satellite images; images only; wants a GPU",
    ),
)
MODELS = {spec.name: spec for spec in _MODELS}
DEFAULT_MODELS = ("clip", "clip-b16", "dinov2-small")
"""What `rsgeo map` loads unless told otherwise, and so what `rsgeo models fetch` fetches."""
CHECKPOINT_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt")


def resolve(name_or_path: str | Path) -> ModelSpec:
    """Read a `model` value: a listed name, a path, `NAME:FILE`, or an open_clip name."""
    text = str(name_or_path).strip()
    if isinstance(name_or_path, str) and text.lower() in MODELS:
        return MODELS[text.lower()]
    if not text or "://" in text:
        raise ModelError(
            f"'{text}' is not a model. Give a name from `rsgeo models`, hf-hub:OWNER/REPOSITORY, "
            "or a downloaded file or folder."
        )
    if path := _existing(text):
        is_timm = (path / "config.json").exists() and not (path / "open_clip_config.json").exists()
        return ModelSpec(text, "timm" if is_timm else "open_clip", path=path)
    prefix, _, rest = text.partition(":")
    if prefix != "hf-hub" and rest and (path := _existing(rest)) and path.is_file():
        known = MODELS.get(prefix.lower(), ModelSpec(prefix, architecture=prefix))
        return ModelSpec(text, known.library, known.architecture, path=path)
    if prefix != "hf-hub" and (
        isinstance(name_or_path, Path)
        or text.endswith(CHECKPOINT_SUFFIXES)
        or text.startswith((".", "/", "~"))
    ):
        raise ModelError(f"The model file or folder '{text}' does not exist. Check the path.")
    return ModelSpec(text)


def _existing(text: str) -> Path | None:
    # os.path answers for names that no file could have, where pathlib raises.
    path = os.path.expanduser(text)  # noqa: PTH111
    return Path(path).absolute() if os.path.exists(path) else None  # noqa: PTH110
