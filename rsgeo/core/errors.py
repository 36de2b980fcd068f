"""Failures that a user can mend. Each message names the cause and the remedy.

A message names an option as Python does, in backticks. The command and the plugin put their own words there.
"""

import functools
import traceback
from collections.abc import Callable
from pathlib import PurePath

from rsgeo.core.redact import note_urls, redact, redact_logs

redact_logs("rsgeo", "rasterio")  # rasterio logs GDAL's messages, which quote whole URLs


class RsgeoError(Exception):
    """Base of every error that rsgeo raises on purpose. Its message never holds a URL's credentials."""

    def __init__(self, message: object = "") -> None:
        super().__init__(redact(str(message)))


class InputError(RsgeoError):
    """A file or setting cannot be used as given."""


class ModelError(RsgeoError):
    """A model cannot be found, downloaded or loaded."""


class OutputError(RsgeoError):
    """A result cannot be written."""


def hiding_credentials[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Keeps the credentials of URLs among a public function's arguments out of its errors and messages."""

    @functools.wraps(function)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> R:
        values = [*arguments, *keywords.values()]
        items = (item for v in values for item in (v if isinstance(v, list | tuple) else [v]))
        note_urls([str(item) for item in items if isinstance(item, str | PurePath)])
        try:
            return function(*arguments, **keywords)
        except RsgeoError as error:
            # A traceback would show the library's error beneath ours.
            shown = "".join(traceback.format_exception(error, limit=0))
            if redact(shown) != shown:
                raise error from None
            raise

    return guarded
