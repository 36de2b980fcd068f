"""Tells which maps of a folder of scenes are finished and current, so that a rerun can skip them."""

import json
from collections.abc import Iterable
from pathlib import Path

import xxhash

from rsgeo.core.errors import InputError
from rsgeo.core.mapfile import read_map
from rsgeo.core.version import VERSION
from rsgeo.features.extents import Extent
from rsgeo.job import Job
from rsgeo.products import MapPaths
from rsgeo.rerun import IN_MEMORY, RASTER_IN_MEMORY, record_run
from rsgeo.vectors import touches


class Fingerprints:
    """Digests of all that decides each map: options, labels, its scene and the scenes that lend it labels."""

    def __init__(self, job: Job) -> None:
        labels, sites = job.solution.labels, job.fitter.sites
        self._files = [{file for scene in site.scenes for file in scene.files} for site in sites]
        lenders = [n for n, site in enumerate(sites) if touches(labels.table.geometry, site.grid).any()]
        options = record_run([], None, [], job.options)["options"]
        models = [Path(options[name]) for name in ("model", "second_model") if name in options]
        shared = set(job.files).difference(*self._files).union(models, *(self._files[n] for n in lenders))
        described = json.dumps(options)
        # What is on a server or in memory may have changed unseen.
        self._known = all(self._files[n] for n in lenders) and not any(
            word in described for word in ("://", IN_MEMORY, RASTER_IN_MEMORY)
        )
        table = labels.table.to_wkb(hex=True).to_csv()
        self._shared = _digest(VERSION, described, labels.legend, table, _stamps(shared))

    def of(self, extent: Extent) -> str | None:
        files = self._files[extent.site]
        return _digest(self._shared, _stamps(files), extent.window) if self._known and files else None


def stored_fingerprint(paths: MapPaths) -> str | None:
    """That of the map at these paths, if it has one and none of its files is missing."""
    try:
        settings = read_map(paths.classes).settings if paths.geopackage.exists() else {}
    except InputError:
        return None
    asked = "probabilities" in settings.get("run", {}).get("options", {})
    whole = all(path.exists() for path in paths.all if asked or path != paths.probabilities)
    return settings.get("fingerprint") if whole else None


def _stamps(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    files = {file.absolute() for path in paths for file in (path, *path.rglob("*")) if file.is_file()}
    return sorted((str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files)


def _digest(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(repr(parts).encode())
