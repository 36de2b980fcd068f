"""Download the uv program, which installs the engine.

It comes through QGIS's own network, and so with QGIS's proxy and certificates, whichever Python QGIS has.
"""

from __future__ import annotations

import hashlib
import html
import io
import os
import re
import zipfile
from pathlib import Path
from urllib.parse import urljoin

from qgis.core import (
    QgsBlockingNetworkRequest,
    QgsNetworkAccessManager,
    QgsProcessingException,
    QgsProcessingFeedback,
)
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkRequest

from .child import redact

PINNED = Path(__file__).with_name("wheels") / "uv.txt"
"""One release of uv and the SHA-256 of each of its files, written when the plugin is built."""
PYPI = "https://pypi.org/simple"


def _get(url: str, feedback: QgsProcessingFeedback) -> tuple[bytes, str]:
    """The content, and its address after any redirection."""
    request = QgsBlockingNetworkRequest()
    failed = request.get(QNetworkRequest(QUrl(url)), True, feedback)
    if feedback.isCanceled():
        raise QgsProcessingException("Cancelled.")
    if failed != QgsBlockingNetworkRequest.ErrorCode.NoError:
        raise QgsProcessingException(
            redact(f"Downloading {url} failed: {request.errorMessage().rstrip('.')}. ")
            + "Check the connection, and the proxy in Settings > Options > Network."
        )
    return bytes(request.reply().content()), request.reply().request().url().toString()


def download(platform_tag: str, folder: Path, feedback: QgsProcessingFeedback) -> Path:
    """Unpack into `folder` the uv whose wheel's name ends with the pattern `platform_tag`."""
    pinned = PINNED.read_text()
    release = pinned.split()[0].replace("==", "-")
    QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()  # a thread keeps its first settings
    index = os.environ.get("UV_DEFAULT_INDEX") or PYPI
    page, address = _get(f"{index.rstrip('/')}/uv/", feedback)
    name = rf"{re.escape(release)}-[\w.-]*{platform_tag}\.whl"
    link = re.search(rf"""href=["']([^"'#]*{name}[^"'#]*)""", page.decode(errors="replace"))
    if link is None:
        raise QgsProcessingException(f"{redact(index)} has no {release} for this computer.")

    wheel, _ = _get(urljoin(address, html.unescape(link[1])), feedback)
    if f"sha256:{hashlib.sha256(wheel).hexdigest()}" not in pinned:
        raise QgsProcessingException(
            f"The download of {release} is damaged or was altered, so it is not used. Run the set-up again."
        )
    program = folder / ("uv.exe" if os.name == "nt" else "uv")
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
        program.write_bytes(archive.read(f"{release}.data/scripts/{program.name}"))
    program.chmod(0o755)
    return program
