"""Running a model in torch: the fp32 reference, and every GPU."""

import logging
import threading
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from rsgeo.core.errors import ModelError
from rsgeo.encoders.readout import Features, Readout, join, unit
from rsgeo.encoders.resizing import resize_images
from rsgeo.encoders.towers import Tower

logger = logging.getLogger(__name__)

CPU_BATCH_TOKENS = 2048
GPU_BATCH_TOKENS = 65536
TEXT_BATCH = 64


class TorchRuntime:
    def __init__(self, tower: Tower, device: str, precision: str) -> None:
        self.tower, self.device, self.half = tower, torch.device(device), precision == "fp16"
        self.batch_tokens = CPU_BATCH_TOKENS if device == "cpu" else GPU_BATCH_TOKENS
        self._one_pass_at_a_time = threading.Lock()
        try:
            tower.visual.to(self.device)
        except torch.OutOfMemoryError as error:
            raise self._too_large() from error

    def encode_images(self, images: np.ndarray, readout: Readout) -> Features:
        tokens = (readout.size // (self.tower.patch_size or 16)) ** 2
        batches, done = [], 0
        with self._one_pass_at_a_time:
            while done < len(images):
                batch = images[done : done + max(1, self.batch_tokens // tokens)]
                try:
                    batches.append(self._encode(batch, readout))
                    done += len(batch)
                except RuntimeError as error:
                    if "out of memory" not in str(error):  # MPS has no error class for it
                        raise
                    if len(batch) == 1:
                        raise self._too_large() from error
                    self.batch_tokens = len(batch) // 2 * tokens
                    logger.info(
                        f"{self.device} ran out of memory; trying {len(batch) // 2} images at a time."
                    )
        return join(batches)

    @torch.inference_mode()
    def encode_texts(self, prompts: Sequence[str]) -> np.ndarray:
        """Always in fp32 on the CPU: prompts are few, and their features are cached."""
        batches = [list(prompts[start : start + TEXT_BATCH]) for start in range(0, len(prompts), TEXT_BATCH)]
        model, tokenizer = self.tower.model, self.tower.tokenizer
        return unit(torch.cat([model.encode_text(tokenizer(batch)) for batch in batches]).numpy())

    @torch.inference_mode()
    def _encode(self, images: np.ndarray, readout: Readout) -> Features:
        pixels = self._prepare(images, readout.size)
        with torch.autocast(self.device.type, torch.float16, enabled=self.half):
            features = self.tower.read(pixels, readout)
        if self.half and not all(value.isfinite().all() for value in features.values()):
            logger.warning(f"The model {self.tower.info.name} overflows in fp16, so it runs in fp32.")
            self.half = False
            return self._encode(images, readout)
        return {name: value.float().contiguous().cpu().numpy() for name, value in features.items()}

    def _prepare(self, images: np.ndarray, size: int) -> torch.Tensor:
        if self.device.type == "cpu":
            images = resize_images(images, size)
        pixels = torch.tensor(np.ascontiguousarray(images), device=self.device).permute(0, 3, 1, 2).float()
        if pixels.shape[2:] != (size, size):
            pixels = functional.interpolate(pixels, (size, size), mode="bicubic", antialias=True)
            pixels = pixels.clamp_(0, 255).round_()
        mean, std = pixels.new_tensor([self.tower.info.mean, self.tower.info.std])[..., None, None]
        return (pixels / 255 - mean) / std

    def _too_large(self) -> ModelError:
        return ModelError(
            f"The model {self.tower.info.name} does not fit in the free memory of {self.device}. "
            "Close other programs that use it, or set `device` to cpu."
        )
