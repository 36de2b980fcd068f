import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsgeo.core.errors import InputError
from rsgeo.core.legend import grouped, name_key
from rsgeo.core.tags import map_tags, tagged_legend
from rsgeo.labels import parse_classes, read_classes, read_groups

BEACH = "Beaches, dunes, sands"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / "clásses 类.txt"
        path.write_bytes(text.encode(encoding))
        return read_classes(path)

    return read


def test_syntax(read):
    water, forest, road = read(
        "# mine\n\nwater | 512 | #0000ff | a lake | a river\n#00ff00|forest  # woods\nroad|paved, grey\n"
    )
    assert (water.code, water.colour, water.descriptions) == (512, (0, 0, 255), ("a lake", "a river"))
    assert (forest.name, forest.code, forest.colour) == ("forest", 2, (0, 255, 0))
    assert (road.code, road.phrases) == (3, ("paved, grey",))


@pytest.mark.parametrize(
    "names",
    [
        [BEACH, "water"],
        [BEACH, "Moors, heath"],
        ["Urban: dense", "shrub/scrub", "311 Broad-leaved forest", "Zone #3", "crops; irrigated"],
        ["Class 1", "Class 2"],
        ["forêt", "水体", "лес", "ماء"],
        ["trees 2-5 m", "trees, 5 m and over", 'so-called "badlands"'],
    ],
)
def test_real_names_stay_names(read, names):
    legend = read("\n".join(names))
    assert [(c.name, c.code, c.descriptions) for c in legend] == [(n, i, ()) for i, n in enumerate(names, 1)]


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeffwater\r\n{BEACH}\r\n\r\n",
        f"water\r{BEACH}",
        f"```text\nwater\n{BEACH}\n```\n\x1a",
        f' water\u00a0\n"{BEACH}"\n',
        f'water,,\n"{BEACH}",,\n,,\n',
        f"water;;\n{BEACH};;\n",
        f";water\n;{BEACH}\n",
        f"water\t\n{BEACH}\t\n",
        f"water,\n{BEACH}\n",
        f"Class name\nwater\n{BEACH}\n",
        f'My legend,\n,\n"Name",\nwater,\n"{BEACH}",\n',
        f"sep=;\nname;area\nwater;12\n{BEACH};7\n",
    ],
)
def test_names_as_editors_save_them(read, text):
    assert read(text) == parse_classes(["water", BEACH])


@pytest.mark.parametrize(
    "text",
    [
        f"512 | water\n331 | {BEACH}",
        f'water | 512\n"{BEACH} | 331"',
        f'code,name\n512,water\n331,"{BEACH}"',
        f"Name;Code;\r\nwater;512,0;\r\n{BEACH};331,0;\r\n",
        f"water\t512.0\n{BEACH}\t331.0",
        'code,name\n512,water\n331,"Beaches,\tdunes, sands"',
        f"512,water\n331,{BEACH}",
        f"512, water\n331, {BEACH}",
        f"water;512\n{BEACH};331",
        f"class;name\n512;water\n331;{BEACH}",
        f"id;CLC_CODE;LABEL1;LABEL3\n41;512;any;water\n30;331;any;{BEACH}",
        f"Nummer;Bezeichnung\n512;water\n331;{BEACH}",
        f"| name | code |\n|---|---|\n| water | 512 |\n| {BEACH} | 331 |",
    ],
)
def test_codes_in_columns(read, text):
    assert read(text) == parse_classes(["water | 512", f"{BEACH} | 331"])


def test_headed_colours_and_descriptions(read):
    legend = read('name,color,description\nwater,000-204-242,"a lake,\nor a pond"\nWald,dark green,trees\n')
    assert [(c.colour, c.descriptions) for c in legend] == [
        ((0, 204, 242), ("a lake, or a pond",)),
        ((0, 100, 0), ("trees",)),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no classes"),
        ("other", "no classes"),
        ("water, forest, road", "one class a line"),
        ("water,lakes\nforest,trees", "line 1: cannot tell"),
        ("water,1\nforest", "line 1: cannot tell"),
        ("water | 0\nforest | 65535", "Leave one free"),
        ("water | 65536\nforest", "0 to 65535"),
        ("water | 3\nforest | 3", "both 'water' and 'forest'"),
        ("water | 3\nWATER | 4\nforest", "twice with different codes"),
        ("water | 1 | 2\nforest", "line 1: a class has one code"),
        ('water\n"forest\nroad', "line 2 opens a quote"),
        ("water | 1.1\nforest | 1.2", "line 1: the code '1.1'"),
        ("forest\nwater | blue", "line 2: write the colour 'blue'"),
        ("forest\nwater | #00f0", "line 2: write the colour"),
        ("forest\nwater #0000ff", "line 2: .* together"),
        (f"code,name\n512,water\n331,{BEACH}", "line 3: there are more cells"),
        ("code,name\nA,water\nB,forest", "line 2: the code 'A'"),
        ('{"water": 1,\n"forest": 2}', "line 1 is not a class"),
        ("\n".join(f"crop {n}" for n in range(5001)), "limit is 5,000"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_are_told_to_save_as_utf8(read, encoding):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read("forêt\nwater\n", encoding)


def test_missing_file_keeps_credentials_out():
    with pytest.raises(InputError) as caught:
        read_classes("https://me:secret@example.invalid/classes.txt?token=secret")
    assert "secret" not in str(caught.value)


def test_repeats_merge(caplog):
    legend = parse_classes(["water | a lake", "forest", " Water | 9 | a river"])
    assert [(c.name, c.code, c.descriptions) for c in legend] == [
        ("water", 9, ("a lake", "a river")),
        ("forest", 2, ()),
    ]
    assert "repeats 'water'" in caplog.text


def test_codes_may_start_at_zero():
    assert [c.code for c in parse_classes(["a | 0", "b", "c | 1"])] == [0, 2, 1]


def test_one_class_gains_the_rest():
    legend = parse_classes(["water | 2"])
    assert [(c.name, c.code) for c in legend] == [("water", 2), ("other", 1)]
    assert max(legend[1].colour) - min(legend[1].colour) < 10
    assert read_classes(legend[:1]) == read_classes(legend) == read_classes(legend[::-1]) == legend


@pytest.mark.parametrize("classes", [3, [1, 2], {"water": 1}, None])
def test_wrong_types_are_named(classes):
    with pytest.raises(InputError, match="a path, a list of names or a legend"):
        read_classes(classes)


def test_default_codes_avoid_given_ones():
    assert [c.code for c in parse_classes(["a", "b | 1", "c", "d | 65535"])] == [2, 1, 3, 65535]


def test_other_scripts_are_told_to_add_english(caplog):
    parse_classes(["水体 | water", "forest"])
    assert not caplog.text
    parse_classes(["水体 | water", "森林"])
    assert "English best" in caplog.text
    assert "'森林'" in caplog.text
    assert "水体" not in caplog.text


NAMES = st.from_regex(r"[xyzé水]{2}([xyz0-9/:()]|, x| y){0,5}", fullmatch=True)


@given(
    st.lists(NAMES, min_size=2, max_size=6, unique_by=name_key),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
)
def test_any_table_reads_back(names, separator, quoting, headed):
    rows = [(name, 100 + number) for number, name in enumerate(names)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("name", "code")] * headed + rows)
    assert [(c.name, c.code) for c in parse_classes(text.getvalue().splitlines())] == rows


@pytest.mark.parametrize(
    "text",
    [
        "building\n  dark roof\n  white roof\nwater",
        "building:\r\n\tdark roof\r\n\r\n\twhite roof\r\nwater",
        "    - building | #ff0000\n      - dark roof\n      - white roof\n    - water",
        "Legend:\nbuilding\n  dark roof\n  white roof\n water",
        "name,group\ndark roof,building\nwhite roof,building\nwater,",
    ],
)
def test_indented_lines_belong_to_the_line_above(read, text):
    legend = read(text)
    expected = [("dark roof", 1, "building"), ("white roof", 2, "building"), ("water", 3, "")]
    assert [(c.name, c.code, c.group) for c in legend] == expected
    assert tagged_legend(map_tags(legend, {})) == legend
    groups, places = grouped(legend)
    assert [(c.name, c.code) for c in groups] == [("building", 1), ("water", 2)] and places == [0, 0, 1]


@pytest.mark.parametrize(
    "text",
    [
        "water\n road",
        "100 water\n  5 road",
        "7\twater\n\troad",
        "Classes:\n  water\n  road",
        "  water\n  road",
    ],
)
def test_other_spaces_make_no_group(read, text):
    assert [(c.name, c.group) for c in read(text)] == [("water", ""), ("road", "")]


def test_groups_of_a_finished_map():
    legend = parse_classes(["lake | 1", "dark roof | 2", "white roof | 3", "road | 4", "sand | 5"])
    groups, places = read_groups(
        ["road", "built | 1 | #ff0000", "  Dark_roof", "  3", "wet", "  lake"], legend
    )
    assert [(c.name, c.code) for c in groups] == [("road", 2), ("built", 1), ("wet", 3)]
    assert groups[1].colour == (255, 0, 0) and places.tolist() == [2, 1, 1, 0, -1]
    with pytest.raises(InputError, match="'lake' in two groups"):
        read_groups(["wet", "  lake", "dry", "  1"], legend)
