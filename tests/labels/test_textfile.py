import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsgeo.core.errors import InputError
from rsgeo.core.textfile import find_header, read_text, split_rows

CELLS = st.from_regex(r'[aé1]([a1,;" ]{0,4}[aé1])?', fullmatch=True)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_table_reads_back(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("image", "caption"), *rows])
    cut = split_rows(text.getvalue(), "a.csv", is_header=lambda cells: "image" in cells)
    assert [tuple(cells) for cells in find_header(cut, image="image")[1].values()] == rows


def test_margins_comments_and_repeated_headings_go():
    text = 'sep=;\n# mine; all\n;#;name\n;;\n;#1; "a\nb"\n;#;name\n;#2;c\u200b;;\n'
    assert find_header(split_rows(text, "a.csv"), name="name") == (
        {"name": 1},
        {5: ["#1", "a\nb"], 8: ["#2", "c"]},
    )


def test_an_open_quote_is_refused():
    with pytest.raises(InputError, match="line 2 opens a quote"):
        split_rows('a,b\n1,"2\n3,4\n', "a.csv")


def test_a_file_over_the_limit_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("a" * 1_000_001)
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_text(tmp_path / "a.csv", 1_000_000)
