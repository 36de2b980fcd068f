from dataclasses import replace
from datetime import date, datetime

import pytest
from affine import Affine

from rsgeo.core.errors import InputError
from rsgeo.labels import read_labels, review_layer

SCENES = [("s2_20210619.tif", date(2021, 6, 19)), ("s2_20220719.tif", date(2022, 7, 19))]
FIRST, SECOND, BOTH, NEITHER = [True, False], [False, True], [True, True], [False, False]


@pytest.fixture
def matrix(points, legend):
    def matrix(scenes=SCENES, grids=(), **columns):
        count = len(next(iter(columns.values())))
        frame = points([(n, n) for n in range(count)], **{"class_": ["water"] * count} | columns)
        return read_labels(frame, legend=legend).scene_matrix(scenes, grids).tolist()

    return matrix


@pytest.mark.parametrize(
    "column",
    [
        {"date": ["2021-06-19", "19.07.2022", None]},
        {"Date": [20210619, 20220719, None]},
        {"acq_date": ["6/19/21", "7/19/2022 10:30 AM", ""]},
        {"date": ["2021-06-19T23:00:00-05:00", "19 July 2022", "unknown"]},
        {"date": [datetime(2021, 6, 19, 10), date(2022, 7, 19), None]},
        {"date": ["2021-06", "07/2022", None]},
        {"date": ["June 2021", "202207", None]},
        {"date": [44366, 1658224800000, None]},
        {"YEAR": [2021, 2022, None]},
        {"scene": ["S2_20210619", r"C:\data\s2_20220719.tif", None]},
        {"image": ["20210619", "s2_20220719.jp2", None]},
    ],
)
def test_dates_as_people_write_them(matrix, caplog, column):
    assert matrix(**column) == [FIRST, SECOND, BOTH]
    assert "nearest" not in caplog.text


def test_survey_dates_teach_from_the_nearest_scene(matrix, caplog):
    assert matrix(date=["2019-05-02", "2022-03-01", "2025-01-01"]) == [FIRST, SECOND, SECOND]
    assert "3 label(s)" in caplog.text
    assert matrix(SCENES[:1], date=["2021-06-19", "2021-06-25"]) == [[True], [True]]
    assert matrix([("a", None), ("b", None)], date=["2021-06-19"]) == [BOTH]
    assert matrix(last_edited_date=["2021-06-19"]) == [BOTH]


def test_the_nearest_scene_is_one_that_the_label_lies_on(matrix, grid):
    beside = replace(grid, transform=grid.transform @ Affine.translation(500, 0))
    assert matrix(grids=[beside, grid], date=["2021-07-01"]) == [SECOND]


def test_labels_for_an_absent_scene_stay_out_if_there_are_others(matrix):
    assert matrix(date=["2021-06-19", "2019-01-05"]) == [FIRST, NEITHER]
    assert matrix(scene=["s2_20210619", "drone"]) == [FIRST, NEITHER]
    assert matrix(date=["2021-06-19", "2019-01-05"], class_=["water", "forest"]) == [FIRST, FIRST]
    assert matrix(image=["IMG_1.jpg", "IMG_2.jpg"]) == [BOTH, BOTH]


def test_day_and_month_are_told_by_the_column_or_the_scenes(matrix):
    january, february = ("a", date(2024, 1, 2)), ("b", date(2024, 2, 1))
    assert matrix([("a", date(2024, 1, 5)), february], date=["01/02/2024"]) == [SECOND]
    assert matrix([january, ("b", date(2024, 2, 5))], date=["01/02/2024"]) == [FIRST]
    assert matrix([january, february], date=["01/02/2024", "01/13/2024"]) == [FIRST, FIRST]
    assert matrix([january, february], date=["01.02.2024"]) == [SECOND]
    with pytest.raises(InputError, match="01/02/2024, which could start with the day or the month"):
        matrix([january, february], date=["01/02/2024"])


def test_an_answer_teaches_from_the_scene_that_was_reviewed(points, legend):
    review = review_layer(
        points([(1, 1), (2, 2)], first=["water"] * 2, second="forest", rank=1, scene=SCENES[1][0])
    )
    review.loc[0, "class"] = "water"
    assert read_labels(review, legend=legend).scene_matrix(SCENES).tolist() == [SECOND]


def test_labels_of_different_dates_share_a_spot(points, grid, legend):
    frame = points([(1, 1), (1, 1)], class_=["water", "forest"], date=["2021-06-19", "19.07.2022"])
    labels = read_labels(frame, legend=legend, grids=[grid])
    assert labels.dated.all()
    assert [[f.row for f in labels.footprints(grid, rows)] for rows in labels.scene_matrix(SCENES).T] == [
        [0],
        [1],
    ]
