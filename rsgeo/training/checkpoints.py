"""Running Lightning with a checkpoint after each epoch, so that an interrupted run resumes."""

import logging
import multiprocessing
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer, seed_everything
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from torch.utils.data import DataLoader

from rsgeo import progress
from rsgeo.core.errors import InputError, ModelError
from rsgeo.core.staging import write_error
from rsgeo.encoders.devices import resolve_device

log = logging.getLogger(__name__)
for name in ("lightning.pytorch", "lightning.fabric"):
    logging.getLogger(name).setLevel(logging.ERROR)

FORMAT = 2


def trained_weights(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {name: p.detach().cpu().clone() for name, p in module.named_parameters() if p.requires_grad}


class Resumable(LightningModule):
    """A module that draws each batch from its seed, epoch and step, so that a resumed run is the same run."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed, self.strict_loading = seed, False
        self.history: list[torch.Tensor] = []

    def validate(self) -> None:
        """Called after each epoch. What it adds to `history` is checkpointed."""

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(state_dict=trained_weights(self), history=self.history)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["history"]


@dataclass(frozen=True)
class Checkpoints:
    """Keeps the checkpoints of one job in `folder`. `job` is a hash of its data and settings."""

    folder: Path
    job: str
    device: str = "cpu"
    processes: int = 1

    def fit(self, module: Resumable, stage: str, epochs: int, batches: int) -> None:
        """Train `module` in place, from the stage's checkpoint if there is one."""
        if not epochs:
            return
        path = self.folder / f"{self.job}-{FORMAT}-{stage.replace(' ', '-')}.ckpt"
        if not path.exists() or _load(path)["epoch"] + 1 < epochs:
            self._train(module, stage, epochs, batches, path)
        # Several GPUs train copies in other processes, so the checkpoint is the result.
        checkpoint = _load(path)
        module.load_state_dict(checkpoint["state_dict"], strict=False)
        module.on_load_checkpoint(checkpoint)
        module.to(self.device)
        if not all(weights.isfinite().all() for weights in checkpoint["state_dict"].values()):
            raise ModelError("Training diverged. Lower the learning rate, or check the inputs.")

    def _train(self, module: Resumable, stage: str, epochs: int, batches: int, path: Path) -> None:
        kind, _, index = self.device.partition(":")
        several = self.processes > 1
        with ExitStack() as stack, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")  # advice on loaders and modes that we chose
            seed_everything(module.seed, verbose=False)
            relay = stack.enter_context(_relayed_progress()) if several else None
            strategy = DDPStrategy(start_method="spawn", find_unused_parameters=True) if several else "auto"
            trainer = Trainer(
                accelerator=kind,
                devices=[int(index)] if index else self.processes,
                strategy=strategy,
                plugins=[LightningEnvironment()],  # one machine, even inside a cluster's job
                max_epochs=epochs,
                callbacks=[_ReportAndSave(stage, path, relay)],
                default_root_dir=self.folder,
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
            )
            steps: DataLoader = DataLoader(range(batches), batch_size=None)  # type: ignore[arg-type]
            try:
                trainer.fit(module.cpu(), steps, ckpt_path=path if path.exists() else None, weights_only=True)
            except torch.OutOfMemoryError as error:
                raise ModelError(
                    f"Training does not fit in the free memory of {self.device}. "
                    "Train fewer blocks or smaller batches, or set `device` to cpu."
                ) from error


def count_processes(device: str, gpus: int | None) -> int:
    present = torch.cuda.device_count() if resolve_device(device) == "cuda" else 1
    if gpus and gpus > present:
        raise InputError(f"`gpus` {gpus} is more than `device` {device} offers. Leave `gpus` out.")
    return gpus or present


@contextmanager
def checkpointing(output: Path, job: str, resume: bool, device: str, processes: int) -> Iterator[Checkpoints]:
    """Checkpoints lie beside the output until the block succeeds."""
    folder = Path(f"{output.resolve()}.checkpoints")

    def clear() -> None:
        for path in folder.glob(f"{job}-*.ckpt"):
            path.unlink()

    if not resume:
        clear()
    elif not any(folder.glob("*.ckpt")):
        log.info(f"There is nothing to resume in {folder}, so training starts from the beginning.")
    elif not any(folder.glob(f"{job}-{FORMAT}-*.ckpt")):
        raise InputError(
            f"The checkpoints in {folder} come from other data, settings or another version of rsgeo. "
            "Repeat the interrupted command with `resume`, or leave `resume` out to start afresh."
        )
    yield Checkpoints(folder, job, resolve_device(device), processes)
    clear()
    with suppress(OSError):  # it holds another job's checkpoints, or none were written
        folder.rmdir()


class _ReportAndSave(Callback):
    """Reports each batch and saves each epoch."""

    def __init__(self, stage: str, path: Path, relay: Callable | None) -> None:
        self.stage, self.path, self.relay = stage, path, relay

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:  # type: ignore[override]
        if trainer.is_global_zero:
            update = f"Training {self.stage}", trainer.global_step, int(trainer.estimated_stepping_batches)
            self.relay(update) if self.relay else progress.report(*update)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        module.validate()  # type: ignore[operator]
        try:
            trainer.save_checkpoint(self.path, weights_only=False)  # here that means: with the optimiser
        except OSError as error:
            raise write_error(self.path, error) from error


def _load(path: Path) -> dict[str, Any]:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # torch has no one class for a bad file
        raise InputError(f"The checkpoint {path} is damaged. Leave `resume` out to start afresh.") from error


@contextmanager
def _relayed_progress() -> Iterator[Callable[[tuple[str, int, int]], None]]:
    """A function by which another process reports progress to this one's listener."""
    queue = multiprocessing.get_context("spawn").SimpleQueue()

    def relay() -> None:
        for update in iter(queue.get, None):
            progress.report(*update)

    thread = Thread(target=copy_context().run, args=(relay,), daemon=True)
    thread.start()
    try:
        yield queue.put
    finally:
        queue.put(None)
        thread.join()
