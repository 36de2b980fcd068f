"""`OUT.rsgeo`: what a map's labels taught, for mapping other images without the first."""

import json
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import xxhash
from safetensors import SafetensorError, safe_open

from rsgeo.classifiers.classifier import Home, Posterior
from rsgeo.classifiers.lessons import Lesson, Lessons
from rsgeo.classifiers.units import Runtime, Space
from rsgeo.core.errors import InputError
from rsgeo.core.legend import Legend, is_search, name_key
from rsgeo.core.tags import map_tags, tagged_legend
from rsgeo.encoders import Encoder
from rsgeo.encoders.registry import MODELS
from rsgeo.features.brightness import Brightness
from rsgeo.options import CHIP_SIZES, Options
from rsgeo.scene import Layer, Scene
from rsgeo.solvers.kernel_tim import QUERIES
from rsgeo.solvers.support import Support

FORMAT = 2
MOST_VALUES = 4_000_000
"""Of the shots' features. Beyond it, each class keeps its share."""
_CHECKSUM = "RSGEO_CHECKSUM"


@dataclass(frozen=True, eq=False)
class SavedClassifier:
    """The `support`, the `space` of its features, and its `home`: the queries of the scene that taught it.

    `about` describes the images and models, and `brightness` each date. Chips have an empty `home`.
    """

    legend: Legend
    about: dict[str, Any]
    space: Space
    support: Support
    lessons: Lessons
    home: Home
    brightness: list[Brightness]
    origin: str = ""

    @classmethod
    def of(cls, posterior: Posterior, runtime: Runtime, lessons: Lessons) -> SavedClassifier:
        units, legend, support, models = posterior.units, posterior.legend, posterior.support, runtime.models
        site = units.site
        about = {
            "detail": runtime.options.level,
            "method": runtime.options.method,
            "model": models.run.path.name if models.run else _public(models.first),
            "second_model": _public(models.second) if models.second else "none",
            "weights": _fingerprints(runtime),
            "rgb": runtime.options.rgb,
            "resolution": site.grid.resolution,
            "side": min(site.grid.shape),
            "dates": [*map(_about_date, site.scenes)],
            "layers": [*map(_about_layer, site.layers)],
        }
        kept = support.draw(MOST_VALUES // support.features.shape[1] // len(legend) + 1)
        shots, lessons = support[kept], lessons._replace(of=lessons.of[kept])
        shrunk = support.totals(len(legend)) / np.maximum(shots.totals(len(legend)), 1e-9)
        shots = replace(shots, weights=shots.weights * shrunk[shots.labels])
        problem, count = posterior.problem, QUERIES * (runtime.options.level == "pixel")
        home = Home(problem.queries[:count] if count else shots.features[:0], problem.name_logits[:count])
        return cls(legend, about, units.space, shots, lessons, home, [*map(Brightness.of, site.scenes)])

    def to_bytes(self) -> bytes:
        arrays = {f"space.{name}": values for name, values in self.space.arrays.items()}
        arrays |= {f"spectra.{n}": one.spectra for n, one in enumerate(self.brightness)}
        arrays |= {name: getattr(self.support, name) for name in ("labels", "weights", "owners", "keys")}
        arrays |= {"shots": self.support.features.astype(np.float16), "lessons": self.lessons.of}
        arrays |= {"home": self.home.queries.astype(np.float16), "names": self.home.name_logits}
        arrays = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
        metadata = {
            "RSGEO_CLASSIFIER_FORMAT": str(FORMAT),
            "RSGEO_LEGEND": map_tags(self.legend, {})["RSGEO_LEGEND"],
            "RSGEO_ABOUT": json.dumps(
                self.about | {"space": self.space.settings, "lessons": self.lessons.runs}, default=str
            ),
        }
        return safetensors.numpy.save(arrays, metadata | {_CHECKSUM: _checksum(arrays, metadata)})

    @classmethod
    def open(cls, path: str | Path) -> SavedClassifier:
        if not Path(path).expanduser().is_file():
            raise InputError(f"There is no file {path}. Give `classifier` the .rsgeo file beside a map.")
        try:
            with safe_open(Path(path).expanduser(), "numpy") as file:
                metadata, names = file.metadata(), file.keys()
                if int(metadata["RSGEO_CLASSIFIER_FORMAT"]) > FORMAT:
                    raise InputError(f"{path} was written by a newer rsgeo. Upgrade rsgeo to read it.")
                arrays = {name: np.array(file.get_tensor(name)) for name in names}
            if metadata.pop(_CHECKSUM) != _checksum(arrays, metadata):
                raise InputError(
                    f"{path} was damaged or edited after it was written. Fetch it or make it again."
                )
            return cls._from_stored(arrays, metadata, str(path))
        except (SafetensorError, OSError, LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"{path} is not a whole classifier. Give `classifier` the .rsgeo file beside a map."
            ) from error

    @classmethod
    def _from_stored(
        cls, arrays: dict[str, np.ndarray], metadata: dict[str, str], origin: str
    ) -> SavedClassifier:
        about, legend = json.loads(metadata["RSGEO_ABOUT"]), tagged_legend(metadata)
        own = {name.removeprefix("space."): one for name, one in arrays.items() if name.startswith("space.")}
        space, owners = Space(about.pop("space"), own), arrays["owners"].astype(int)
        shots, queries = (arrays[name].astype(np.float32) for name in ("shots", "home"))
        if metadata["RSGEO_CLASSIFIER_FORMAT"] == "1":
            _, owner, sizes = np.unique(owners, return_inverse=True, return_counts=True)
            arrays["weights"] = sizes[owner] ** -0.8  # a polygon of n cells counted as n to the 0.2
            arrays |= {"keys": np.arange(len(owners)), "lessons": np.zeros_like(owners), "names": queries[:0]}
            about["lessons"] = [("", [])]
        support = Support(shots, arrays["labels"].astype(int), arrays["weights"], owners, arrays["keys"])
        for one in about["dates"]:
            one["date"] = date.fromisoformat(one["date"]) if one.get("date") else None
        runs = [Lesson(str(scene), [*map(str, files)]) for scene, files in about.pop("lessons")]
        brightness = [
            Brightness(one["stretch"], arrays[f"spectra.{n}"]) for n, one in enumerate(about["dates"])
        ]
        lessons, home = Lessons(runs, arrays["lessons"].astype(int)), Home(queries, arrays["names"])
        saved = cls(legend, about, space, support, lessons, home, brightness, origin)
        if not (saved._is_sound() and all(np.isfinite(values).all() for values in arrays.values())):
            raise ValueError("Its parts do not fit together.")
        return saved

    def _is_sound(self) -> bool:
        """The checksum is no signature, so what sets the size of the work is bounded too."""
        support, (queries, names), settings = self.support, self.home, self.space.settings
        columns = support.labels, support.owners, support.weights, support.keys, self.lessons.of
        return bool(
            (
                settings["token_size"] in range(4, 65, 4)
                if self.about["detail"] == "pixel"
                else settings["chip_size"] in range(CHIP_SIZES[0], CHIP_SIZES[1] + 1)
            )
            and {column.shape for column in columns} == {support.features.shape[:1]}
            and (support.weights > 0).all()
            and len(names) in (0, len(queries))
            and support.features.shape[1] == queries.shape[1]
            and np.isin(support.labels, range(len(self.legend))).all()
            and np.isin(self.lessons.of, range(len(self.lessons.runs))).all()
        )

    def settle(self, options: Options) -> Options:
        """The options, with the detail, colours and models that this was taught with."""
        about, size = self.about, self.space.settings.get("chip_size")
        if options.detail not in (None, about["detail"]) or options.chip_size not in (None, size):
            taught = f"chips of {size} pixels" if size else "pixels"
            raise InputError(f"{self.origin} classifies {taught}. Leave `detail` and `chip_size` out.")
        models = {}
        for name in ("model", "second_model"):
            models[name] = getattr(options, name) or about[name]
            # A file from elsewhere must not choose what is downloaded or opened.
            if not getattr(options, name) and about[name] not in (*MODELS, "none"):
                raise InputError(
                    f"{self.origin} was taught with the model {about[name]}. Give that as `{name}`."
                )
        method = about["method"] if size else options.method
        rgb = options.rgb or (None if self.space.settings["bands"] == "rgb" else about["rgb"])
        return replace(options, detail=about["detail"], method=method, rgb=rgb, **models)

    def check_models(self, runtime: Runtime) -> None:
        if _fingerprints(runtime) != self.about["weights"]:
            raise InputError(
                f"{self.origin} was taught with other models: {self.about['model']} and "
                f"{self.about['second_model']}. Leave `model` and `second_model` out, or give those."
            )

    def shots_for(self, legend: Legend, replaced: list[int]) -> tuple[Support, Lessons]:
        """The shots of the classes in `legend`, by their places in it, less those of some runs.

        In a search, `other` takes the remaining classes.
        """
        places = {name_key(entry.name): place for place, entry in enumerate(legend)}
        rest = 1 if is_search(legend) else -1
        labels = np.array([places.get(name_key(one.name), rest) for one in self.legend])[self.support.labels]
        kept = (labels >= 0) & ~np.isin(self.lessons.of, replaced)
        return replace(self.support, labels=labels)[kept], self.lessons._replace(of=self.lessons.of[kept])

    def home_for(self, legend: Legend, all_taught: bool) -> Home | None:
        """Its names were read for its own legend. Another does without, if its classes are `all_taught`."""
        same = [name_key(one.name) for one in legend] == [name_key(one.name) for one in self.legend]
        queries, logits = self.home
        if same and len(logits):
            return self.home
        silent = Home(queries, np.zeros((len(queries), len(legend)), np.float32))
        return silent if len(queries) and all_taught and not is_search(legend) else None


def _about_date(scene: Scene) -> dict[str, Any]:
    return scene.layout | {"date": scene.date, "rgb": scene.settings["rgb"], "stretch": scene.stretch}


def _about_layer(layer: Layer) -> dict[str, Any]:
    bands = {"names": layer.band_names, "powers": layer.powers} if isinstance(layer, Layer) else {}
    return {"name": layer.name, "bands": layer.count} | bands


def _checksum(arrays: dict[str, np.ndarray], metadata: dict[str, str]) -> str:
    digest = xxhash.xxh3_128(json.dumps(metadata, sort_keys=True).encode())
    for name, values in sorted(arrays.items()):
        digest.update(f"{name} {values.dtype} {values.shape}".encode() + values.tobytes())
    return digest.hexdigest()


def _fingerprints(runtime: Runtime) -> list[str]:
    """Of the models that features come from. Per pixel, names may be read with any."""
    first, second = runtime.models.first, runtime.models.second
    encoders = [second or first] if runtime.options.level == "pixel" else filter(None, [first, second])
    runs = ["dsva"] * bool(runtime.models.run and runtime.options.level == "chip")
    return [encoder.key.partition("-")[0] for encoder in encoders] + runs


def _public(encoder: Encoder) -> str:
    """Its name, without the folders of a local file."""
    return Path(encoder.name).name
