"""The files of a map, and whether they may be written."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rsgeo.core.errors import InputError, OutputError
from rsgeo.core.mapfile import ENDINGS
from rsgeo.core.staging import check_targets, same_file
from rsgeo.products.previous import read_previous

LAYER_SEPARATOR = "|"


@dataclass(frozen=True)
class MapPaths:
    """Make these before reading the labels: edits saved later than `chosen_at` may not have been read."""

    classes: Path
    confidence: Path
    geopackage: Path
    picture: Path
    classifier: Path
    probabilities: Path
    chosen_at: float = field(default_factory=time.time, compare=False, repr=False)

    @classmethod
    def for_output(cls, path: str | Path) -> MapPaths:
        """The files for the output OUT.tif. A name without an ending gets `.tif`."""
        path = Path(path).expanduser()
        if path.is_dir() and not path.suffix:
            raise InputError(f"{path} is a folder. Name the map's file, such as {path / 'map.tif'}.")
        if not path.suffix:
            path = path.with_suffix(".tif")
        if path.suffix.lower() not in (".tif", ".tiff"):
            raise InputError(
                f"The map is a GeoTIFF, so it cannot be called {path.name}. "
                f"Set `output` to {path.with_suffix('.tif')}; a .gpkg and a .png are written beside it."
            )
        return cls.beside(path)

    @classmethod
    def beside(cls, path: Path) -> MapPaths:
        return cls(path, **{kind: path.with_suffix(ending) for kind, ending in ENDINGS.items()})  # type: ignore[arg-type]

    @property
    def named(self) -> dict[str, Path]:
        return {kind: getattr(self, kind) for kind in ("classes", *ENDINGS)}

    @property
    def all(self) -> list[Path]:
        return list(self.named.values())


def check_outputs(
    paths: MapPaths, *, overwrite: bool, inputs: Sequence[Path], labels: Sequence[str | Path] = ()
) -> None:
    """Raise OutputError, before the long work, if the map cannot be written."""
    for path in filter(Path.is_dir, paths.all):
        raise OutputError(f"{path} is a folder. Choose another name with `output`.")
    check_geopackage_path(paths.geopackage)
    check_targets(paths.all, overwrite=overwrite, inputs=untouchable(paths, inputs, labels))
    read_previous(paths.geopackage)


def output_path(path: str | Path | None, option: str, *endings: str) -> Path | None:
    """The value of an option that names a file to write, which must have one of these endings."""
    if path is not None and Path(str(path)).suffix.lower() not in endings:
        raise InputError(f"{option} is {path}. Give the name of a file that ends in {endings[0]}.")
    return None if path is None else Path(path).expanduser()


def check_geopackage_path(path: Path) -> None:
    """pyogrio takes ! and ; for the syntax of archives and URLs, and would write somewhere else."""
    if set("!;") & set(str(path.absolute())):
        raise OutputError(
            f"Cannot write {path.absolute()}, because of the ! or ; in its path. Choose another `output`."
        )


def own_labels(paths: MapPaths, labels: Sequence[str | Path]) -> list[str]:
    """Those of the labels that are the very GeoPackage that this map replaces, or a layer of it."""
    same = [str(source) for source in labels if same_file(_file(source), paths.geopackage)]
    return same if same and (previous := read_previous(paths.geopackage)) and previous.ours else []


def untouchable(paths: MapPaths, inputs: Sequence[Path], labels: Sequence[str | Path]) -> list[Path]:
    """Every input but the map's own GeoPackage and classifier, whose contents live on in their successors."""
    replaceable = [paths.classifier, *([paths.geopackage] if own_labels(paths, labels) else [])]
    files = [*inputs, *map(_file, labels)]
    return [file for file in files if not any(same_file(file, own) for own in replaceable)]


def _file(labels: str | Path) -> Path:
    return Path(str(labels).partition(LAYER_SEPARATOR)[0]).expanduser()
