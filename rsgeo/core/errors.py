"""Failures that a user can mend. Each message names the cause and the remedy."""

import functools
import re
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import PurePath
from typing import Any, overload

from rsgeo.core.redact import note_urls, redact, redact_logs

_FLAG = r"(?<![^\s(])(?P<flag>--[a-z][a-z-]*|-[on])(?![\w/\\-]|\.\w)"
_QUOTED = r"`[^`]*`|(?<!\w)'[^']*'|\"[^\"]*\""
_ARGUMENTS = {
    "-o": "output",
    "--overwrite": "overwrite=True",
    "--keep-clouds": "keep_clouds=True",
    "--smooth": "smooth=True",
    "--stack": "stack=True",
}
_on_command_line = False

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


@overload
def in_python_terms() -> AbstractContextManager[None]: ...
@overload
def in_python_terms[**P, R](function: Callable[P, R]) -> Callable[P, R]: ...
def in_python_terms(function: Callable | None = None) -> Any:
    """Make errors name arguments where they name flags: `label_field` for `--label-field`.

    Use it as `@in_python_terms` on a public function, or as `with in_python_terms():`.
    """
    if function is None:
        return _rewording([])

    @functools.wraps(function)
    def reworded(*arguments: Any, **keywords: Any) -> Any:
        values = [*arguments, *keywords.values()]
        items = (item for v in values for item in (v if isinstance(v, list | tuple) else [v]))
        with _rewording([str(item) for item in items if isinstance(item, str | PurePath)]):
            return function(*arguments, **keywords)

    return reworded


@contextmanager
def on_command_line() -> Iterator[None]:
    """Inside this block, errors keep their flags."""
    global _on_command_line
    before, _on_command_line = _on_command_line, True
    try:
        yield
    finally:
        _on_command_line = before


@contextmanager
def _rewording(given: Sequence[str]) -> Iterator[None]:
    """`given` are the caller's own texts, such as paths, which stay as they are."""
    note_urls(given)
    try:
        yield
    except RsgeoError as error:
        if not _on_command_line:
            kept = [re.escape(text) for text in given if re.search(_FLAG, text)]
            error.args = (re.sub("|".join([*kept, _QUOTED, _FLAG]), _argument, str(error)),)
        # A traceback would show the library's error beneath ours.
        shown = "".join(traceback.format_exception(error, limit=0))
        if redact(shown) != shown:
            raise error from None
        raise


def _argument(match: re.Match[str]) -> str:
    flag = match["flag"]
    return _ARGUMENTS.get(flag, flag.lstrip("-").replace("-", "_")) if flag else match[0]
