"""Faults of a GPU, simulated on the CPU. test_gpu.py meets a real one."""

import numpy as np
import pytest
import torch

from rsgeo.core.errors import ModelError
from rsgeo.encoders import Readout
from rsgeo.encoders.registry import resolve
from rsgeo.encoders.torch_runtime import TorchRuntime
from rsgeo.encoders.towers import load_tower


@pytest.fixture
def tower(tiny_original):
    return load_tower(resolve(tiny_original))


def limit_memory(tower, images):
    """Returns the list to which each batch's length is added."""
    batches = []

    def allocate(module, inputs):
        batches.append(len(inputs[0]))
        if batches[-1] > images:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    tower.visual.conv1.register_forward_pre_hook(allocate)
    return batches


def test_the_batch_halves_until_it_fits_and_stays_so(tower, chips):
    runtime, images = TorchRuntime(tower, "cpu", "fp32"), np.concatenate([chips, chips[::-1]])
    expected = runtime.encode_images(images, Readout(64))["embedding"]
    batches = limit_memory(tower, 3)
    np.testing.assert_allclose(runtime.encode_images(images, Readout(64))["embedding"], expected, atol=1e-5)
    runtime.encode_images(chips, Readout(64))
    assert batches == [8, 4, 2, 2, 2, 2, 2, 2]


def test_no_room_for_one_image_suggests_the_cpu(tower, chips):
    limit_memory(tower, 0)
    with pytest.raises(ModelError, match="device` to cpu"):
        TorchRuntime(tower, "cpu", "fp32").encode_images(chips, Readout(64))


def test_a_model_that_overflows_fp16_runs_in_fp32(tower, chips, caplog):
    tower.visual.conv1.weight.data *= 1e6
    expected = TorchRuntime(tower, "cpu", "fp32").encode_images(chips, Readout(64))["embedding"]
    actual = TorchRuntime(tower, "cpu", "fp16").encode_images(chips, Readout(64))["embedding"]
    np.testing.assert_array_equal(actual, expected)
    assert "overflows in fp16" in caplog.text
