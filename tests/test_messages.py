"""What every command and public function does with its errors, whatever they are about."""

import logging
import re
import subprocess
import sys
import traceback
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from rsgeo_cli.flags import note_flags, with_flags
from rsgeo_cli.main import COMMANDS, cli

import rsgeo
from rsgeo.core.errors import InputError, hiding_credentials
from rsgeo.core.redact import redact

URL = "http://ana:12 SECRET@example.org/a.tif?name=a b&key=my SECRET"
CRASH = """
import logging, sys, threading, warnings
import rsgeo_cli.main, rsgeo.accuracy

def crash(url, *_, **__):
    warnings.warn(url)
    logging.getLogger("library").error(url)
    raise KeyError(url)

rsgeo.accuracy.sample = crash
rsgeo_cli.main.main()
"""


def test_options_become_flags_in_a_command():
    note_flags(cli.get_command(None, "map"))
    message = "Give `label_field` or `output`, and sort by `rank`."
    assert with_flags(message) == "Give --label-field or -o, and sort by `rank`."


def test_the_library_names_no_flag():
    for path in Path(rsgeo.__file__).parent.rglob("*.py"):
        text = re.sub(r"`rsgeo [^`]*`", "", path.read_text())
        assert not re.findall(r"(?<![\w\"-])--[a-z]+", text), path


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See http://ana:my pw@host/a.tif?n=a b&key=pw now.", "See http://host/a.tif now."),
        ("https:/ana:pw@host/a.tif?key=pw is no file", "https:/host/a.tif is no file"),
        (r"https:\ana:pw@host\a.tif", r"https:\host\a.tif"),
        ("tcp://host:8786 failed. Ask ana@example.org", None),
        (r"C:\ana@work\a.tif and NETCDF:/ana@work/a.nc", None),
    ],
)
def test_urls_with_spaces_and_urls_taken_for_paths(text, expected):
    assert redact(text) == (expected or text)


def test_python_callers_see_no_credentials(caplog):
    @hiding_credentials
    def read(url):
        logging.getLogger("rsgeo.some.module").warning("Reading %s again", url)
        raise InputError(f"Cannot read {url}. Check it.") from OSError(url)

    with pytest.raises(InputError, match=r"example.org/a.tif\. Check it") as caught:
        read(URL)
    assert "a.tif again" in caplog.text
    assert "SECRET" not in caplog.text + "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["-m", "rsgeo_cli", "assess", "a.tif", URL], 2), (["-c", CRASH, "sample", URL], 1)],
    ids=["usage", "crash"],
)
def test_the_command_prints_no_credentials(arguments, status):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == status and "example.org/a.tif" in done.stderr and "SECRET" not in done.stderr


def options_of(command, words):
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from options_of(command.get_command(None, name), [*words, name])
    for option in command.params:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            yield words, option


def test_no_command_drops_a_repeated_option():
    found = list(options_of(cli, []))
    assert len({words[0] for words, _ in found}) >= len(COMMANDS) - 2
    for words, option in found:
        values = ["1"] * option.nargs
        result = CliRunner().invoke(cli, [*words, option.opts[0], *values, option.opts[-1], *values])
        assert result.exit_code == 2 and f"{option.opts[-1]} was given 2 times" in result.stderr
