"""These run only where torch finds a CUDA or MPS device. RSGEO_TEST_GPU_MODELS may name other models."""

import os

import numpy as np
import pytest

from rsgeo.core.errors import ModelError
from rsgeo.encoders import Readout, load_encoder
from rsgeo.encoders.agreement import agreement
from rsgeo.encoders.devices import resolve_device
from rsgeo.encoders.probes import probe_images

pytestmark = pytest.mark.skipif(resolve_device("auto") == "cpu", reason="there is no GPU")
MODELS = os.environ.get("RSGEO_TEST_GPU_MODELS", "clip dinov2-small").split()


@pytest.mark.parametrize("side", [64, 224, 300])
@pytest.mark.parametrize("name", MODELS)
def test_half_precision_and_resizing_on_the_device_follow_the_reference(name, side):
    encoder, images = load_encoder(name), probe_images(4, side, seed=3)
    readout = Readout(224, means=(4,), tokens=(6, 12), aligned=encoder.has_aligned)
    expected = load_encoder(name, precision="fp32", device="cpu").encode_images(images, readout)
    assert encoder.precision == "fp16"
    assert min(agreement(encoder.encode_images(images, readout), expected).values()) > 0.99
    if encoder.has_text:
        assert encoder.encode_texts([f"{name} at {side}"]).shape == (1, 512)


def test_running_out_of_memory_shrinks_the_batch_then_gives_up_clearly(caplog):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("only CUDA's memory can be capped")
    encoder, images = load_encoder(MODELS[-1]), np.tile(probe_images(4, 224, seed=3), (64, 1, 1, 1))
    expected = encoder.encode_images(images, Readout(224))["embedding"]
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties(0).total_memory
    try:
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 3e8) / total)
        with caplog.at_level("INFO", "rsgeo"):
            actual = encoder.encode_images(images, Readout(224))["embedding"]
        assert "ran out of memory" in caplog.text
        assert (actual * expected).sum(1).min() > 0.9999
        with pytest.raises(ModelError, match="--device cpu"):
            encoder.encode_images(images[:1], Readout(4200))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
