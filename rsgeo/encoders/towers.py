"""One way to read features from the image towers of open_clip and timm."""

import hashlib
import json
from typing import Any

import torch
import xxhash
from torch import Tensor
from torch.nn import functional

from rsgeo.encoders.card import Card, stamp
from rsgeo.encoders.readout import Readout
from rsgeo.encoders.registry import ModelSpec
from rsgeo.encoders.resizing import resize_positions
from rsgeo.encoders.storage import digest
from rsgeo.encoders.torch_models import ModelInfo, load_clip, load_timm


class Tower:
    """Any model, giving one embedding an image. Subclasses add patch tokens."""

    patch_size = 0
    depth = 0
    has_aligned = False
    convertible = False  # whether it is made only of the layers that the ONNX path knows

    def __init__(self, model: Any, info: ModelInfo, tokenizer: Any = None) -> None:
        self.model, self.info, self.tokenizer = model, info, tokenizer
        self.visual = model.visual if tokenizer else model

    def read(self, pixels: Tensor, readout: Readout) -> dict[str, Tensor]:
        """The features of normalised images [N, 3, size, size]."""
        if not self.patch_size:
            return {"embedding": _unit(self.visual(pixels))}
        patches, features = self._run(pixels, readout)
        side = readout.size // self.patch_size
        features |= {f"mean{block}": patches[block].float().mean(1) for block in readout.means}
        features |= {f"tokens{block}": patches[block].unflatten(1, (side, side)) for block in readout.tokens}
        return features

    def _run(self, pixels: Tensor, readout: Readout) -> tuple[dict[int, Tensor], dict[str, Tensor]]:
        """Patch tokens [N, g * g, C] by block, and the features that come from the model's end."""
        raise NotImplementedError

    def describe(self) -> Card:
        info = self.info
        with info.files[0].open("rb") as file:
            weights = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]
        return Card(
            fingerprint=digest([weights, json.dumps([info.config, info.mean, info.std], sort_keys=True)]),
            stamps={str(path): stamp(path) for path in info.files},
            native_size=info.size,
            patch_size=self.patch_size,
            depth=self.depth,
            has_text=self.tokenizer is not None,
            has_aligned=self.has_aligned,
            convertible=self.convertible,
        )


class ClipTower(Tower):
    """open_clip's own vision transformer, pooled at its class token."""

    has_aligned = True

    def __init__(self, model: Any, info: ModelInfo, tokenizer: Any) -> None:
        super().__init__(model, info, tokenizer)
        self.blocks = self.visual.transformer.resblocks
        self.patch_size, self.depth = self.visual.patch_size[0], len(self.blocks)
        self.convertible = (
            _kinds(model, tokenizer) == ["CLIP", "SimpleTokenizer"]
            and _kinds(*model.transformer.resblocks)[0] == "ResidualAttentionBlock"
            and not {"act_kwargs", "tokenizer_kwargs", "no_causal_mask", "pool_type", "proj_bias"}
            & {*info.config["model_cfg"]["text_cfg"], *info.config["model_cfg"]["vision_cfg"]}
        )

    def _run(self, pixels: Tensor, readout: Readout) -> tuple[dict[int, Tensor], dict[str, Tensor]]:
        x, side = self.embed(pixels), readout.size // self.patch_size
        patches, features = {}, {}
        for number in range(readout.last_block(self.depth) + 1):
            x = self.blocks[number - 1](x) if number else x
            if number in readout.blocks:
                patches[number] = x[:, 1:]
            if readout.aligned and number == self.depth - 1:
                features["aligned"] = self.project(self.self_attend(x)[:, 1:]).unflatten(1, (side, side))
        if readout.embedding:
            features["embedding"] = self.project(x[:, 0])
        return patches, features

    def embed(self, pixels: Tensor) -> Tensor:
        """The first block's input. At the native size the positions are the model's own, and can train."""
        visual, side = self.visual, pixels.shape[-1] // self.patch_size
        positions = visual.positional_embedding
        if side != visual.grid_size[0]:
            grid = positions[1:].unflatten(0, visual.grid_size).numpy(force=True)
            positions = torch.cat([positions[:1], positions.new_tensor(resize_positions(grid, side))])
        x = visual.conv1(pixels).flatten(2).mT
        return visual.ln_pre(torch.cat([visual.class_embedding.expand(len(x), 1, -1), x], 1) + positions)

    def self_attend(self, x: Tensor) -> Tensor:
        """ClearCLIP's last block: queries attend to queries, with no residual and no MLP."""
        block = self.blocks[-1]
        attention = block.attn
        projected = functional.linear(block.ln_1(x), attention.in_proj_weight, attention.in_proj_bias)
        queries, _, values = projected.unflatten(2, (3, attention.num_heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(queries, queries, values)
        return block.ls_1(attention.out_proj(mixed.transpose(1, 2).flatten(2)))

    def project(self, x: Tensor) -> Tensor:
        return _unit(self.visual.ln_post(x) @ self.visual.proj)


class TimmTower(Tower):
    """A vision transformer of timm, such as DINOv2 or DINOv3."""

    def __init__(self, model: Any, info: ModelInfo) -> None:
        super().__init__(model, info)
        self.patch_size, self.depth = model.patch_embed.patch_size[0], len(model.blocks)
        dinov2 = "_dinov2" in info.config["architecture"]
        self.convertible = dinov2 and _kinds(model.blocks[0].mlp) == ["Mlp"]  # the giant's MLP is gated

    def _run(self, pixels: Tensor, readout: Readout) -> tuple[dict[int, Tensor], dict[str, Tensor]]:
        blocks = sorted({*readout.blocks, *[self.depth] * readout.embedding})
        outputs = self.model.forward_intermediates(
            pixels,
            indices=[b - 1 for b in blocks],
            stop_early=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        patches = dict(zip(blocks, outputs, strict=True))
        if not readout.embedding:
            return patches, {}
        return patches, {"embedding": _unit(self.model.norm(patches[self.depth]).float().mean(1))}


def load_tower(spec: ModelSpec) -> Tower:
    if spec.library == "timm":
        model, info = load_timm(spec)
        return TimmTower(model, info) if getattr(model, "dynamic_img_size", False) else Tower(model, info)
    model, tokenizer, info = load_clip(spec)
    from open_clip.transformer import ResidualAttentionBlock, VisionTransformer

    visual = model.visual
    plain = (
        type(visual) is VisionTransformer
        and visual.attn_pool is None
        and visual.pool_type == "tok"
        and type(visual.transformer.resblocks[0]) is ResidualAttentionBlock
    )
    return ClipTower(model, info, tokenizer) if plain else Tower(model, info, tokenizer)


def _kinds(*objects: object) -> list[str]:
    return [type(one).__name__ for one in objects]


def _unit(vectors: Tensor) -> Tensor:
    return functional.normalize(vectors.float(), dim=-1)
