"""Changing a class list while labels of its classes exist."""

import logging
from collections.abc import Collection
from dataclasses import replace

from rsgeo.core.legend import Legend, name_key
from rsgeo.labels.entries import as_entries, make_legend
from rsgeo.labels.matching import quoted

log = logging.getLogger(__name__)


def revised(earlier: Legend, legend: Legend, labelled: Collection[str]) -> tuple[Legend, dict[str, str]]:
    """The new `legend`, and the new name of each renamed class, such that no label loses its class.

    A class was renamed if a new name has its code and colour. One that is gone stays if it is `labelled`.
    """
    names = {name_key(entry.name): entry.name for entry in legend}
    known = {name_key(entry.name) for entry in earlier}
    heirs = {(new.code, new.colour): new.name for new in legend if name_key(new.name) not in known}
    successors = {
        old.name: names.get(name_key(old.name)) or heirs.get((old.code, old.colour)) for old in earlier
    }
    if kept := tuple(old for old in earlier if not successors[old.name] and old.name in labelled):
        log.warning(
            "Classes with labels stay until they are merged or removed: %s.", quoted([c.name for c in kept])
        )
        codes = {entry.code for entry in legend}
        again = [replace(entry, code=None) if entry.code in codes else entry for entry in as_entries(kept)]
        legend = make_legend([*as_entries(legend), *again], "the class list")
    return legend, {old: new for old, new in successors.items() if new and new != old}
