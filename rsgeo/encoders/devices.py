"""Which processor runs a model, found without importing torch where there is no GPU."""

import ctypes
import platform
import re
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

from rsgeo.core.errors import InputError


def resolve_device(device: str) -> str:
    """Turn a `device` value into cpu, cuda, cuda:N or mps, or say why it cannot be used."""
    device = device.strip().lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]{0,3}))?", device):
        raise InputError(f"'{device}' is not a device. Use auto, cpu, cuda, cuda:N or mps.")
    if device == "cpu" or (device == "auto" and not _may_have_gpu()):
        return "cpu"
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    cards = [f"cuda:{index}" for index in range(count) if _computes(f"cuda:{index}")]
    usable = ["cuda"] * ("cuda:0" in cards) + cards
    usable += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    if device == "auto":
        return usable[0]
    if device not in usable:
        raise InputError(
            f"torch {torch.__version__} finds no device '{device}' that it can use on this machine. "
            f"Set `device` to {' or '.join(usable)}, or install the GPU's driver and a torch built for it."
        )
    return device


def _computes(card: str) -> bool:
    """torch lists cards that are too old or too new for its kernels, which shows only when one is run."""
    import torch

    try:
        torch.ones(1, device=card).add_(1).item()
    except RuntimeError:
        return False
    return True


def _may_have_gpu() -> bool:
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    spec = find_spec("torch")
    assert spec and spec.origin
    build = runpy.run_path(str(Path(spec.origin).with_name("version.py")))
    if build.get("hip"):
        return Path("/dev/kfd").exists()
    if not build.get("cuda"):
        return False
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
