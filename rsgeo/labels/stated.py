"""The codes and colours that a label file states beside its class names."""

import contextlib
import logging
import re

import numpy as np
import pandas as pd

from rsgeo.core.legend import Legend
from rsgeo.labels.colours import Colour, parse_colour
from rsgeo.labels.columns import OURS
from rsgeo.labels.entries import MAX_CODE, Entry, make_legend
from rsgeo.labels.fields import field_rank, says_class
from rsgeo.labels.matching import as_code, field_key, label_texts

log = logging.getLogger(__name__)

_MAY_BE_CODE = r"id|num(ber)?|no|nr|.*(code|value|val)|(type|name|cat|veg)(id|no)"
_COLOUR = r"(class|mc)?(colou?r|hex|rgb|couleur|farbe)(code|hex)?|fill"


def with_stated(legend: Legend, table: pd.DataFrame, indices: np.ndarray, origin: str) -> Legend:
    """The legend with the labels' codes and colours in place of defaults. Rows of index -1 are ignored."""
    fields = {field_key(name): name for name in table.columns if name not in (*OURS, "geometry")}
    if not fields or not any(entry.defaults for entry in legend):
        return legend
    repeated = np.sum(indices >= 0) > len(set(indices[indices >= 0])) > 1

    def by_class(*keys: str) -> dict[int, str]:
        """Each class's value in these fields; nothing if one has several."""
        texts = [label_texts(table[fields[key]]) for key in keys]
        pairs = {
            (int(i), " ".join(row)) for i, *row in zip(indices, *texts, strict=True) if i >= 0 and all(row)
        }
        return dict(pairs) if len(dict(pairs)) == len(pairs) else {}

    codes: dict[int, int | None] = {}
    fixed = {entry.code: index for index, entry in enumerate(legend) if "code" not in entry.defaults}
    # ArcGIS writes `Classvalue` into its maps, and keeps a `Classcode` of its own beside it.
    for key in sorted(fields, key=lambda key: (field_rank(key.removeprefix("user")), "value" not in key)):
        # A serial number also gives each class one value, where each has one label.
        if says_class(key) or (repeated and re.fullmatch(_MAY_BE_CODE, key)):
            found = {i: as_code(text) for i, text in by_class(key).items() if "code" in legend[i].defaults}
            usable = {code for code in found.values() if code is not None and 0 <= code < MAX_CODE}
            if found and len(usable - fixed.keys()) == len(found):
                codes = found
                if any(legend[index].code != code for index, code in codes.items()):
                    log.info("Taking the classes' codes from the field '%s' of %s.", fields[key], origin)
                break
    colours: dict[int, Colour] = {}
    spellings: list[tuple[str, ...]] = [(key,) for key in fields if re.fullmatch(_COLOUR, key)]
    # Without codes or repeats, red, green and blue may as well be the image's own values.
    spellings += [("red", "green", "blue")] * (
        {"red", "green", "blue"} <= set(fields) and bool(codes or repeated)
    )
    for keys in spellings:
        with contextlib.suppress(ValueError):
            colours |= {index: parse_colour(text) for index, text in by_class(*keys).items()}
    if not codes and not colours:
        return legend
    entries = []
    for index, entry in enumerate(legend):
        code = codes.get(index) if "code" in entry.defaults else entry.code
        colour = colours.get(index) if "colour" in entry.defaults else entry.colour
        entries.append(Entry(entry.name, code, colour, entry.descriptions, entry.group, entry.aliases))
    return make_legend(entries, origin)
