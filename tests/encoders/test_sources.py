"""What `--model` accepts, and what it says of the rest."""

import json
import pickle
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from rsgeo.core.errors import InputError, ModelError
from rsgeo.encoders import Readout, load_encoder
from rsgeo.encoders.registry import MODELS, resolve

WEIGHTS = "open_clip_model.safetensors"


def embed(model, images):
    return load_encoder(model, precision="fp32", device="cpu").encode_images(images, Readout(64))["embedding"]


@pytest.mark.parametrize("source", MODELS.values(), ids=MODELS)
def test_every_listed_architecture_exists(source):
    import open_clip
    import timm

    known = timm.list_pretrained() if source.library == "timm" else open_clip.list_models()
    assert source.architecture in known


def test_a_file_takes_the_architecture_named_before_it(tmp_path):
    (file := tmp_path / "tuned.pt").touch()
    assert resolve(f"clip:{file}").architecture == "ViT-B-32-quickgelu"
    assert resolve(f"ViT-L-14:{file}").architecture == "ViT-L-14"
    assert resolve(f"dinov2-small:{file}").library == "timm"
    with pytest.raises(ModelError, match="does not say which architecture"):
        load_encoder(file).prepare()


def test_open_clips_name_for_the_default_weights_is_the_same_model():
    assert load_encoder("ViT-B/32:openai", device="cpu").key == load_encoder("clip", device="cpu").key


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("georsclp", "Did you mean georsclip"),
        ("ViT-B-32:nobody", "one of these tags: openai"),
        ("missing.pt", "does not exist"),
        ("clip:missing.pt", "does not exist"),
        ("hf-hub:no-owner", "OWNER/REPOSITORY"),
        ("", "is not a model"),
        ("https://me:secret@localhost/model.pt?token=secret", "is not a model"),
    ],
)
def test_a_wrong_name_says_what_to_do(name, message, model_cache):
    with pytest.raises(ModelError, match=message) as caught:
        load_encoder(name, device="cpu").prepare()
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"device": "gpu0"}, "not a device"),
        ({"device": "cuda:99"}, "finds no device"),
        ({"precision": "int4"}, "not a precision"),
        ({"precision": "fp16", "device": "cpu"}, "fp16 is for a GPU"),
    ],
)
def test_an_impossible_device_or_precision_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        load_encoder("clip", **settings)


def test_a_training_checkpoint_gives_what_its_folder_gives(tiny, chips):
    weights = {f"module.{name}": value for name, value in load_file(tiny / WEIGHTS).items()}
    torch.save({"epoch": 3, "state_dict": weights}, tiny / "epoch_3.pt")
    np.testing.assert_array_equal(embed(tiny / "epoch_3.pt", chips), embed(tiny, chips))


def test_a_timm_folder_without_patches_runs_in_torch(tmp_path, model_cache, chips):
    import timm

    model = timm.create_model("resnet10t").eval()
    (folder := tmp_path / "resnet").mkdir()
    save_file(model.state_dict(), folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"architecture": "resnet10t"}))
    encoder = load_encoder(folder, device="cpu")
    assert (encoder.precision, encoder.has_tokens, encoder.has_text) == ("fp32", False, False)
    assert encoder.encode_images(chips, Readout(64))["embedding"].shape == (4, 512)
    with pytest.raises(ModelError, match="no int8 form"):
        load_encoder(folder, precision="int8").prepare()


def test_the_key_follows_the_weights_and_not_their_path(tiny, tmp_path):
    def key(folder):
        return load_encoder(folder, precision="fp32", device="cpu").key

    before = key(tiny)
    assert key(shutil.copytree(tiny, tmp_path / "copy")) == before
    save_file({k: v + 1 for k, v in load_file(tiny / WEIGHTS).items()}, tiny / WEIGHTS)
    assert key(tiny) != before


def test_a_checkpoint_cannot_run_code(tiny):
    class MakesAFolder:
        def __reduce__(self):
            return type(tiny).mkdir, (tiny / "ran",)

    torch.save(load_file(tiny / WEIGHTS) | {"extra": MakesAFolder()}, tiny / "pickled.pt")
    for model in (tiny / "pickled.pt", f"dinov2-small:{tiny / 'pickled.pt'}"):
        with pytest.raises(ModelError, match="not a checkpoint of plain tensors"):
            load_encoder(model).prepare()
    assert not (tiny / "ran").exists()


def without_a_layer(folder):
    save_file({k: v for k, v in load_file(folder / WEIGHTS).items() if k != "visual.proj"}, folder / WEIGHTS)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / WEIGHTS).write_bytes((folder / WEIGHTS).read_bytes()[:99999]), "damaged"),
        (lambda folder: (folder / WEIGHTS).unlink(), "holds no weights"),
        (without_a_layer, "do not fit that architecture"),
        (lambda folder: (folder / "open_clip_config.json").write_text("{"), "Cannot read"),
        (lambda folder: (folder / "open_clip_config.json").unlink(), "is not a model"),
        (lambda folder: (folder / "rsgeo.json").write_text('{"format": 99}'), "Upgrade rsgeo"),
        (lambda folder: (folder / "open_clip_config.json").rename(folder / "config.json"), "no timm"),
    ],
)
def test_a_damaged_folder_names_the_cause(tiny, damage, message):
    damage(tiny)
    with pytest.raises(ModelError, match=message):
        load_encoder(tiny).prepare()


def test_a_local_model_reaches_a_worker_as_text_and_its_absence_is_named(tiny):
    message = pickle.dumps(load_encoder(tiny))
    assert b"pathlib" not in message and pickle.loads(message).spec.path == tiny
    shutil.rmtree(tiny)
    with pytest.raises(ModelError, match="every worker can read"):
        pickle.loads(message).prepare()
