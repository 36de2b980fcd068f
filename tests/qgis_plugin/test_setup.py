"""The one-click set-up, with tiny stand-ins for the wheels that are gigabytes. uv is real."""

import platform
import re
import shutil
import socketserver
import threading
import zipfile
from pathlib import Path

import pytest

PYTORCH = ("torch", "torchvision")
PYTHON = (Path(__file__).parents[2] / ".python-version").read_text().strip()
WINDOWS = ("Windows", "11", "10.0.26100", "AMD64")
FACTS = ("system", "release", "version", "machine", "processor")


def write_wheel(folder, name, version, needs=()):
    """A package whose command prints its version."""
    folder.mkdir(parents=True, exist_ok=True)
    path, info = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{name}.py", f"def main(): print('{name}, version {version}')")
        wheel.writestr(f"{info}/METADATA", "\n".join(metadata + [f"Requires-Dist: {n}" for n in needs]))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any")
        wheel.writestr(f"{info}/entry_points.txt", f"[console_scripts]\n{name} = {name}:main")
        wheel.writestr(f"{info}/RECORD", "")
    return path


def write_index(folder, version):
    for name in PYTORCH:
        wheel = write_wheel(folder / name, name, version)
        (folder / name / "index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    return folder.as_uri()


@pytest.fixture
def wheels(qgis_process):
    """The installed plugin's folder of wheels, without the real engine for the length of a test."""
    folder = qgis_process.folder / "python" / "plugins" / "rsgeo_qgis" / "wheels"
    (real,) = folder.glob("rsgeo-*.whl")
    aside = real.rename(real.with_suffix(".aside"))
    yield folder
    for stand_in in folder.glob("rsgeo-*.whl"):
        stand_in.unlink()
    aside.rename(real)
    shutil.rmtree(qgis_process.folder / "rsgeo", ignore_errors=True)


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        (("Darwin", "23.6.0", "xnu/RELEASE_ARM64_T6000", "x86_64", "i386"), "aarch64.*arm64"),  # Rosetta
        (("Darwin", "22.6.0", "xnu/RELEASE_ARM64_T6000", "arm64", "arm"), "only for macOS 14"),
        (("Darwin", "24.1.0", "xnu/RELEASE_X86_64", "x86_64", "i386"), "Intel Macs"),
        ((*WINDOWS, "ARMv8 (64-bit) Family 8"), "Windows on ARM"),
        (("Linux", "6.1", "", "aarch64", ""), f"^{PYTHON} manylinux.*aarch64"),
    ],
)
def test_each_computer_gets_its_builds_or_a_refusal(desktop, facts, expected):
    assert re.search(expected, desktop.builds_for(**dict(zip(FACTS, facts, strict=True))))


def test_windows_needs_the_visual_cpp_runtime(desktop, tmp_path):
    facts = dict(zip(FACTS, (*WINDOWS, "Intel64 Family 6"), strict=True))
    desktop.set_variable(name="SYSTEMROOT", value=tmp_path)
    (tmp_path / "System32").mkdir()
    for library in ("vcruntime140.dll", "msvcp140.dll", "vcruntime140_1.dll"):
        assert "Visual C++ runtime" in desktop.builds_for(**facts)
        (tmp_path / "System32" / library).touch()
    assert desktop.builds_for(**facts) == f"{PYTHON} win_amd64"
    desktop.set_variable(name="SYSTEMROOT", value=None)


class AlteredIndex(socketserver.StreamRequestHandler):
    """A SOCKS5 proxy that connects to nothing. It answers each request with a link to the server's wheel."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        self.rfile.read(4)
        self.rfile.read(6)  # an IPv4 address and a port
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        self.server.paths.append(self.rfile.readline().split()[1].decode())
        while self.rfile.readline().strip():
            pass
        page = f'<a href="../../files/{self.server.wheel}#sha256=0">uv</a>'.encode()
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(page), page))


def test_uv_comes_through_the_proxy_and_is_refused_if_altered(desktop, qgis_process, wheels):
    write_wheel(wheels, "rsgeo", "1.0")
    release = (wheels / "uv.txt").read_text().split()[0].replace("==", "-")
    with socketserver.TCPServer(("127.0.0.1", 0), AlteredIndex) as server:
        server.paths, server.wheel = [], f"{release}-py3-none-manylinux_2_17_{platform.machine()}.whl"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host, port = server.server_address
        proxy = {"proxyEnabled": True, "proxyType": "Socks5Proxy", "proxyHost": host, "proxyPort": port}
        desktop.set_settings(values={f"proxy/{key}": value for key, value in proxy.items()})
        desktop.set_variable(name="RSGEO", value="")
        index = desktop.set_variable(name="UV_DEFAULT_INDEX", value=f"http://{host}:{port}/simple")
        try:
            log = desktop.run(algorithm="rsgeo:setup")["log"]
        finally:
            desktop.set_settings(values={"proxy": None})
            desktop.set_variable(name="UV_DEFAULT_INDEX", value=index)
            server.shutdown()
    assert server.paths == ["/simple/uv/", f"/files/{server.wheel}"], log
    assert "is damaged or was altered" in log and not (qgis_process.folder / "rsgeo" / "downloads").exists()


@pytest.fixture
def stand_ins(tmp_path):
    """The variables and fields with which the set-up finds only stand-ins for PyTorch."""
    settings = tmp_path / "uv.toml"
    settings.write_text(f'[[index]]\nurl = "{write_index(tmp_path / "general", "9.0")}"\ndefault = true')
    variables = {"RSGEO": "", "UV_CONFIG_FILE": settings, "UV_PYTHON_DOWNLOADS": "never"}
    return variables, {"MODELS": False, "TORCH_INDEX": write_index(tmp_path / "cpu", "2.0+cpu")}


@pytest.mark.parametrize("roams", [False, True])
def test_an_engine_on_an_older_python_is_replaced(qgis_process, wheels, stand_ins, tmp_path, roams):
    variables, fields = stand_ins
    home = old = qgis_process.folder / "rsgeo"
    if roams:
        variables |= {"APPDATA": qgis_process.root, "LOCALAPPDATA": tmp_path / "Local"}
        home = tmp_path / "Local" / old.relative_to(qgis_process.root)
    for file in ("engine/bin/rsgeo", "engine/lib/python3.13/torch.py", "python/3.13/bin", "labels/a.gpkg"):
        (old / file).parent.mkdir(parents=True, exist_ok=True)
        (old / file).touch()
    (old / "engine" / "pyvenv.cfg").write_text("implementation = CPython\nversion_info = 3.13.0\n")

    write_wheel(wheels, "rsgeo", "1.0", PYTORCH)
    log = qgis_process.run("rsgeo:setup", variables, **fields)
    assert f"ready: rsgeo 1.0 at {home / 'engine' / 'bin' / 'rsgeo'}" in log
    assert [path.name for path in (home / "engine" / "lib").iterdir()] == [f"python{PYTHON}"]
    assert not list(old.rglob("*3.13")) and (old / "labels" / "a.gpkg").exists()
    assert (old / "engine").exists() != roams


def test_install_check_update_and_failure(qgis_process, wheels, stand_ins, scene, tmp_path):
    variables, fields = stand_ins
    home = qgis_process.folder / "rsgeo"

    first = write_wheel(wheels, "rsgeo", "1.0", PYTORCH)
    log = qgis_process.run("rsgeo:setup", variables, **fields)
    assert f"The engine is ready: rsgeo 1.0 at {home / 'engine' / 'bin' / 'rsgeo'}" in log
    assert [path.name for path in home.rglob("torch-*.dist-info")] == ["torch-2.0+cpu.dist-info"]
    assert not (home / "downloads").exists()
    assert "Downloading" not in qgis_process.run("rsgeo:setup", variables, **fields)

    first.unlink()
    broken = write_wheel(wheels, "rsgeo", "1.1", ["torch>=10"])
    assert "Installing rsgeo failed" in qgis_process.run("rsgeo:setup", variables, fails=True, **fields)
    job = {"INPUT": scene, "NAMES": "water,forest", "OUTPUT": tmp_path / "map.tif"}
    assert "The rsgeo engine needs an update" in qgis_process.run("rsgeo:map", variables, fails=True, **job)

    broken.unlink()
    write_wheel(wheels, "rsgeo", "1.2", PYTORCH)
    unreachable = {**fields, "TORCH_INDEX": (tmp_path / "gone").as_uri(), "REINSTALL": True}
    log = qgis_process.run("rsgeo:setup", variables, **unreachable)
    assert "The CPU build of PyTorch is out of reach" in log and "ready: rsgeo 1.2" in log
    assert [path.name for path in home.rglob("torch-*.dist-info")] == ["torch-9.0.dist-info"]
