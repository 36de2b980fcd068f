"""`OUT.rsgeo`: what a map's labels taught, for mapping other images without the first."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import xxhash
from safetensors import SafetensorError, safe_open

from rsgeo.classifiers.classifier import Home, Posterior
from rsgeo.classifiers.units import Runtime, Space
from rsgeo.core.errors import InputError
from rsgeo.core.legend import Legend, is_search, name_key
from rsgeo.core.tags import map_tags, tagged_legend
from rsgeo.encoders import Encoder
from rsgeo.encoders.registry import MODELS
from rsgeo.features.brightness import Brightness
from rsgeo.features.sites import Site
from rsgeo.options import CHIP_SIZES, Options
from rsgeo.solvers.kernel_tim import QUERIES
from rsgeo.solvers.support import Support

FORMAT = 2
MOST_VALUES = 4_000_000
"""Of the shots' features. Beyond it, each class keeps its share."""
RESOLUTION_RATIO = 2.5
"""How many times finer or coarser an image may be than the one that taught."""
_CHECKSUM = "RSGEO_CHECKSUM"


@dataclass(frozen=True, eq=False)
class SavedClassifier:
    """The `support`, the `space` of its features, and `home`: the queries of its own scene.

    `name_logits` are those of `home`, which format 1 lacks. `about` describes the images and models. `brightness` is that of each date.
    """

    legend: Legend
    about: dict[str, Any]
    space: Space
    support: Support
    home: np.ndarray
    name_logits: np.ndarray
    brightness: list[Brightness]
    origin: str = ""

    @classmethod
    def of(cls, posterior: Posterior, runtime: Runtime) -> SavedClassifier:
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
            "dates": [
                {"bands": scene.band_names, "rgb": scene.settings["rgb"], "stretch": scene.stretch}
                for scene in site.scenes
            ],
            "layers": [{"name": layer.name, "bands": layer.count} for layer in site.layers],
        }
        totals = support.totals(len(legend))
        support = support[support.draw(MOST_VALUES // support.features.shape[1] // len(legend) + 1)]
        shrunk = totals / np.maximum(support.totals(len(legend)), 1e-9)
        support = replace(support, weights=support.weights * shrunk[support.labels])
        if runtime.options.level == "pixel":
            home, logits = posterior.problem.queries[:QUERIES], posterior.problem.name_logits[:QUERIES]
        else:
            home, logits = units.sample.features[:0], posterior.problem.name_logits[:0]
        return cls(legend, about, units.space, support, home, logits, [*map(Brightness.of, site.scenes)])

    def to_bytes(self) -> bytes:
        arrays = {f"space.{name}": values for name, values in self.space.arrays.items()}
        arrays |= {f"spectra.{date}": one.spectra for date, one in enumerate(self.brightness)}
        arrays |= {"shots": self.support.features.astype(np.float16), "home": self.home.astype(np.float16)}
        arrays |= {name: getattr(self.support, name).astype(np.int32) for name in ("labels", "owners")}
        arrays |= {"weights": self.support.weights, "keys": self.support.keys, "names": self.name_logits}
        arrays = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
        metadata = {
            "RSGEO_CLASSIFIER_FORMAT": str(FORMAT),
            "RSGEO_LEGEND": map_tags(self.legend, {})["RSGEO_LEGEND"],
            "RSGEO_ABOUT": json.dumps(self.about | {"space": self.space.settings}),
        }
        return safetensors.numpy.save(arrays, metadata | {_CHECKSUM: _checksum(arrays, metadata)})

    @classmethod
    def open(cls, path: str | Path) -> SavedClassifier:
        if not Path(path).expanduser().is_file():
            raise InputError(f"There is no file {path}. Give --classifier the .rsgeo file beside a map.")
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
                f"{path} is not a whole classifier. Give --classifier the .rsgeo file beside a map."
            ) from error

    @classmethod
    def _from_stored(
        cls, arrays: dict[str, np.ndarray], metadata: dict[str, str], origin: str
    ) -> SavedClassifier:
        about, legend = json.loads(metadata["RSGEO_ABOUT"]), tagged_legend(metadata)
        own = {name.removeprefix("space."): one for name, one in arrays.items() if name.startswith("space.")}
        space, (shots, home) = (
            Space(about.pop("space"), own),
            (arrays[n].astype(np.float32) for n in ("shots", "home")),
        )
        owners = arrays["owners"].astype(int)
        if "weights" not in arrays:  # format 1, in which a polygon of n cells counted as n to the 0.2
            _, owner, sizes = np.unique(owners, return_inverse=True, return_counts=True)
            arrays |= {"weights": sizes[owner] ** -0.8, "keys": np.arange(len(owners)), "names": home[:0]}
        support = Support(shots, arrays["labels"].astype(int), arrays["weights"], owners, arrays["keys"])
        # The checksum is no signature, so what sets the size of the work is bounded too.
        name, sizes = (
            ("token_size", range(4, 65, 4))
            if about["detail"] == "pixel"
            else ("chip_size", range(CHIP_SIZES[0], CHIP_SIZES[1] + 1))
        )
        sound = (
            space.settings[name] in sizes
            and support.labels.shape
            == support.owners.shape
            == support.weights.shape
            == support.keys.shape
            == shots.shape[:1]
            and (support.weights > 0).all()
            and len(arrays["names"]) in (0, len(home))
            and shots.shape[1] == home.shape[1]
            and np.isin(support.labels, np.arange(len(legend))).all()
            and all(np.isfinite(values).all() for values in arrays.values())
        )
        if not sound:
            raise ValueError("Its parts do not fit together.")
        dates = enumerate(about["dates"])
        brightness = [Brightness(date["stretch"], arrays[f"spectra.{number}"]) for number, date in dates]
        return cls(legend, about, space, support, home, arrays["names"], brightness, origin)

    def settle(self, options: Options) -> Options:
        """The options, with the detail, colours and models that this was taught with."""
        about, size = self.about, self.space.settings.get("chip_size")
        if options.detail not in (None, about["detail"]) or options.chip_size not in (None, size):
            taught = f"chips of {size} pixels" if size else "pixels"
            raise InputError(f"{self.origin} classifies {taught}. Leave --detail and --chip-size out.")
        models = {}
        for name in ("model", "second_model"):
            models[name] = getattr(options, name) or about[name]
            # A file from elsewhere must not choose what is downloaded or opened.
            if not getattr(options, name) and about[name] not in (*MODELS, "none"):
                flag = "--" + name.replace("_", "-")
                raise InputError(
                    f"{self.origin} was taught with the model {about[name]}. Give that as {flag}."
                )
        method = about["method"] if size else options.method
        rgb = options.rgb or (None if self.space.settings["bands"] == "rgb" else about["rgb"])
        return replace(options, detail=about["detail"], method=method, rgb=rgb, **models)

    def check_models(self, runtime: Runtime) -> None:
        if _fingerprints(runtime) != self.about["weights"]:
            raise InputError(
                f"{self.origin} was taught with other models: {self.about['model']} and "
                f"{self.about['second_model']}. Leave --model and --second-model out, or give those."
            )

    def accept(self, site: Site, chosen_rgb: bool) -> Site:
        """The site with the stretch that makes it most like home. One of another kind is refused."""
        about, source = self.about, site.scenes[0].source
        if len(site.scenes) != len(about["dates"]):
            raise InputError(
                f"{self.origin} was taught on {len(about['dates'])} date(s), not {len(site.scenes)}. "
                "Give as many, in the same seasons, and join several with --stack."
            )
        if [layer.count for layer in site.layers] != [layer["bands"] for layer in about["layers"]]:
            layers = ", ".join(f"{layer['name']} ({layer['bands']} bands)" for layer in about["layers"])
            raise InputError(
                f"{self.origin} was taught with {layers or 'no layer'}. Give the like as --layer."
            )
        then, now = about["resolution"], site.grid.resolution
        if then and now and not 1 / RESOLUTION_RATIO <= now / then <= RESOLUTION_RATIO:
            raise InputError(
                f"{self.origin} was taught on pixels of {then:.3g} m, and {source} has {now:.3g} m. "
                "Resample the image, or label it afresh."
            )
        dates = {}
        for number, (scene, taught) in enumerate(zip(site.scenes, about["dates"], strict=True)):
            if list(scene.band_names) == taught["bands"]:
                if not chosen_rgb and scene.settings["rgb"] != taught["rgb"]:
                    raise InputError(
                        f"{self.origin} was taught with the bands {','.join(map(str, taught['rgb']))} as "
                        f"red, green and blue, and {scene.source} seems to have others. Give them as --rgb."
                    )
                scene = self.brightness[number].matched(scene)
            elif self.space.settings["bands"] != "rgb":
                raise InputError(
                    f"{self.origin} was taught on the bands {_some(taught['bands'])}, and {scene.source} has "
                    f"{_some(scene.band_names)}. Give an image with the same bands, or label this one afresh."
                )
            dates[number] = scene
        return Site(site.grid, {**dates}, site.layers)

    def support_for(self, legend: Legend) -> Support:
        """The shots of the classes that `legend` lists, under their places in it. `other` takes the rest."""
        places = {name_key(entry.name): place for place, entry in enumerate(legend)}
        rest = 1 if is_search(legend) else -1
        labels = np.array([places.get(name_key(one.name), rest) for one in self.legend])[self.support.labels]
        return replace(self.support, labels=labels)[labels >= 0]

    def home_for(self, legend: Legend, queries: np.ndarray) -> Home | None:
        """With `queries` in place of `home`. None unless its names were read for these very classes."""
        same = [name_key(one.name) for one in legend] == [name_key(one.name) for one in self.legend]
        return Home(queries, self.name_logits) if same and len(self.name_logits) else None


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


def _some(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 14 else f"{names[0]} to {names[-1]} ({len(names)})"
