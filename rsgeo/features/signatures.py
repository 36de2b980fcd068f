"""The spectral signature of each class, which shows the classes that are hard to tell apart."""

import numpy as np
import pandas as pd
from rasterio.windows import Window

from rsgeo.features.sites import Marked, Site, gather
from rsgeo.labels import Labels

MOST_LABELS, MOST_PIXELS = 50, 20
"""Labels that are read of each class, and pixels of each label."""
READ_SIDE = 256
QUARTILES = ("low", "median", "high")


def signatures(site: Site, labels: Labels) -> pd.DataFrame:
    """The quartiles of each band under each class's labels, in rows by `class` and `band`.

    Values are stretched as the classifier sees them, to about 0 to 1. Several dates follow one another.
    """
    footprints, rows = labels.footprints(site.grid), []
    for index, entry in enumerate(labels.legend):
        own = [one for one in footprints if labels.indices[one.row] == index]
        marked = [
            Marked(site, np.column_stack([one.rows, one.cols])[_thinning(len(one.rows), MOST_PIXELS)])
            for one in own[_thinning(len(own), MOST_LABELS)]
        ]
        for scene in site.scenes:
            spectra = []
            for (_, places), _ in gather(marked, READ_SIDE):
                first, last = places.min(0), places.max(0)
                block = scene.read(Window(*first[::-1].tolist(), *(last + 1 - first)[::-1].tolist()))
                at = tuple((places - first).T)
                spectra += list(block.bands[:, *at].T[block.valid[at]])
            if spectra:
                prefix = f"{scene.name} " if len(site.scenes) > 1 else ""
                bands = zip(scene.band_names, np.percentile(spectra, [25, 50, 75], axis=0).T, strict=True)
                rows += [(entry.name, prefix + band, *values) for band, values in bands]
    return pd.DataFrame(rows, columns=["class", "band", *QUARTILES])


def _thinning(count: int, most: int) -> slice:
    return slice(None, None, max(-(-count // most), 1))
