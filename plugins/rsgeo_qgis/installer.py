"""Install the wheel that the plugin carries into a private environment.

uv finds or downloads a Python for the engine, so QGIS's own Python may be of any age.
"""

from __future__ import annotations

import hashlib
import os
import platform
import re
import shutil
import sys
from pathlib import Path

from qgis.core import QgsApplication, QgsProcessingException, QgsProcessingFeedback

from . import child, uv
from .environment import child_environment

WHEELS = Path(__file__).with_name("wheels")
PYTHON = "3.14"
ONLY_WHEELS = ("--only-binary=:all:", "--no-binary=antlr4-python3-runtime")
"""A library's newest release may have no wheel for this system, and users have no compiler. The exception is
plain Python without a wheel; refusing it would bring in release candidates of the packages that need it."""
MACOS_14 = 23
"""Its kernel's version. To a program built for older systems, macOS gives its own as 10.16."""
CPU_TORCH_INDEX = "https://download.pytorch.org/whl/cpu"
VISUAL_CPP = ("vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll")
"""PyTorch and ONNX Runtime load these from Windows. QGIS has its own copies, so they may be missing."""
VISUAL_CPP_INSTALLER = "https://aka.ms/vs/17/release/vc_redist.x64.exe"
PARTS = ("engine", "python", "downloads")
"""The folders that the set-up makes. The user's labels may lie beside them."""


def home() -> Path:
    """The plugin's folder in the QGIS profile."""
    return Path(QgsApplication.qgisSettingsDirPath(), "rsgeo")


def _local_home() -> Path:
    """Windows copies the roaming folder at each login, so gigabytes go to the same place in the local one."""
    roaming, local = os.environ.get("APPDATA"), os.environ.get("LOCALAPPDATA")
    if roaming and local and Path(roaming) in home().parents:
        return local / home().relative_to(roaming)
    return home()


def _environment() -> Path:
    return _local_home() / "engine"


def engine_command() -> Path:
    return _environment() / ("Scripts/rsgeo.exe" if os.name == "nt" else "bin/rsgeo")


def _receipt() -> Path:
    """Written last, with the wheel's digest, so that a cancelled or outdated install is never used."""
    return _environment() / "installed-wheel.sha256"


def _wheel() -> Path:
    for wheel in WHEELS.glob("rsgeo-*.whl"):
        return wheel
    raise QgsProcessingException("This copy of the plugin carries no engine. Install it from its ZIP file.")


def _digest() -> str:
    return hashlib.sha256(_wheel().read_bytes()).hexdigest()


def is_current() -> bool:
    return engine_command().exists() and _receipt().exists() and _receipt().read_text() == _digest()


def _can_be_updated() -> bool:
    """Whether the environment is whole and on the right Python, so that its packages can be reused."""
    if not engine_command().exists():
        return False
    settings = (_environment() / "pyvenv.cfg").read_text(encoding="utf-8")
    return f"version_info = {PYTHON}" in settings


def builds_for_this_computer() -> tuple[str, str]:
    """The Python that uv should find, and the platform tag of uv's own wheel, as a pattern."""
    system = platform.system()
    if system == "Darwin":
        if "ARM64" not in platform.version():  # the kernel's, so Rosetta cannot hide it
            raise _unsupported("PyTorch is no longer built for Intel Macs")
        if int(platform.release().split(".")[0]) < MACOS_14:
            raise _unsupported("rasterio is built only for macOS 14 and later")
        return f"cpython-{PYTHON}-macos-aarch64-none", r"macosx_\w+_arm64"
    if system == "Windows":
        if "ARM" in f"{platform.machine()} {platform.processor()}":
            raise _unsupported("its libraries are not built for Windows on ARM")
        if not all(Path(os.environ["SYSTEMROOT"], "System32", name).exists() for name in VISUAL_CPP):
            raise QgsProcessingException(
                f"The engine needs Microsoft's Visual C++ runtime. Install it from {VISUAL_CPP_INSTALLER} "
                "and run the set-up again."
            )
        return PYTHON, "win_amd64"
    return PYTHON, rf"manylinux\w+_{platform.machine()}"


def _unsupported(reason: str) -> QgsProcessingException:
    return QgsProcessingException(
        f"The engine cannot be installed on this computer: {reason}. It needs Linux, Windows on x86-64, "
        "or macOS 14 or later on Apple silicon."
    )


def _require(finished: child.Finished, failure: str) -> None:
    if finished.status and re.search(r"no\s+(usable\s+)?wheels", finished.last_messages):
        raise QgsProcessingException(f"{failure}: a library is not built for this system. The log names it.")
    if finished.status:
        raise QgsProcessingException(
            f"{failure}; the log says why. Check the connection, the proxy in Settings > Options > Network "
            f"and the free space in {_local_home()}, then run the set-up again. Finished downloads are kept."
        )


def install(feedback: QgsProcessingFeedback, *, gpu: bool, torch_index: str, afresh: bool) -> None:
    (python, platform_tag), wheel = builds_for_this_computer(), _wheel()
    environment, pythons, downloads = (_local_home() / part for part in PARTS)
    variables = {
        **child_environment(),
        "UV_CACHE_DIR": str(downloads / "cache"),
        "UV_PYTHON_INSTALL_DIR": str(pythons),
        "UV_SYSTEM_CERTS": "1",  # company proxies sign with certificates that only the system knows
        "NO_COLOR": "1",
    }

    def begin(percent: int, step: str) -> None:
        feedback.setProgress(percent)
        feedback.setProgressText(step)

    def run_uv(*arguments: object) -> child.Finished:
        return child.run([program, *arguments], variables, feedback)

    begin(0, "Downloading the installer")
    program = uv.download(platform_tag, downloads, feedback)

    begin(5, "Preparing Python")
    _receipt().unlink(missing_ok=True)
    if afresh or not _can_be_updated():
        # An earlier release may have left another Python, or an engine in the roaming profile.
        for folder in (environment, pythons, *(home() / part for part in PARTS if home() != _local_home())):
            shutil.rmtree(folder, ignore_errors=True)
        made = run_uv("venv", "--clear", "--no-project", "--python", python, environment)
        _require(made, f"Python {PYTHON} could be neither found nor downloaded")

    add = ("pip", "install", "--python", environment, *ONLY_WHEELS)
    # PyPI's PyTorch brings gigabytes of GPU libraries on Linux, and none on other systems.
    if sys.platform == "linux" and not gpu:
        begin(15, "Installing PyTorch for the CPU")
        if run_uv(*add, "--default-index", torch_index, "torch", "torchvision").status:
            feedback.pushWarning("The CPU build of PyTorch is out of reach. Taking PyPI's, which is larger.")

    begin(40, "Installing rsgeo and its libraries")
    backend = ["--torch-backend=auto"] if gpu else []
    packages = (f"rsgeo[cluster,socks] @ {wheel.as_uri()}", "--reinstall-package=rsgeo")
    _require(run_uv(*add, *backend, *packages), "Installing rsgeo failed")
    _receipt().write_text(_digest())
    shutil.rmtree(downloads, ignore_errors=True)
