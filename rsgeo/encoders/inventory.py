"""Which of the listed models are on this machine. Asking downloads and loads nothing."""

from collections.abc import Iterator
from typing import Any

from rsgeo.encoders import sam, sentences
from rsgeo.encoders.card import read_card
from rsgeo.encoders.downloads import cached_file
from rsgeo.encoders.onnx.store import is_built
from rsgeo.encoders.registry import MODELS

TOOLS = {sam.NAME: sam, sentences.NAME: sentences}
"""The modules of models that are no value for `model`, and need only be downloaded."""
SUMMARIES = {sam.NAME: "SAM 2.1 tiny; outlines objects", sentences.NAME: "LaBSE; reads foreign class names"}


def list_models() -> Iterator[dict[str, Any]]:
    """A model is "prepared" once it is converted for this CPU."""
    for spec in MODELS.values():
        card = read_card(spec)
        downloaded = bool(card or cached_file(spec.repository, spec.file))
        state = {"downloaded": downloaded, "prepared": bool(card and is_built(card.folder))}
        yield {"name": spec.name, "summary": spec.summary, "repository": spec.repository, **state}
    for name, tool in TOOLS.items():
        state = {"downloaded": bool(cached_file(tool.REPOSITORY, tool.FILE)), "prepared": False}
        yield {"name": name, "summary": SUMMARIES[name], "repository": tool.REPOSITORY, **state}
