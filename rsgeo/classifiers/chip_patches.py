"""The per-pixel reading of class names, carried from a few windows to every chip."""

import numpy as np

from rsgeo.classifiers.units import Runtime
from rsgeo.core.legend import Legend
from rsgeo.encoders import load_encoder
from rsgeo.features import glossary, names
from rsgeo.features.models import PIXEL_MODEL
from rsgeo.features.sites import Cells, Site
from rsgeo.solvers.name_prior import carried, rarity_costs

WINDOWS = 64


class ChipPatches:
    """Reads the patches when it is made. The features of the `chips` of `size` pixels are unit vectors."""

    def __init__(self, site: Site, runtime: Runtime, chips: Cells, size: int) -> None:
        options, self._chips = runtime.options, chips.features
        self._encoder = load_encoder(PIXEL_MODEL, precision=options.precision, device=options.device)
        places = np.random.default_rng(0).permutation(chips.places)[:4000]
        patches = names.read_patches(
            site, self._encoder, runtime.cache, places[:, :0], places, runtime.workers, WINDOWS
        )
        numbers = np.full([length // size + 1 for length in site.grid.shape], -1)
        numbers[*(chips.places.T // size)] = np.arange(len(chips.places))
        owners = numbers[*(patches.places.T // size)]
        self._patches = patches.at(owners >= 0)
        self._read, self._owners = np.unique(owners[owners >= 0], return_inverse=True)

    def logits(self, legend: Legend) -> np.ndarray:
        """[N, K] for each chip, from the mean logits of the patches of chips like it."""
        said, counts = self._patches.logits(self._encoder, legend), np.bincount(self._owners)
        means = np.zeros((len(counts), len(legend)), np.float32)
        np.add.at(means, self._owners, (said - said.mean(1, keepdims=True)) / counts[self._owners, None])
        logits = carried(
            self._chips[self._read], means, self._chips, np.ones(self._chips.shape[1], np.float32)
        )
        return logits - rarity_costs(logits, glossary.rarity(legend))
