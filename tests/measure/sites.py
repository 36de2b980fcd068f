"""A scene with known truth, encoded once and then labelled in the ways that people label."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from scipy import ndimage

import rsgeo
from tests.measure import forest


class Site:
    """`folder` holds image.tif, classes.txt and truth.tif, whose values are lines of the list, or 0.

    Where the truth is separate polygons, every other one may be labelled and the rest are scored.
    """

    def __init__(self, folder, scene=None, **options):
        self.folder, self.name = folder, folder.name
        self.mapper = rsgeo.Mapper(scene or folder / "image.tif", folder / "classes.txt", **options)
        self.names = np.array((folder / "classes.txt").read_text().splitlines())
        self.classes = np.arange(1, len(self.names) + 1)
        with rasterio.open(folder / "truth.tif") as file:
            self.known = file.read(1)
        self.scored, self.dense = self.known.copy(), np.mean(self.known > 0) > 0.6
        self.depth = np.zeros(self.known.shape, int)
        for k in self.classes:
            patches, count = ndimage.label(self.known == k, np.ones((3, 3)))
            if count > 1 and not self.dense:
                ranks = np.argsort(np.argsort(-np.bincount(patches.ravel())[1:], kind="stable"))
                half = np.r_[0, 1 + ranks % 2][patches]
                self.scored[half == 1], self.known[half == 2] = 0, 0
            self.depth += ndimage.distance_transform_cdt(np.pad(self.known == k, 1))[1:-1, 1:-1]
        self._inner = {}
        for k in self.classes:
            own = np.argwhere(self.known == k)
            deep = own[self.depth[*own.T] > 2]
            self._inner[k] = deep if len(deep) >= 20 else own

    def configure(self, **settings):
        """Give the classifier another `solver` or `smoothing`."""
        for name, value in settings.items():
            setattr(self.mapper.fit(self.points(1, 0)).classifier(), name, value)
        return self

    def points(self, count, seed, classes=None):
        """`count` points of each class, off its borders as a person would click."""
        rng = np.random.default_rng([seed, count])
        pools = (self._inner[k] for k in (self.classes if classes is None else classes))
        return self._labels(
            np.concatenate([rng.choice(pool, min(count, len(pool)), False) for pool in pools])
        )

    def polygons(self, count, seed, classes=None):
        """`count` squares wholly inside each class, of up to 41 pixels a side."""
        rng, pixels = np.random.default_rng(seed), []
        for k in self.classes if classes is None else classes:
            depths = self.depth[*self._inner[k].T].clip(max=21)
            pixels += list(rng.choice(self._inner[k][depths >= depths.max() // 2], count))
        return self._labels(np.array(pixels), self.depth[*np.transpose(pixels)].clip(max=21) - 0.5)

    def corrections(self, mapped, count, seed, classes=None):
        """`count` points where a map is wrong."""
        pools = [self._inner[k] for k in (self.classes if classes is None else classes)]
        wrong = np.concatenate([pool[mapped[*pool.T] != self.known[*pool.T]] for pool in pools])
        return self._labels(np.random.default_rng(seed).choice(wrong, min(count, len(wrong)), False))

    def pixels(self, points):
        cols, rows = ~self.mapper.grid.transform @ (
            points.geometry.x.to_numpy(),
            points.geometry.y.to_numpy(),
        )
        return np.column_stack([rows, cols]).astype(int)

    def map(self, *labels):
        return (
            self.mapper.fit([gpd.pd.concat(labels, ignore_index=True)] if labels else None).predict().classes
        )

    def forest(self, points):
        pixels = self.pixels(points)
        with rasterio.open(self.folder / "image.tif") as file:
            return forest.classify(file.read(), pixels, self.known[*pixels.T])

    def score(self, mapped):
        """Overall accuracy and mean IoU in percent."""
        size = len(self.classes) + 1
        pairs = mapped.astype(np.uint16) * size + self.scored
        matrix = np.bincount(pairs.ravel(), minlength=size**2).reshape(size, size)
        matrix[:, 0] = 0
        right, present = matrix.diagonal(), matrix.sum(0) > 0
        union = matrix.sum(0) + matrix.sum(1) - right
        return 100 * np.array([right.sum() / matrix.sum(), np.mean(right[present] / union[present])])

    def _labels(self, pixels, radii=None):
        grid, (rows, cols) = self.mapper.grid, np.reshape(pixels, (-1, 2)).T
        shapes = shapely.points(*grid.xy(rows, cols))
        if radii is not None:
            shapes = shapely.box(*grid.xy(rows - radii, cols - radii), *grid.xy(rows + radii, cols + radii))
        return gpd.GeoDataFrame(
            {"class": self.names[self.known[rows, cols] - 1]}, geometry=shapes, crs=grid.crs
        )


def open_sites(folder, **options):
    """One at a time, so that each keeps its cells in memory."""
    return (Site(path, **options) for path in sorted(Path(folder).iterdir()))
