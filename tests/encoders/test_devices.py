"""Cards that torch lists but has no kernels for, simulated."""

import pytest
import torch

from rsgeo.core.errors import InputError
from rsgeo.encoders import devices


@pytest.mark.parametrize(("working", "chosen"), [([], "cpu"), (["cuda:1"], "cuda:1")])
def test_a_card_without_kernels_is_passed_over_by_auto_and_refused_by_name(monkeypatch, working, chosen):
    def ones(size, device):
        if device not in working:
            raise torch.AcceleratorError("CUDA error: no kernel image is available")
        return torch.zeros(size)

    monkeypatch.setattr(devices, "_may_have_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch, "ones", ones)
    assert devices.resolve_device("auto") == chosen
    with pytest.raises(InputError, match=f"no device 'cuda'.* {chosen}"):
        devices.resolve_device("cuda")
