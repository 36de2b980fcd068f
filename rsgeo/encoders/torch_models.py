"""Loading the published models with open_clip and timm."""

import difflib
import json
import logging
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch.overrides import TorchFunctionMode

from rsgeo.core.errors import ModelError
from rsgeo.encoders.downloads import hub_file, silenced
from rsgeo.encoders.registry import CHECKPOINT_SUFFIXES, MODELS, ModelSpec, resolve
from rsgeo.encoders.storage import MANIFEST, read_manifest

logger = logging.getLogger(__name__)

_CLIP_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")


@dataclass(frozen=True)
class ModelInfo:
    """How a loaded model was put together.

    `config` is what open_clip_config.json (or timm's config.json) would hold for it. `files` are the
    weights, then any configuration that was read.
    """

    name: str
    size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    config: dict[str, Any] = field(repr=False)
    files: tuple[Path, ...]


def load_clip(name_or_path: str | Path | ModelSpec) -> tuple[Any, Any, ModelInfo]:
    """An open_clip model in fp32 and evaluation mode on the CPU, its tokenizer, and how it was made."""
    spec = name_or_path if isinstance(name_or_path, ModelSpec) else resolve(name_or_path)
    if spec.library != "open_clip":
        raise ModelError(f"The model {spec.name} reads no text. Use a CLIP model, such as clip.")
    identifier, preprocess, files = _locate_clip(spec)
    import open_clip  # slow, so only once the weights are known to be there

    with _loading(spec, files[0]):
        architecture = open_clip.get_model_config(identifier) if ":" not in identifier else None
        architecture = architecture or _read_json(files[1])["model_cfg"]
        model = open_clip.create_model(
            identifier, load_weights=False, pretrained_text=False, force_preprocess_cfg=preprocess
        )
        open_clip.load_checkpoint(model, str(files[0]), weights_only=True)
        tokenizer = open_clip.get_tokenizer(identifier)
    used = model.visual.preprocess_cfg
    size = used["size"] if isinstance(used["size"], int) else used["size"][0]
    config = {"model_cfg": architecture, "preprocess_cfg": {key: used[key] for key in ("mean", "std")}}
    info = ModelInfo(spec.name, size, tuple(used["mean"]), tuple(used["std"]), config, files)
    return model.eval(), tokenizer, info


def load_timm(spec: ModelSpec) -> tuple[Any, ModelInfo]:
    """A timm model without its classifier, in fp32 and evaluation mode on the CPU."""
    import timm

    config: dict[str, Any] = {"architecture": spec.architecture}
    if spec.path and spec.path.is_dir():
        files: tuple[Path, ...] = (_weights_in(spec.path), spec.path / "config.json")
        config = _read_json(files[1])
        if not timm.is_model(str(config.get("architecture"))):
            raise ModelError(
                f"{files[1]} names no timm architecture. Folders in the format of transformers are not "
                "read: use the model's open_clip or timm release."
            )
    else:
        files = (spec.path or hub_file(spec.name, spec.repository, spec.file),)
    with _loading(spec, files[0]):
        arguments = {**config.get("model_args", {}), "num_classes": 0}
        if config["architecture"].startswith(("vit_", "deit", "eva")):
            arguments["dynamic_img_size"] = True
        model = timm.create_model(config["architecture"], pretrained=False, **arguments)
        used = model.pretrained_cfg | config.get("pretrained_cfg", {})
        classifier = used.get("classifier") or ()
        weights = timm.models.load_state_dict(str(files[0]), weights_only=True)
        model.load_state_dict({k: v for k, v in weights.items() if k.rpartition(".")[0] != classifier})
    info = ModelInfo(
        spec.name, used["input_size"][-1], tuple(used["mean"]), tuple(used["std"]), config, files
    )
    return model.eval(), info


def _locate_clip(spec: ModelSpec) -> tuple[str, dict[str, Any], tuple[Path, ...]]:
    """The name that open_clip builds the model from, any special preprocessing, and its files."""
    if spec.repository:
        return spec.architecture, {}, (hub_file(spec.name, spec.repository, spec.file),)
    if spec.path and spec.path.is_dir():
        return _clip_folder(spec.path)
    if spec.path and spec.architecture:
        return _known_architecture(spec.architecture), {}, (spec.path,)
    if spec.path and (spec.path.parent / "open_clip_config.json").exists():
        return _clip_folder(spec.path.parent, spec.path)
    if spec.path:
        return _architecture_of(spec), {}, (spec.path,)
    if spec.name.startswith("hf-hub:"):
        repository = spec.name.removeprefix("hf-hub:")
        config = hub_file(spec.name, repository, "open_clip_config.json")
        return _clip_folder(config.parent, hub_file(spec.name, repository, *_CLIP_WEIGHTS))
    return _published_clip(spec.name)


def _clip_folder(folder: Path, weights: Path | None = None) -> tuple[str, dict[str, Any], tuple[Path, ...]]:
    config = folder / "open_clip_config.json"
    if not config.exists():
        raise ModelError(
            f"The folder {folder} is not a model: it holds neither open_clip_config.json nor timm's "
            "config.json. Name the checkpoint file itself, or a folder that `rsgeo train clip` wrote."
        )
    if (folder / MANIFEST).exists():
        read_manifest(folder)  # refuses a newer format
    if "model_cfg" not in _read_json(config):
        raise ModelError(f"{config} has no model_cfg. Restore it from where the model came.")
    return f"local-dir:{folder}", {}, (weights or _weights_in(folder), config)


def _published_clip(name: str) -> tuple[str, dict[str, Any], tuple[Path, ...]]:
    import open_clip

    architecture, _, tag = name.partition(":")
    architecture = _known_architecture(architecture)
    tags = open_clip.list_pretrained_tags_by_model(architecture)
    if not tag and tags:
        tag = tags[0]
        logger.info(f"{name} names no weights, so it means {architecture}:{tag}.")
    published = open_clip.get_pretrained_cfg(architecture, tag)
    if not published.get("hf_hub"):
        raise ModelError(
            f"open_clip has no weights '{tag}' for {architecture} on the Hugging Face hub. "
            f"Use {architecture}:FILE with your own, or one of these tags: {', '.join(tags) or 'none'}."
        )
    # Weights trained with QuickGELU load into the plain architecture too, and give worse features.
    if published.get("quick_gelu") and f"{architecture}-quickgelu" in open_clip.list_models():
        architecture += "-quickgelu"
    repository, _, file = published["hf_hub"].rpartition("/")
    weights = hub_file(name, repository, *([file] if file else _CLIP_WEIGHTS))
    return architecture, {key: published[key] for key in ("mean", "std")}, (weights,)


def _known_architecture(name: str) -> str:
    import open_clip

    known = {known.lower(): known for known in open_clip.list_models()}
    if found := known.get(name.lower().replace("/", "-")):
        return found
    known |= {listed: listed for listed in MODELS}
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    hint = f" Did you mean {known[nearest[0]]}?" if nearest else ""
    raise ModelError(
        f"'{name}' is not a model name, file or folder.{hint} `rsgeo models` lists the names and forms."
    )


def _architecture_of(spec: ModelSpec) -> str:
    """A checkpoint does not say which activation it was trained with, so only known files are recognised."""
    assert spec.path
    for known in MODELS.values():
        if known.file.endswith(".pt") and Path(known.file).name == spec.path.name:
            return known.architecture
    raise ModelError(
        f"The file {spec.name} does not say which architecture it belongs to. Put that in front: "
        f"clip:{spec.name} for weights tuned from clip, or an open_clip name as in ViT-L-14:{spec.name}."
    )


def _weights_in(folder: Path) -> Path:
    for suffix in CHECKPOINT_SUFFIXES:
        found = sorted(folder.glob(f"*{suffix}"))
        found = [path for path in found if path.name in _CLIP_WEIGHTS] or found
        if len(found) == 1:
            return found[0]
        if found:
            raise ModelError(f"The folder {folder} holds several {suffix} files. Name the one to use.")
    raise ModelError(f"The model folder {folder} holds no weights. Copy its .safetensors file into it.")


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(f"Cannot read {path}: {error}. Restore it from where the model came.") from error


def _explain(error: Exception) -> str:
    detail = str(error).strip().partition("\n")[0][:200].rstrip(".")
    if isinstance(error.__cause__ or error, pickle.UnpicklingError):  # timm wraps it
        return (
            "it is not a checkpoint of plain tensors, and anything else could run code. "
            "Use a .safetensors file or a saved state dict."
        )
    if isinstance(error, ImportError) or "install" in detail:
        return f"it needs a package that is missing ({detail}). Install that, or use another model."
    if "state_dict" in detail:
        return "its weights do not fit that architecture. Name the right one, as in ViT-B-16:FILE."
    return f"it is damaged or not a checkpoint ({detail}). Copy or download it again."


class _SkippingRandomWeights(TorchFunctionMode):
    """Drawing the weights that a checkpoint then replaces takes most of the time to build a model."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "").endswith(("uniform_", "normal_")):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs or {})


@contextmanager
def _loading(spec: ModelSpec, weights: Path) -> Iterator[None]:
    """Turn the many ways in which a checkpoint fails into one message."""
    try:
        with silenced("open_clip"), _SkippingRandomWeights():  # open_clip warns of an empty model
            yield
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"Cannot load the model {spec.name} from {weights}: {_explain(error)}") from error
