"""SAM 2.1, which turns a picture and some clicks into masks. torch is imported when it is first used."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cachetools import cached

from rsgeo.encoders.devices import resolve_device
from rsgeo.encoders.readout import Features

NAME, REPOSITORY, FILE = "sam", "facebook/sam2.1-hiera-tiny", "model.safetensors"
TRAINED_SIDE = 1024
"""Of the pictures that SAM was trained on, in pixels. It takes smaller ones too."""
TOKEN, MASK_STEP = 16, 4
"""Pixels of the picture along one side of a token, and of a mask's pixel."""
OUTSIDE, INSIDE, FIRST_CORNER, LAST_CORNER = range(4)
"""What a point of a prompt is: a click off or on the object, or a corner of its box."""
_LEVELS = {"fine": 4, "middle": 2, "tokens": 1}
"""The maps of an encoded picture, and their pixels along one side of a token."""
_MEAN, _DEVIATION = np.float32([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 4096, 65536


class Masks(NamedTuple):
    """Three answers to each of N prompts."""

    logits: np.ndarray  # [N, 3, side, side], above 0 within the mask
    quality: np.ndarray  # [N, 3] SAM's own estimate of the intersection over union
    corners: np.ndarray  # [N, 2] x and y in the picture at which the masks start


def download() -> Path:
    from rsgeo.encoders.downloads import hub_file

    return hub_file(NAME, REPOSITORY, FILE)


@dataclass(frozen=True)
class Sam:
    """Holds no weights, so it can travel to a cluster's workers, each of which loads them once."""

    device: str = "auto"
    precision: str = "auto"

    @property
    def key(self) -> str:
        """Equal for models that give the same features."""
        return f"{REPOSITORY} {_load(self)[1]}"

    def encode(self, rgb: np.ndarray) -> Features:
        """The maps [C, h, w] of a square uint8 picture whose side is a multiple of 32."""
        import torch

        model, dtype = _load(self)
        pixels = torch.tensor((rgb - _MEAN) / _DEVIATION).permute(2, 0, 1)[None].to(model.device, dtype)
        with torch.inference_mode():
            maps = model.get_image_features(pixels).fpn_hidden_states
            maps[-1] = maps[-1] + model.no_memory_embedding
        side = len(rgb) // TOKEN
        return {
            name: values[:, 0].T.reshape(-1, side * factor, side * factor).half().cpu().numpy()
            for (name, factor), values in zip(_LEVELS.items(), maps, strict=True)
        }

    def decode(self, features: Features, points: np.ndarray, kinds: np.ndarray, reach: int) -> Masks:
        """Masks for prompts of `points` [N, P, 2], as x and y in the picture, that are of `kinds` [N, P].

        Each prompt sees only the square of `reach` tokens around it, because the time goes with that area.
        """
        import torch

        model, dtype = _load(self)
        device, side = model.device, features["tokens"].shape[1]
        centres = (points.min(1) + points.max(1)) / 2 / TOKEN
        corners = np.rint(centres - reach / 2).clip(0, side - reach).astype(int)
        inner = points - TOKEN * corners[:, None] - 0.5  # SAM counts from the first pixel's centre
        maps = {name: torch.tensor(features[name]).to(device, dtype) for name in _LEVELS}
        batch = max(1, (_CPU_BATCH_TOKENS if device.type == "cpu" else _GPU_BATCH_TOKENS) // reach**2)
        logits, quality = [], []
        with torch.inference_mode():
            places = model.get_image_wide_positional_embeddings()[..., :reach, :reach].to(dtype)
            prompts, no_mask = model.get_prompt_embeddings(
                torch.tensor(inner[:, None], dtype=torch.float32, device=device),
                torch.tensor(kinds[:, None], device=device),
            )
            no_mask = no_mask[:1, :, :1, :1].to(dtype)
            for start in range(0, len(points), batch):
                chosen = slice(start, start + batch)
                *finer, tokens = (
                    torch.stack(
                        [maps[name][:, y : y + reach * n, x : x + reach * n] for x, y in corners[chosen] * n]
                    )
                    for name, n in _LEVELS.items()
                )
                masks, scores, *_ = model.mask_decoder(
                    image_embeddings=tokens,
                    image_positional_embeddings=places.expand_as(tokens),
                    sparse_prompt_embeddings=prompts[chosen],
                    dense_prompt_embeddings=no_mask,
                    multimask_output=True,
                    high_resolution_features=finer,
                )
                logits.append(masks[:, 0].float().cpu().numpy())
                quality.append(scores[:, 0].float().cpu().numpy())
        return Masks(np.concatenate(logits), np.concatenate(quality), TOKEN * corners)


@cached({}, condition=threading.Condition())
def _load(sam: Sam) -> tuple[Any, Any]:
    """The network, and the type of its heavy parts. The prompts' positions need all of float32's digits."""
    import torch
    from safetensors.torch import load_file
    from transformers import Sam2Config, Sam2Model

    device, weights = resolve_device(sam.device), load_file(download())
    with torch.device("meta"):
        model = Sam2Model(Sam2Config())
    # The file also holds the parts that follow objects through a video.
    model.load_state_dict({name: weights[name] for name in model.state_dict()}, assign=True)
    if device == "cpu":
        fast = torch.cpu.get_capabilities().get("avx512_bf16")
    else:
        fast = device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)
    dtype = torch.bfloat16 if fast and sam.precision != "fp32" else torch.float32
    model.vision_encoder.to(dtype)
    model.mask_decoder.to(dtype)
    return model.to(device).eval(), dtype
