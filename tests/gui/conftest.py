import threading

import pytest
from napari.components import ViewerModel
from npe2 import PluginManager

from napari_texseg.gui import Workbench


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    """No test sees the user's unsaved work, or leaves any."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setattr("napari_texseg.gui.recovery.user_state_path", lambda name: folder)


@pytest.fixture
def bench():
    PluginManager.instance().discover()
    bench = Workbench(ViewerModel())
    bench.project.on_error = lambda error: pytest.fail(repr(error))
    yield bench
    bench.close()
    assert not [thread for thread in threading.enumerate() if "texseg" in thread.name]
