from pathlib import Path

import pytest
from studies import table, texseg, write_images

import napari_texseg as ts

EXPECTED = ["wild type", "wild type", "KO µ", ""]


def groups(study):
    return [image.group for image in study]


def test_groups_are_the_first_folders_that_differ():
    write_images("data", "wt/mouse 1/a.tif", "wt/mouse 2/a.tif", "ko/mouse 1/a.tif")
    study = ts.Study().with_images("data").with_groups()
    assert dict(zip(study.titles, groups(study))) == {
        "ko/mouse 1/a.tif": "ko",
        "wt/mouse 1/a.tif": "wt",
        "mouse 2/a.tif": "wt",
    }
    assert groups(ts.Study().with_images("data/wt/mouse 2").with_groups()) == ["mouse 2"]


@pytest.mark.parametrize(
    "text",
    [
        "image,group\ncontrol/a.tif,wild type\nb.tif,wild type\ntreated/a.tif,KO µ\n",
        "\ufeffGroup;Sex;File\r\nwild type;f;control\\a.tif\r\nwild type ;m;B.TIF\r\n;;\r\nKO µ;f;treated\\a.tif\r\n",
        'Plan, May\n\nImage\tgroup\n"control/a"\twild type\nb\twild type\nD:\\work\\study\\treated\\a.tif\tKO µ',
    ],
)
def test_a_table_as_spreadsheets_save_it(study, text):
    Path("groups.csv").write_bytes(text.encode())
    assert groups(study.with_groups("groups.csv")) == EXPECTED


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"image,group\na.tif,x", "Line 2.*several images"),
        (b"image,group\nb.tif,x\nb,y", "Line 3.*already"),
        (b"b.tif,x", "headings"),
        (b"image,group\nz.tif,x", "names none"),
        (b"image,group\nb.tif,\xb5", "UTF-8"),
    ],
)
def test_a_table_that_is_ambiguous_is_refused(study, data, cause):
    Path("groups.csv").write_bytes(data)
    with pytest.raises(ts.InputError, match=cause):
        study.with_groups("groups.csv")


def test_the_command_line_takes_groups_and_names_what_the_study_lacks(study):
    study.save("work.strokes")
    Path("groups.csv").write_text("image,group\nb.tif,=x\ntypo.tif,y")
    assert "typo.tif" in texseg("run work.strokes -o out --groups-from-folders --groups groups.csv")
    assert [row["group"] for row in table("out/areas.csv")[::3]] == ["control", "'=x", "treated", "treated"]
