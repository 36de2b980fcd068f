"""Keep the credentials in a URL out of messages, tags and reports."""

import logging
import re
from collections.abc import Iterable
from typing import Any

# A URL that has been through pathlib has lost a slash, and on Windows the other is turned round.
_SCHEME = r"(://|\b(?:https?|ftps?|s3|gs):[/\\](?!/))"
# Greedy up to the last "@" of the host part, since people leave "@" unescaped in passwords.
_USERINFO = re.compile(_SCHEME + r"[^\s/\\]*@")
# A password may hold a raw "/", "?" or space too. A port is all digits, so "host:80/a@b" is left alone.
_LOGIN = re.compile(_SCHEME + r"[^\s/\\?:@\[]*:(?!\d*[/\\?]|\d*\W?\s)(?:(?!://)[^\n@])*@")
# GDAL often quotes only the last part of a URL: "scene.tif?token=...". A space does not end a query
# that goes on with "&name=".
_QUERY = re.compile(
    r"(://[^\s?]*|/vsi\w+|\w(?=\?[^\s?]*=)|\.\w{3,4}(?=\?\w))\?(?:[^\n?]*&[\w-]+=)?"
    r"\S*?(?=[\"'`)\],.:;]*(?:\s|$))"
)
# A session in the path: "scene.tif;jsessionid=..." from Java's servers, and "/(S(...))/" from ASP.NET's.
_SESSION = re.compile(
    r"(://[^\s?;]*|\.\w{3,4})(?:;[\w.$-]+=[^\s/?;\"'`]*?(?=[/?;]|[\"'`)\],.:]*(?:\s|$)))+|/\((?:[A-Z]\([\w-]+\))+\)"
)
_spaced_secrets: set[str] = set()


def redact(text: str) -> str:
    """`text` without the user name, password, session and query string of any URL in it."""
    for secret in sorted(_spaced_secrets, key=len, reverse=True):
        text = text.replace(secret, "")
    text, sessions = _USERINFO.sub(r"\1", _QUERY.sub(r"\1", _LOGIN.sub(r"\1", text))), 1
    while sessions:  # each folder of a path may have one
        text, sessions = _SESSION.subn(r"\1", text)
    return text


def note_urls(arguments: Iterable[str]) -> None:
    """Remember the credentials that hold a space, as nothing in a message tells where those end."""
    for argument in arguments:
        if url := re.search(_SCHEME + r"([^/?]*@)?[^?]*(\?.*)?", argument):
            _spaced_secrets.update(part for part in url.groups("")[1:] if " " in part.strip("? "))


def redact_logs(*packages: str) -> None:
    """Redact what these packages log. A logger's filter would miss the records of its children."""
    make_record = logging.getLogRecordFactory()

    def make_redacted(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make_record(*arguments, **keywords)
        if str(record.name).partition(".")[0] in packages:
            record.msg, record.args = redact(record.getMessage()), ()
        return record

    logging.setLogRecordFactory(make_redacted)
