"""`train_clip`: fine-tuning CLIP on captioned images with the symmetric InfoNCE loss."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from math import ceil, cos, pi
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rsgeo.core.errors import InputError, ModelError
from rsgeo.core.staging import staged
from rsgeo.datasets.captions import Captions, read_captions
from rsgeo.dsva import folder
from rsgeo.dsva.backbones import BATCH, ClipBackbone, mixed_precision, weights_digest
from rsgeo.encoders import Readout
from rsgeo.encoders.card import stamp
from rsgeo.encoders.devices import resolve_device
from rsgeo.encoders.readout import Features
from rsgeo.encoders.registry import resolve
from rsgeo.encoders.storage import digest
from rsgeo.progress import track
from rsgeo.training.checkpoints import Checkpoints, Resumable, checkpointing, count_processes
from rsgeo.training.settings import ClipSettings
from rsgeo.training.training_set import Inputs

RANKS = (1, 5, 10)
WARMUP_SHARE = 0.1
WEIGHT_DECAY = 0.1


def train_clip(
    captions: str | Path,
    output: str | Path,
    *,
    images: str | Path | None = None,
    exclude: Sequence[str] = (),
    device: str = "auto",
    gpus: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Fine-tune CLIP and write it to the folder `output`, which any `model` accepts.

    `options` are the fields of `ClipSettings`. Returns what `rsgeo train clip --json` prints.
    """
    settings, output = ClipSettings(**options), Path(output).expanduser()
    pairs = read_captions(captions, images)
    for name in exclude:
        if not pairs.of_classes([name]).any():
            raise InputError(f"No image's folder or file is named after '{name}'. Check `exclude`.")
    train, test = pairs.divide(pairs.of_classes(exclude), settings.seed)
    inputs = [path for path in (pairs.path, pairs.files[0], resolve(settings.model).path) if path]
    folder.check_output(output, overwrite, inputs)
    processes = count_processes(device, gpus)

    clip = Clip(pairs, train, settings, resolve_device(device))
    described = repr((replace(settings, model=""), pairs.texts, pairs.texts_of))
    job = digest([described, clip.key, train, *map(stamp, pairs.files)])
    with checkpointing(output, job, resume, device, processes) as checkpoints:
        before = clip.recall(test)
        clip.tune(checkpoints)
        result = {
            "train_images": len(train),
            "test_images": len(test),
            "recall": {"before": before, "after": clip.recall(test)},
        }
        with staged([output], overwrite=overwrite, inputs=inputs) as (draft,):
            folder.save_clip(clip.model, clip.vision.info.config, draft)
            training = {**asdict(settings), "model": Path(settings.model).name, "captions": pairs.path.name}
            folder.write_manifest(draft, "clip", {"training": {**training, "excluded": exclude}, **result})
    return {"model": str(output), **result}


def info_nce(images: Tensor, texts: Tensor, scale: Tensor | float) -> Tensor:
    """The image-to-text and text-to-image losses of matching rows of unit features, summed."""
    logits = scale * images @ texts.T
    matches = torch.arange(len(logits), device=logits.device)
    return functional.cross_entropy(logits, matches) + functional.cross_entropy(logits.T, matches)


def retrieval_recall(similarity: np.ndarray, relevant: np.ndarray) -> dict[str, float]:
    """The percentage of queries with a relevant result among their first few, for [images, texts]."""
    recall: dict[str, float] = {}
    ways = {"image_to_text": (similarity, relevant), "text_to_image": (similarity.T, relevant.T)}
    for way, (scores, wanted) in ways.items():
        best = np.where(wanted, scores, -np.inf).max(1, keepdims=True)
        ahead = ((scores >= best) & ~wanted).sum(1)
        recall |= {f"{way}@{rank}": 100 * float((ahead < rank).mean()) for rank in RANKS}
    return recall | {"mean": float(np.mean(list(recall.values())))}


class Clip(Resumable):
    """CLIP learning from the images `train`. What its frozen blocks make of the data is computed once.

    It can also stand in for an encoder, so that a benchmark need not save each split's model.
    """

    def __init__(self, pairs: Captions, train: np.ndarray, settings: ClipSettings, device: str) -> None:
        super().__init__(settings.seed)
        self.rows, self.texts_of, self.settings = train, pairs.texts_of, settings
        self.vision = ClipBackbone(settings.model, settings.blocks)
        self.model, self.tokenizer = self.vision.tower.model, self.vision.tower.tokenizer
        self.name, self.size = f"tuned {self.vision.name}", self.vision.size
        if getattr(self.model, "text_pool_type", None) != "argmax" or self.model.attn_mask is None:
            raise ModelError(f"The model {settings.model} lacks CLIP's own text encoder. Use clip.")
        layers = list(self.model.transformer.resblocks)
        self.lower = [] if self.vision.whole else layers[: -settings.blocks]
        self.upper = layers[len(self.lower) :]
        if self.lower:
            nn.ModuleList([self.model.token_embedding, *self.lower]).requires_grad_(False)
            self.model.positional_embedding.requires_grad_(False)
        self.model.logit_scale.requires_grad_(False)
        self.to(device)

        self.images = Inputs.of(pairs.files, self.vision)
        self.tokens = self.tokenizer(pairs.texts)
        self.texts = self._text_stems() if self.lower else []

    @property
    def key(self) -> str:
        return weights_digest(self)

    def tune(self, checkpoints: Checkpoints) -> None:
        checkpoints.fit(self, "CLIP", self.settings.epochs, self._batches)

    def training_step(self, step: int) -> Tensor:
        rng = np.random.default_rng([self.seed, self.current_epoch])
        rows = np.array_split(rng.permutation(self.rows), self._batches)[int(step)]
        rng = np.random.default_rng([self.seed, self.current_epoch, int(step), 1])
        texts = np.array([rng.choice(self.texts_of[row]) for row in rows])
        return info_nce(self._image_features(rows), self._text_features(texts), self.model.logit_scale.exp())

    def configure_optimizers(self) -> Any:
        trained = [p for p in self.parameters() if p.requires_grad]
        groups = [
            {"params": [p for p in trained if p.ndim > 1], "weight_decay": WEIGHT_DECAY},
            {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0},
        ]
        optimizer = torch.optim.AdamW(groups, self.settings.learning_rate, betas=(0.9, 0.98), eps=1e-6)
        total = self.trainer.estimated_stepping_batches

        def rate(step: int) -> float:
            return min(1, (step + 1) / (WARMUP_SHARE * total)) * (1 + cos(pi * step / total)) / 2

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, rate)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]

    @torch.no_grad()
    def recall(self, rows: np.ndarray) -> dict[str, float]:
        """Retrieval among these images and their distinct captions."""
        texts = np.unique(np.concatenate([self.texts_of[row] for row in rows]))
        images = torch.cat([self._image_features(part) for part in _in_batches(rows)])
        captions = torch.cat([self._text_features(part) for part in _in_batches(texts)])
        relevant = np.stack([np.isin(texts, self.texts_of[row]) for row in rows])
        return retrieval_recall((images @ captions.T).cpu().numpy(), relevant)

    def encode_images(self, images: np.ndarray, readout: Readout) -> Features:
        return self.vision.encode_images(images, readout)

    @torch.no_grad()
    def encode_texts(self, prompts: Sequence[str]) -> np.ndarray:
        tokens = self.tokenizer(list(prompts)).to(self.device)
        return self._finish_text(self._through(self.lower, self._embed(tokens)), tokens).cpu().numpy()

    @property
    def _batches(self) -> int:
        return ceil(len(self.rows) / self.settings.batch_size)

    def _image_features(self, rows: np.ndarray) -> Tensor:
        return self.vision(torch.from_numpy(self.images[rows]).to(self.device))[1]

    def _text_features(self, texts: np.ndarray) -> Tensor:
        tokens = self.tokens[texts].to(self.device)
        if not self.lower:
            return self._finish_text(self._embed(tokens), tokens)
        stems = nn.utils.rnn.pad_sequence([torch.from_numpy(self.texts[i]) for i in texts], batch_first=True)
        return self._finish_text(stems.to(self.device).float(), tokens)

    @torch.no_grad()
    def _text_stems(self) -> list[np.ndarray]:
        """Each caption's activations up to its end token. No token attends to a later one."""
        lengths = (self.tokens.argmax(1) + 1).numpy()
        batches = _in_batches(np.argsort(lengths, kind="stable"))
        stems: dict[int, np.ndarray] = {}
        for texts in track(batches, "Encoding captions", len(batches)):
            embedded = self._embed(self.tokens[texts].to(self.device))
            x = self._through(self.lower, embedded).half().cpu().numpy()
            stems |= {text: stem[: lengths[text]] for text, stem in zip(texts, x, strict=True)}
        return [stems[text] for text in range(len(lengths))]

    def _embed(self, tokens: Tensor) -> Tensor:
        length = int(tokens.argmax(1).max()) + 1
        return self.model.token_embedding(tokens[:, :length]) + self.model.positional_embedding[:length]

    def _through(self, layers: list[nn.Module], x: Tensor) -> Tensor:
        with mixed_precision(self.device):
            for layer in layers:
                x = layer(x, attn_mask=self.model.attn_mask[: x.shape[1], : x.shape[1]])
        return x

    def _finish_text(self, x: Tensor, tokens: Tensor) -> Tensor:
        ends = self._through(self.upper, x)[torch.arange(len(x)), tokens.argmax(1)]
        return functional.normalize(self.model.ln_final(ends) @ self.model.text_projection, dim=-1)


def _in_batches(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, ceil(len(rows) / BATCH))
