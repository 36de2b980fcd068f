"""The library's messages name options as Python does. Here they become the running command's flags."""

import re

import click

_flags: dict[str, str] = {}


def note_flags(command: click.Command) -> None:
    """Remember the flag of each of a command's options, under the name that the library has for it."""
    _flags.clear()
    for option in command.params:
        if isinstance(option, click.Option):
            _flags[str(option.name)] = "-o" if "-o" in option.opts else option.opts[-1]


def with_flags(message: str) -> str:
    """The message with --label-field in place of `label_field`."""
    return re.sub(r"`(\w+)`", lambda match: _flags.get(match[1], match[0]), message)
