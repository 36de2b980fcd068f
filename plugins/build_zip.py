"""Build the QGIS plugin's ZIP, with the engine's wheel inside: `python plugins/build_zip.py [OUT.zip]`.

It needs only uv, on PATH or in the variable UV.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PLUGIN = ROOT / "plugins" / "rsgeo_qgis"
UV_RELEASES = "uv>=0.14,<0.15"
"""The set-up downloads the newest of these, as of the build, and checks it against the hashes in the ZIP."""


def build(output: Path) -> None:
    uv = [os.environ.get("UV", "uv"), "--quiet"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, PLUGIN.name)
        shutil.copytree(PLUGIN, folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        shutil.copy(ROOT / "LICENSE", folder)

        wheels = folder / "wheels"
        subprocess.run([*uv, "build", "--wheel", "--no-create-gitignore", "-o", wheels, ROOT], check=True)
        pin = ["pip", "compile", "-", "--generate-hashes", "--no-header", "-o", wheels / "uv.txt"]
        subprocess.run([*uv, *pin], input=UV_RELEASES, text=True, check=True)

        (engine,) = wheels.glob("rsgeo-*.whl")
        with (folder / "metadata.txt").open("a", encoding="utf-8") as metadata:
            metadata.write(f"version={engine.name.split('-')[1]}\n")
        shutil.make_archive(str(output.with_suffix("")), "zip", scratch, PLUGIN.name)


if __name__ == "__main__":
    destination = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "dist" / "rsgeo_qgis.zip"
    build(destination)
    print(f"Wrote {destination} ({destination.stat().st_size / 1e6:.1f} MB)")
