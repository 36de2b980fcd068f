"""Which labels taught each shot of a saved classifier, so that edited labels replace the old ones."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from rsgeo.features.sites import Site


class Lesson(NamedTuple):
    """What one run added: digests of its scene and of its files of labels."""

    scene: str
    files: Collection[str]

    @classmethod
    def of(cls, site: Site, paths: Sequence[str]) -> Lesson:
        scene = site.grid.transform[:6], site.grid.shape, [scene.name for scene in site.scenes]
        return cls(_digest(scene), [_digest(Path(path).expanduser().resolve().as_posix()) for path in paths])

    def replaces(self, other: Lesson) -> bool:
        return self.scene == other.scene and not set(self.files).isdisjoint(other.files)


class Lessons(NamedTuple):
    """The `runs`, oldest first, and the one that each shot is `of`."""

    runs: list[Lesson]
    of: np.ndarray

    def replaced(self, new: Lesson, classifier: str) -> list[int]:
        """The runs whose labels are given again. The last run's are also in the map's GeoPackage."""
        beside = _digest(Path(classifier).expanduser().with_suffix(".gpkg").resolve().as_posix())
        runs = [run._replace(files={*run.files} - {beside}) for run in self.runs[:-1]]
        runs += [run._replace(files={*run.files, beside}) for run in self.runs[-1:]]
        return [number for number, run in enumerate(runs) if new.replaces(run)]

    def followed_by(self, new: Lesson, replaced: Sequence[int], shots: int) -> Lessons:
        """With a run that brings the number of `shots` up. It stands for the files of those it replaced."""
        files = {*new.files, *(file for number in replaced for file in self.runs[number].files)}
        kept, of = np.unique(self.of, return_inverse=True)
        runs = [*(self.runs[number] for number in kept), new._replace(files=sorted(files))]
        return Lessons(runs, np.append(of, np.full(shots - len(of), len(kept))))


def _digest(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(ascii(value).encode())
