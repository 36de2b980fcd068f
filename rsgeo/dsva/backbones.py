"""Backbones in torch, cut in two: a frozen stem whose output is cached, and the last blocks, which train."""

from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rsgeo.core.errors import ModelError
from rsgeo.dsva.alignment import VERSION, in_context
from rsgeo.encoders import Readout
from rsgeo.encoders.readout import Features, join
from rsgeo.encoders.registry import ModelSpec, resolve
from rsgeo.encoders.resizing import resize_images
from rsgeo.encoders.storage import digest
from rsgeo.encoders.torch_models import ModelInfo, load_timm
from rsgeo.encoders.towers import ClipTower, load_tower

RESNET18 = ModelSpec("resnet18", "timm", "resnet18.a1_in1k", "timm/resnet18.a1_in1k", "model.safetensors")
BATCH = 64


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """bfloat16 where the processor has it, which is several times faster; emulated, it is slower."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, wanted and torch.cuda.is_bf16_supported(False))
    native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast("cpu", torch.bfloat16, wanted and native)


def weights_digest(module: nn.Module) -> str:
    return digest(parameter.detach().cpu().numpy() for parameter in module.parameters())


class Backbone(nn.Module):
    """Trains the last `blocks` of its `layers`. With None it trains them all, and its input is pixels."""

    def __init__(self, net: Any, layers: list[nn.Module], info: ModelInfo, blocks: int | None) -> None:
        super().__init__()
        self.net, self.info, self.name, self.size = net, info, info.name, info.size
        self.whole = blocks is None or blocks >= len(layers)
        cut = 0 if self.whole else len(layers) - (blocks or 0)
        self.lower, self.upper = layers[:cut], layers[cut:]
        self.mixed = True
        net.requires_grad_(self.whole)
        for layer in self.upper:
            layer.requires_grad_(True)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def key(self) -> str:
        return f"{VERSION} {weights_digest(self)} {len(self.lower)} {self.mixed} {self.device.type}"

    def stem(self, pixels: Tensor) -> Tensor:
        """What the trained part reads, from uint8 [N, size, size, 3]."""
        if self.whole:
            return pixels
        with mixed_precision(self.device, self.mixed):
            return self._through(self.lower, self._embed(self._normalise(pixels))).half()

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Patch features [N, k, k, C] and unit image features [N, C], from the stem's output."""
        with mixed_precision(self.device, self.mixed):
            patches, image = self._finish(self._embed(self._normalise(x)) if self.whole else x.float())
        patches, image = (functional.normalize(part.float(), dim=-1) for part in (patches, image))
        return in_context(patches, image), image

    @torch.inference_mode()
    def encode_images(self, images: np.ndarray, readout: Readout) -> Features:
        """As an encoder does. A readout without `embedding` asks for the stem's output."""
        batches = []
        for start in range(0, len(images), BATCH):
            pixels = resize_images(images[start : start + BATCH], self.size)
            x = self.stem(torch.tensor(pixels, device=self.device))
            features = {"stem": x}
            if readout.embedding:
                patches, image = self(x)
                features = {"patches": patches.half(), "embedding": image}
            batches.append({name: value.cpu().numpy() for name, value in features.items()})
        return join(batches)

    def _normalise(self, pixels: Tensor) -> Tensor:
        mean, std = torch.tensor([self.info.mean, self.info.std], device=pixels.device)
        return ((pixels / 255 - mean) / std).permute(0, 3, 1, 2)

    def _through(self, layers: list[nn.Module], x: Tensor) -> Tensor:
        for layer in layers:
            x = layer(x)
        return x

    def _embed(self, pixels: Tensor) -> Tensor:
        raise NotImplementedError

    def _finish(self, x: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError


class ClipBackbone(Backbone):
    """CLIP's vision transformer. Its activations are tokens [N, 1 + k * k, C]."""

    def __init__(self, model: str | Path, blocks: int | None) -> None:
        tower = load_tower(resolve(model))
        if not isinstance(tower, ClipTower):
            raise ModelError(f"The model {model} is not a CLIP vision transformer. Use one, such as clip.")
        super().__init__(tower.visual, list(tower.blocks), tower.info, blocks)
        self.tower = tower
        for parameter in chain(self.net.ln_post.parameters(), [self.net.proj]):
            parameter.requires_grad_(True)

    def _embed(self, pixels: Tensor) -> Tensor:
        return self.tower.embed(pixels)

    def _finish(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self._through(self.upper[:-1], x)
        patches = self.tower.self_attend(x)[:, 1:].unflatten(1, self.net.grid_size)
        return self.tower.project(patches), self.tower.project(self._class_token(x))

    def _class_token(self, x: Tensor) -> Tensor:
        """The last block, whose MLP only the class token needs."""
        block: Any = self.upper[-1]
        token = x[:, 0] + block.ls_1(block.attention(block.ln_1(x))[:, 0])
        return token + block.ls_2(block.mlp(block.ln_2(token)))


class ResNetBackbone(Backbone):
    """ResNet-18, whose blocks are its four stages. Its activations are grids [N, h, w, C]."""

    def __init__(self, blocks: int | None) -> None:
        net, info = load_timm(RESNET18)
        super().__init__(net, [net.layer1, net.layer2, net.layer3, net.layer4], info, blocks)

    def _through(self, layers: list[nn.Module], x: Tensor) -> Tensor:
        return super()._through(layers, x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).contiguous()

    def _embed(self, pixels: Tensor) -> Tensor:
        return self.net.maxpool(self.net.act1(self.net.bn1(self.net.conv1(pixels)))).permute(0, 2, 3, 1)

    def _finish(self, x: Tensor) -> tuple[Tensor, Tensor]:
        patches = self._through(self.upper, x)
        return patches, patches.mean((1, 2))


def load_backbone(name: str, model: str | Path, blocks: int | None, precision: str, device: str) -> Backbone:
    """Always in evaluation mode: batches of eight classes would spoil the batch norms' statistics."""
    backbone = ClipBackbone(model, blocks) if name == "vit" else ResNetBackbone(blocks)
    backbone.mixed = precision != "fp32"
    return backbone.eval().to(device)
