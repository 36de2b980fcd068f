"""Reading the weights out of open_clip's and timm's modules."""

from typing import Any

import numpy as np

from rsgeo.encoders.onnx.layers import Block, ImageLayers, Linear, Norm, TextLayers
from rsgeo.encoders.towers import ClipTower, Tower


def image_layers(tower: Tower) -> ImageLayers:
    visual = tower.visual
    if isinstance(tower, ClipTower):
        positions = _array(visual.positional_embedding)
        return ImageLayers(
            patches=_patches(visual.conv1, tower),
            prefix=_array(visual.class_embedding) + positions[:1],
            positions=positions[1:].reshape(*visual.grid_size, -1),
            first_norm=_norm(visual.ln_pre) if hasattr(visual.ln_pre, "weight") else None,
            blocks=[_clip_block(block) for block in tower.blocks],
            last_norm=_norm(visual.ln_post),
            projection=_projection(visual.proj),
        )
    prefix = np.concatenate([_array(t)[0] for t in (visual.cls_token, visual.reg_token) if t is not None])
    positions = _array(visual.pos_embed)[0]
    if not visual.no_embed_class:
        prefix, positions = prefix + positions[: len(prefix)], positions[len(prefix) :]
    return ImageLayers(
        patches=_patches(visual.patch_embed.proj, tower),
        prefix=prefix,
        positions=positions.reshape(*visual.patch_embed.grid_size, -1),
        first_norm=None,
        blocks=[_timm_block(block) for block in visual.blocks],
        last_norm=_norm(visual.norm),
        projection=None,
    )


def text_layers(tower: Tower) -> TextLayers:
    model = tower.model
    return TextLayers(
        words=_array(model.token_embedding.weight),
        positions=_array(model.positional_embedding),
        blocks=[_clip_block(block) for block in model.transformer.resblocks],
        last_norm=_norm(model.ln_final),
        projection=_projection(model.text_projection),
    )


def _clip_block(block: Any) -> Block:
    attention = block.attn
    return Block(
        attention.num_heads,
        "QuickGelu" if type(block.mlp.gelu).__name__ == "QuickGELU" else "Gelu",
        _norm(block.ln_1),
        *_thirds(attention.in_proj_weight, attention.in_proj_bias),
        _linear(attention.out_proj, block.ls_1),
        _norm(block.ln_2),
        _linear(block.mlp.c_fc),
        _linear(block.mlp.c_proj, block.ls_2),
    )


def _timm_block(block: Any) -> Block:
    return Block(
        block.attn.num_heads,
        "Gelu",
        _norm(block.norm1),
        *_thirds(block.attn.qkv.weight, block.attn.qkv.bias),
        _linear(block.attn.proj, block.ls1),
        _norm(block.norm2),
        _linear(block.mlp.fc1),
        _linear(block.mlp.fc2, block.ls2),
    )


def _patches(convolution: Any, tower: Tower) -> Linear:
    """The patch embedding with the normalisation of the pixels folded in."""
    kernel = _array(convolution.weight).transpose(2, 3, 1, 0).astype(np.float64)
    kernel /= np.array(tower.info.std)[:, None]
    bias = -np.einsum("yxcw,c->w", kernel, tower.info.mean)
    if convolution.bias is not None:
        bias += _array(convolution.bias)
    return Linear((kernel / 255).reshape(-1, len(bias)).astype(np.float32), bias.astype(np.float32))


def _linear(module: Any, layer_scale: Any = None) -> Linear:
    gain = _array(layer_scale.gamma) if hasattr(layer_scale, "gamma") else 1
    return Linear(_array(module.weight).T * gain, _array(module.bias) * gain)


def _thirds(weight: Any, bias: Any) -> tuple[Linear, Linear, Linear]:
    query, key, value = map(
        Linear, np.split(_array(weight).T, 3, axis=1), np.split(_array(bias), 3), strict=False
    )
    return query, key, value


def _projection(matrix: Any) -> Linear:
    return Linear(_array(matrix), np.zeros(matrix.shape[1], np.float32))


def _norm(module: Any) -> Norm:
    return Norm(_array(module.weight), _array(module.bias), module.eps)


def _array(tensor: Any) -> np.ndarray:
    return tensor.detach().cpu().numpy()
