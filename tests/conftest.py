import os

import pytest
from scenes import stripes

import napari_texseg as ts


@pytest.fixture(scope="session")
def scene():
    parts = stripes()
    for part in parts:
        part.flags.writeable = False
    return parts


@pytest.fixture(scope="session")
def model(scene):
    image, _, strokes = scene
    return ts.train(image, strokes, class_names={1: "fine", 2: "=wide & <b>flat</b>", 3: "tall µ"})


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("TEXSEG_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"{item.name} was skipped: {report.longrepr[-1]}"
    return report
