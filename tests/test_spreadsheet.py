import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsgeo.core.spreadsheet import unescape, write_csv


def read(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("name", ["=1+1", "+1", "-2+3", "@SUM(A1)", " =1", "\t=1", "＝1"])
def test_formulas_become_text(tmp_path, name):
    write_csv(tmp_path / "t.csv", [name], [[name]])
    assert read(tmp_path / "t.csv") == [[f"'{name}"]] * 2


def test_numbers_and_gaps(tmp_path):
    row = ["forêt", -1.5, np.float64(0.25), np.int64(-3), None, float("nan")]
    write_csv(tmp_path / "t.csv", "abcdef", [row])
    assert read(tmp_path / "t.csv")[1] == ["forêt", "-1.5", "0.25", "-3", "", ""]


@given(st.lists(st.text("'=- a;,\"\n水"), min_size=1))
def test_text_comes_back(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("csv") / "t.csv"
    write_csv(path, cells, [])
    assert [unescape(cell) for cell in read(path)[0]] == cells
