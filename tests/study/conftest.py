import pytest
from studies import write_images

import napari_texseg as ts


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def study(scene):
    """Four images in two folders. The first is painted, and two are namesakes."""
    write_images("study", "control/a.tif", "control/b.tif", "treated/a.tif", "treated/c.tif")
    return ts.Study().with_images("study").with_strokes(0, scene[2], {1: "fine", 2: "wide", 3: "tall"})
