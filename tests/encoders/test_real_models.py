"""The default models, with their published weights."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from rsgeo.core.errors import InputError, ModelError
from rsgeo.encoders import Readout, load_encoder
from rsgeo.encoders.agreement import agreement
from rsgeo.encoders.onnx.tokens import Tokenizer, tokenizer_tables


@pytest.fixture(scope="module")
def load():
    yield (
        cached := cache(lambda name, precision="auto": load_encoder(name, precision=precision, device="cpu"))
    )
    cached.cache_clear()


@pytest.mark.parametrize(("precision", "least"), [("fp32", 0.999), ("int8", 0.99)])
def test_embeddings_match_the_published_ones(data, load, precision, least):
    reference = np.load(data / "whurs19" / "reference.npz")
    files = sorted((data / "whurs19" / "images").iterdir())
    assert len(files) == 19
    published = reference["clip_images"][[list(reference["files"]).index(file.name) for file in files]]
    encoder = load("clip", precision)
    ours = [encoder.encode_images(np.asarray(Image.open(file))[None], Readout(224)) for file in files]
    assert (np.concatenate([one["embedding"] for one in ours]) * published).sum(1).min() > least


@pytest.mark.parametrize(
    ("name", "readout"),
    [
        ("clip", Readout(128, means=(4, 6, 8))),
        ("clip-b16", Readout(224, aligned=True)),
        ("dinov2-small", Readout(126, means=(4, 6, 8))),
        ("dinov2-small", Readout(336, embedding=False, tokens=(4, 9, 12))),
    ],
)
def test_int8_follows_fp32_on_real_imagery(load, chips, name, readout):
    actual = load(name).encode_images(chips, readout)
    expected = load(name, "fp32").encode_images(chips, readout)
    assert load(name).precision == "int8"
    assert {key: (value.shape, value.dtype) for key, value in actual.items()} == {
        key: (value.shape, np.float32) for key, value in expected.items()
    }
    assert min(agreement(actual, expected).values()) > 0.97


def test_fp32_at_another_size_is_open_clip_at_that_size(load, chips):
    import open_clip
    import torch

    from rsgeo.encoders.downloads import cached_file

    encoder = load("clip", "fp32")
    weights = str(cached_file(encoder.spec.repository, encoder.spec.file))
    model, _, prepare = open_clip.create_model_and_transforms(
        encoder.spec.architecture, weights, force_image_size=128
    )
    with torch.no_grad():
        pixels = torch.stack([prepare(Image.fromarray(chip)) for chip in chips])
        expected = model.eval().encode_image(pixels, normalize=True).numpy()
    np.testing.assert_allclose(encoder.encode_images(chips, Readout(128))["embedding"], expected, atol=1e-4)


def test_an_image_gives_the_same_features_in_any_company_and_thread(load, chips):
    encoder, readout = load("clip"), Readout(128, means=(4,))
    together = encoder.encode_images(np.concatenate([chips, np.zeros_like(chips)]), readout)["mean4"][:4]
    fresh = load_encoder("clip", device="cpu")
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda chip: fresh.encode_images(chip[None], readout)["mean4"][0], chips))
    np.testing.assert_allclose(alone, together, atol=1e-5)


def test_texts_match_fp32_in_the_order_given(load):
    prompts = ["a satellite photo of water.", "", "forêt & 森林", "a satellite photo of", "x " * 200, ""]
    np.testing.assert_allclose(
        load("clip").encode_texts(prompts), load("clip", "fp32").encode_texts(prompts), atol=1e-4
    )


@pytest.fixture(scope="module")
def tokenizers():
    from open_clip import SimpleTokenizer

    original = SimpleTokenizer()
    return original, Tokenizer(tokenizer_tables(original), 77)


@given(st.text(max_size=120))
@example("It's São Paulo&amp;s  311 FIELDS\taaaaaaa")
def test_the_tokenizer_is_open_clips(tokenizers, text):
    original, ours = tokenizers
    tokens = list(ours(text))
    assert tokens + [0] * (77 - len(tokens)) == original([text])[0].tolist()


def test_sizes_round_to_whole_patches_and_no_images_give_no_rows(load, chips):
    encoder, readout = load("dinov2-small"), Readout(100, tokens=(2,))
    assert encoder.encode_images(chips[:, :40], readout)["tokens2"].shape == (4, 7, 7, 384)
    assert encoder.encode_images(chips[:0], readout)["tokens2"].shape == (0, 7, 7, 384)
    assert load("clip").encode_texts([]).shape == (0, 512)


def test_asking_for_what_a_model_lacks_is_refused(load, chips):
    encoder = load("dinov2-small")
    with pytest.raises(ModelError, match="reads no text"):
        encoder.encode_texts(["water"])
    with pytest.raises(ModelError, match="no text-aligned"):
        encoder.encode_images(chips, Readout(112, aligned=True))
    with pytest.raises(ModelError, match="blocks 1 to 12"):
        encoder.encode_images(chips, Readout(112, means=(13,)))
    with pytest.raises(InputError, match="uint8"):
        encoder.encode_images(chips / 255, Readout(112))


def test_keys_tell_models_and_precisions_apart(load):
    keys = [load("clip").key, load("clip", "fp32").key, load("clip-b16").key, load("dinov2-small").key]
    assert len(set(keys)) == 4
    assert load_encoder(" CLIP ", device="cpu").key == keys[0]


def test_a_worker_opens_a_pickled_encoder_once(load):
    message = pickle.dumps(load("clip"))
    assert len(message) < 1000
    assert pickle.loads(message) is pickle.loads(message)
    assert pickle.loads(message).key == load("clip").key


def test_a_prepared_model_runs_without_torch_or_the_hub(load):
    load("clip").prepare()
    script = """
import sys, uuid, numpy
from rsgeo.encoders import Readout, load_encoder
encoder = load_encoder("clip", device="cpu")
encoder.encode_images(numpy.zeros((1, 8, 8, 3), "uint8"), Readout(64))
encoder.encode_texts([str(uuid.uuid4())])
print(sorted({"torch", "open_clip", "timm", "onnx", "huggingface_hub"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
