"""Default colours: what a map reader expects where the name tells, and always distinct."""

import contextlib
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import ImageColor

from rsgeo.core.legend import name_key

Colour = tuple[int, int, int]

# Whole words, which may take a plural ending.
_EXPECTED: dict[str, Colour] = {
    r"water\w*|lake|pond|reservoir|hydro\w*|eau|[aá]gua|acqua|wasser|woda|вода|水体?": (48, 112, 208),
    r"sea|ocean|marine|subtidal|lagoon|estuar\w+|harbou?r": (24, 72, 160),
    r"river|stream|canal|channel": (88, 160, 232),
    r"wetland|marsh|swamp|bog|peat\w*|mangrove|reed": (72, 168, 160),
    r"forest\w*|tree|wood|woodland|jungle|for[eê]t|bosque|floresta|wald|лес|森林": (32, 120, 56),
    r"shrub\w*|scrub\w*|bush|heath\w*|moor|chaparral": (144, 152, 64),
    r"grass\w*|pasture|meadow|herbaceous|vegetation|lawn|rangeland|savannah?|park|golf": (152, 208, 104),
    r"crop\w*|agricultur\w+|farm\w*|arable|field|cultivat\w+|rice|wheat|maize|corn": (236, 208, 88),
    r"orchard|vineyard|plantation|grove": (200, 144, 56),
    r"urban|built|building|residential|developed|city|town|settlement|house|roof": (208, 56, 48),
    r"industr\w+|commercial|port|airport": (160, 80, 176),
    r"road|highway|freeway|street|rail\w*|train|runway|asphalt": (80, 80, 88),
    r"paved|pavement|parking|impervious|concrete": (176, 176, 184),
    r"bare\w*|barren|soil|dirt|fallow|mud\w*": (168, 120, 80),
    r"sand|beach|dune|desert|sediment": (236, 220, 176),
    r"rock|quarry|quarries|mine|mining|gravel": (136, 124, 116),
    r"snow|ice|glacier|cloud": (228, 240, 248),
    r"burnt|burned|shadow": (56, 40, 40),
}
_APART = 0.14  # Oklab distance at which two colours are easily told apart on a map
_LOYALTY = (0.3, 0.9, 0.9)  # cost of leaving the expected colour: lightness gives way before hue


def parse_colour(text: str) -> Colour:
    """A colour written in hex, by name, or as red, green and blue from 0 to 255. Raises ValueError."""
    spelled = re.sub(r"^(0x)?(?=[0-9a-fA-F]{6}$)", "#", text)
    spelled = re.sub(r"^\(?(\d+)[-,;: ]+(\d+)[-,;: ]+(\d+)\b.*", r"rgb(\1,\2,\3)", spelled)
    with contextlib.suppress(ValueError):
        red, green, blue = ImageColor.getrgb(spelled.replace(" ", ""))[:3]
        if max(red, green, blue) <= 255:
            return red, green, blue
    raise ValueError(f"write the colour '{text}' as #rrggbb, such as #3070d0")


def assign_colours(texts: Sequence[str], given: Sequence[Colour | None]) -> list[Colour]:
    """Fill the gaps in `given`. `texts` describe the classes; the last telling word picks the hue."""
    if None not in given:
        return [colour for colour in given if colour]
    levels = np.linspace(24, 240, 22).round().astype(int)
    lattice = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(-1, 3)
    pool = np.concatenate([list(_EXPECTED.values()), lattice])
    pool_lab = oklab(pool)

    def distances(colour: Colour, weights: ArrayLike = 1) -> np.ndarray:
        return np.linalg.norm((pool_lab - oklab(np.array(colour))) * weights, axis=1)

    colours = {number: colour for number, colour in enumerate(given) if colour is not None}
    room = np.ones(len(pool))  # distance to the nearest colour in use
    for colour in set(colours.values()):
        room = np.minimum(room, distances(colour))
    expected = [_expected(text) for text in texts]
    # Plain names choose first, so that "water" is bluer than "shallow water".
    for number in sorted(range(len(texts)), key=lambda i: (expected[i] is None, len(texts[i].split()))):
        if number in colours:
            continue
        if (wish := expected[number]) is None:
            merit = np.minimum(room, 2 * _APART) - 0.2 * np.abs(pool_lab[:, 0] - 0.7)
        else:
            merit = -(_APART**2) / 2 / np.clip(room, 1e-6, _APART) - distances(wish, _LOYALTY)
        red, green, blue = pool[np.where(room > 1e-6, merit, -np.inf).argmax()].tolist()
        colours[number] = (red, green, blue)
        room = np.minimum(room, distances(colours[number]))
    return [colours[number] for number in range(len(texts))]


def oklab(rgb: np.ndarray) -> np.ndarray:
    """Ottosson's Oklab, in which distance follows perceived difference (with sRGB as gamma 2.2)."""
    to_cones = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
    to_lab = [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
    return np.cbrt((rgb / 255) ** 2.2 @ np.transpose(to_cones)) @ np.transpose(to_lab)


def _expected(text: str) -> Colour | None:
    """English puts the noun last ("forest road"), ahead of any qualifier ("road through forest")."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    for phrase in re.split(r"[,(]| (?:with|without|in|on|near|through|and|or) ", name_key(spaced)):
        for word in reversed(re.findall(r"\w+", phrase)):
            for pattern, colour in _EXPECTED.items():
                if re.fullmatch(rf"(?:{pattern})(?:e?s)?", word):
                    return colour
    return None
