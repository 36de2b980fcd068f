import logging
import socket
import traceback

import pytest

from rsgeo.core.errors import InputError
from rsgeo.core.redact import redact
from tests.scene.rasters import BGRN, assert_same, land, open_one, read, whole, write
from tests.scene.serving import serving

SECRET = "s3cr3t"
SIGNED = "http://{host}/{name}?token={secret}"
FORMS = pytest.mark.parametrize(
    "form",
    [SIGNED, "http://ana:{secret}@{host}/{name}", "http://{host}/{name};token={secret}"],
    ids=["query", "login", "session"],
)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    content = write(folder / "scene.tif", land(), BGRN, driver="COG").read_bytes()
    (folder / "cut.tif").write_bytes(content[: len(content) // 2])
    (folder / "page.tif").write_text("<html>Sign in</html>")
    for name, band in zip(BGRN, land(), strict=True):
        write(folder / f"{name}.tif", band[None], driver="COG")
    with serving(folder, SECRET) as address:
        yield address


@FORMS
def test_a_cog_by_url(host, twin, form, caplog):
    caplog.set_level(logging.DEBUG)
    scene = open_one(form.format(host=host, name="scene.tif", secret=SECRET))
    assert (scene.name, scene.source) == ("scene", f"http://{host}/scene.tif")
    assert (scene.folder, scene.files) == (None, ())
    assert_same(whole(scene), twin)
    assert SECRET not in f"{scene} {vars(scene)} {caplog.text}"


def test_band_files_by_url(host, twin):
    assert_same(read(*(SIGNED.format(host=host, name=f"{name}.tif", secret=SECRET) for name in BGRN)), twin)


@FORMS
@pytest.mark.parametrize(
    ("name", "secret"),
    [("gone.tif", SECRET), ("cut.tif", SECRET), ("page.tif", SECRET), ("scene.tif", SECRET * 2)],
)
def test_errors_hold_no_credentials(host, form, name, secret, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(InputError, match=f"Cannot read http://{host}/{name}") as caught:
        open_one(form.format(host=host, name=name, secret=secret))
    assert SECRET not in "".join(
        [*traceback.format_exception(caught.value), caplog.text, *capfd.readouterr()]
    )


@pytest.mark.slow
def test_a_server_that_never_answers_is_waited_for_once(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GDAL_HTTP_LOW_SPEED_TIME", "1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(InputError, match="does not answer"):
            open_one(*(f"{address}/{name}.tif" for name in BGRN))
        server.setblocking(False)
        for _ in range(2):  # GDAL itself asks twice
            server.accept()[0].close()
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://ana:pw@example.org/a.tif?sig=x%3D&se=1", "https://example.org/a.tif"),
        ("https://ana:p@w@example.org/a.tif", "https://example.org/a.tif"),
        ("https://ana:p/w@example.org/a.tif", "https://example.org/a.tif"),
        ("https://ana:p?w=1@example.org/a.tif", "https://example.org/a.tif"),
        ("https://example.org/a.tif?user=ana@example.org&sig=x", "https://example.org/a.tif"),
        (
            "see 'https://example.org/a?t=1', then s3://k:s@b/c.",
            "see 'https://example.org/a', then s3://b/c.",
        ),
        ("a.tif?token=x, band 1: failed", "a.tif, band 1: failed"),
        ("/vsicurl?url=https%3A%2F%2Fana%3Apw%40example.org", "/vsicurl"),
        ("https://example.org:80/a@2x.png", "https://example.org:80/a@2x.png"),
        ("https://example.org/a.tif;jsessionid=A1.node2?x=1: no.", "https://example.org/a.tif: no."),
        ("https://example.org/b;sid=1/c;v=2;sid=3/a.tif", "https://example.org/b/c/a.tif"),
        ("'a.tif;JSESSIONID=A1' failed", "'a.tif' failed"),
        ("https://example.org/(S(lit3py55t21z5v55))/a.tif", "https://example.org/a.tif"),
        ("water;code=1", "water;code=1"),
        ("Is it a.tif? Ask ana@example.org", "Is it a.tif? Ask ana@example.org"),
    ],
)
def test_redact(text, expected):
    assert redact(text) == expected
