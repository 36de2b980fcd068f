"""What the trainers can be told, with their defaults. `rsgeo --help` reads these, so it imports little."""

from dataclasses import dataclass, replace
from pathlib import Path

from rsgeo.core.errors import InputError

BACKBONES = ("vit", "resnet18")


@dataclass(frozen=True)
class Schedule:
    """Warm-up trains the prototypes alone; tuning adds the backbone's last `blocks` (None: all of it)."""

    warmup_epochs: int
    tuning_epochs: int
    batches: int
    warmup_rate: float
    tuning_rate: float
    blocks: int | None
    folds: int  # how many times classes are held out to choose the epoch and the calibration


SCHEDULES = {
    "quick": Schedule(5, 0, 50, 1e-4, 1e-5, blocks=1, folds=4),
    "tune": Schedule(2, 2, 50, 1e-4, 1e-5, blocks=1, folds=1),
    "paper": Schedule(5, 25, 300, 1e-4, 1e-6, blocks=None, folds=1),
}


@dataclass(frozen=True)
class DsvaSettings:
    """How to train DSVA. The last three fields override the named schedule."""

    model: str | Path = "clip"
    backbone: str = "vit"
    vocabulary: str | Path | None = None
    embeddings: str | Path | None = None
    probes: int = 10
    concentration: bool = True
    seed: int = 0
    schedule: str = "quick"
    warmup_epochs: int | None = None
    tuning_epochs: int | None = None
    batches: int | None = None

    def __post_init__(self) -> None:
        for value, known in ((self.backbone, BACKBONES), (self.schedule, SCHEDULES)):
            if value not in known:
                raise InputError(f"{value!r} is unknown. Choose from: {', '.join(known)}.")
        if self.vocabulary and self.embeddings:
            raise InputError(
                "Class embeddings replace the attributes. Give `vocabulary` or `embeddings`, not both."
            )

    @property
    def steps(self) -> Schedule:
        given = {name: getattr(self, name) for name in ("warmup_epochs", "tuning_epochs", "batches")}
        steps = replace(SCHEDULES[self.schedule], **{k: v for k, v in given.items() if v is not None})
        return steps if steps.tuning_epochs else replace(steps, blocks=0)


@dataclass(frozen=True)
class ClipSettings:
    """How to fine-tune CLIP. What lies below the last `blocks` of each encoder is computed once."""

    model: str | Path = "clip"
    epochs: int = 4
    blocks: int = 1
    batch_size: int = 64
    learning_rate: float = 5e-5
    seed: int = 0
