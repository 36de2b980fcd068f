"""Why a label does not teach."""

from enum import StrEnum


class Unused(StrEnum):
    """Each value is the text in the `note` field of a map's shots. A rerun knows rows by it, so it stays."""

    NO_CLASS = "no class"
    NO_GEOMETRY = "no geometry"
    NO_IMAGE = "its image file is missing"
    UNLISTED = "its class is not in the list"
    SKIPPED = "skipped"
    SWITCHED_OFF = "switched off; set used to true to use it again"
    UNCONFIRMED = "picked by the model; set source to user to confirm it"
    OVERRIDE = "an override: drawn onto the map, and not learnt from"
    OVERRIDE_WITHOUT_AREA = "marked as an override, which only a polygon can be"
    SUPERSEDED = "a newer label gives this spot another class"
    DISPUTED = "another label gives this spot another class"
    OTHER_SCENE = "for another date or scene"
    OUTSIDE = "outside the image"
    ON_NODATA = "on nodata or masked pixels"
    OVER_LIMIT = "left out by the limit on shots"
