import os
from pathlib import Path
from unittest.mock import Mock

import pytest

from rsgeo import OutputError
from rsgeo.core.staging import check_targets, staged


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_outputs_appear_together_at_the_end(tmp_path):
    targets = [tmp_path / "new" / "a.txt", tmp_path / "b.txt"]
    with staged(targets, overwrite=False) as drafts:
        for draft in drafts:
            draft.write_text(draft.name)
        assert not any(target.exists() for target in targets)
    assert [target.read_text() for target in targets] == ["a.txt", "b.txt"]
    assert names(tmp_path) == ["b.txt", "new"]


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    with pytest.raises(OutputError, match="`overwrite`"), staged([tmp_path / "a"], overwrite=False) as drafts:
        drafts[0].write_text("ours")
        (tmp_path / "a").write_text("theirs")
    assert (tmp_path / "a").read_text() == "theirs"


@pytest.mark.parametrize("links", [True, False])
def test_a_file_that_is_opened_meanwhile_leaves_both_runs_whole(tmp_path, monkeypatch, links):
    def as_on_windows(source, destination, replace=os.replace):
        if tmp_path / "a.tif" in (source, destination):
            raise PermissionError(13, "The file is being used by another process")
        replace(source, destination)

    earlier = {"a.tif": "old", "a.tif.aux.xml": "old", "b.tif": "old", "b.tif.ovr": "old"}
    for name, text in earlier.items():
        (tmp_path / name).write_text(text)
    targets = [tmp_path / name for name in ("a.tif", "b.tif", "c.tif")]
    with (
        pytest.raises(OutputError, match=r"new ones are in .*a\.new-1"),
        staged(targets, overwrite=True) as drafts,
    ):
        for draft in [*drafts, drafts[1].with_name("b.tif.aux.xml")]:
            draft.write_text("new")
        monkeypatch.setattr(Path, "replace", as_on_windows)
        if not links:
            monkeypatch.setattr(os, "link", Mock(side_effect=OSError))
    assert {path.name: path.read_text() for path in tmp_path.iterdir() if path.is_file()} == earlier
    kept = {path.name: path.read_text() for path in (tmp_path / "a.new-1").iterdir()}
    assert kept == dict.fromkeys(["a.tif", "b.tif", "b.tif.aux.xml", "c.tif"], "new")
    with pytest.raises(OutputError, match="no other program holds"):
        check_targets(targets, overwrite=True)


def test_drafts_lie_in_folders_with_the_usual_permissions(tmp_path):
    """On Windows, files keep the permissions of the folder in which they were made."""
    (tmp_path / "usual").mkdir()
    with staged([tmp_path / "a"], overwrite=False) as (draft,):
        draft.touch()
        assert {folder.stat().st_mode for folder in draft.parents[:2]} == {
            (tmp_path / "usual").stat().st_mode
        }


def test_a_failing_job_leaves_its_neighbour_alone(tmp_path):
    with staged([tmp_path / "good"], overwrite=False) as (draft,):
        draft.write_text("whole")
        with pytest.raises(ZeroDivisionError), staged([tmp_path / "bad"], overwrite=False) as (other,):
            other.write_text(str(1 / 0))
    assert names(tmp_path) == ["good"]


def test_stale_sidecars_go_and_a_folder_keeps_other_files(tmp_path):
    (tmp_path / "run").mkdir()
    for name in ("a.tif", "a.tif.ovr", "notes.txt"):
        (tmp_path / "run" / name).write_text("old")
    with staged([tmp_path / "run"], overwrite=True) as (draft,):
        draft.mkdir()
        for name in ("a.tif", "a.tif.aux.xml"):
            (draft / name).write_text("new")
    texts = {path.name: path.read_text() for path in (tmp_path / "run").iterdir()}
    assert texts == {"a.tif": "new", "a.tif.aux.xml": "new", "notes.txt": "old"}


@pytest.mark.parametrize("target", ["data/scene.tif", "data/../data/scene.tif", "link.tif", "data"])
def test_an_input_is_never_a_target(tmp_path, target):
    scene = tmp_path / "data" / "scene.tif"
    scene.parent.mkdir()
    scene.touch()
    os.link(scene, tmp_path / "link.tif")
    with pytest.raises(OutputError, match="the input"):
        check_targets([tmp_path / target], overwrite=True, inputs=[scene])


def test_places_that_cannot_be_written_are_found_at_once(tmp_path):
    (tmp_path / "file").touch()
    for target in ("file/map.tif", "long" * 100, f"{'long' * 100}/map.tif", f"{'x' * 250}.tif"):
        with pytest.raises(OutputError, match="Cannot write"):
            check_targets([tmp_path / target], overwrite=False)


def test_a_name_that_gdal_cannot_take_is_found_at_once(tmp_path):
    with pytest.raises(OutputError, match="not UTF-8"):
        check_targets([tmp_path / "for\udceat" / "map.tif"], overwrite=False)


@pytest.mark.skipif(os.name != "posix", reason="These are POSIX permissions")
def test_private_files_stay_private(tmp_path):
    for name, mode in (("a", 0o600), ("b", 0o640)):
        (tmp_path / name).touch(mode)
        os.utime(tmp_path / name, (0, 0))
    with staged([tmp_path / name for name in ("a", "b", "new")], overwrite=True) as drafts:
        assert not drafts[0].parent.stat().st_mode & 0o077
        for draft in [*drafts, drafts[1].with_name("b.aux.xml")]:
            draft.write_text("new")
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == {"a": 0o600, "b": 0o640, "b.aux.xml": 0o640, "new": 0o600}
    assert (tmp_path / "a").stat().st_mtime > 0


def test_a_read_only_folder_is_found_at_once(tmp_path):
    tmp_path.chmod(0o500)
    # Permissions do not bind the superuser, but nobody can make a file in /proc.
    folder = Path("/proc") if os.access(tmp_path, os.W_OK) else tmp_path
    if not folder.is_dir():
        pytest.skip("This user can write to every folder")
    with pytest.raises(OutputError, match="folder is writable"):
        check_targets([folder / "map.tif"], overwrite=False)
