import pandas as pd
import pytest

from agricount.labels.labelled import Scale
from agricount.labels.points import COLUMNS, checked_patches, read_points, write_points
from agricount.runtime.errors import AgricountError

POINTS = [["in/a.jpg", 10.5, 20.25, "plum"], ["in/a.jpg", -0.5, 7.0, "unsure"]]


def saved(tmp_path, text):
    (tmp_path / "points.csv").write_text(text, encoding="utf-8")
    return tmp_path / "points.csv"


@pytest.mark.parametrize("rows", [[], POINTS, [["-a.jpg", 1.0, 2.0, "=1+1"]]])
def test_points_come_back_as_written(tmp_path, rows):
    write_points(tmp_path / "points.csv", pd.DataFrame(rows, columns=COLUMNS))
    assert read_points(tmp_path / "points.csv").values.tolist() == rows


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffPlums\n\nImage;X;Y;Class\nin\\a.jpg;10,5;20,25;plum\n;;;\nin\\a.jpg;-0,5;7;Unsure",
        "class,y,x,image,note\nplum,20.25,10.5,./in/a.jpg,\nunsure,7,-.5,in/a.jpg,hm\n,,,b.jpg,\n",
        "image,x,y,class\n" + "in/a.jpg,10.5,20.25,plum\nin/a.jpg,-0.5,7,unsure\n" * 2,
    ],
)
def test_points_as_people_save_them(tmp_path, text):
    assert read_points(saved(tmp_path, text))[COLUMNS].values.tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,x,y\na.jpg,1,2", "no column class"),
        ("image,x,y,class\na.jpg,1,2,", "line 2: the class is missing"),
        ("image,x,y,class\na.jpg,left,2,plum", "line 2: x is"),
    ],
)
def test_a_fault_is_named(tmp_path, text, cause):
    with pytest.raises(AgricountError, match=cause):
        read_points(saved(tmp_path, text))


def test_only_checked_patches_are_listed(tmp_path):
    text = "image,checked,gsd_mm\na.jpg,TRUE,1.5\nb.jpg,0,1\nc.jpg,1,\nd.jpg,,1\n"
    assert checked_patches(saved(tmp_path, text)) == {"a.jpg": Scale(1.5), "c.jpg": Scale()}
    with pytest.raises(AgricountError, match="line 6: checked is 'maybe'"):
        checked_patches(saved(tmp_path, text + "e.jpg,maybe,1"))


def test_a_column_of_the_users_own_is_kept(tmp_path):
    path = saved(tmp_path, "note,image,x,y,class\n-soft,a.jpg,1,2,plum\n")
    write_points(path, read_points(path))
    assert read_points(path).values.tolist() == [["a.jpg", 1, 2, "plum", "-soft"]]
