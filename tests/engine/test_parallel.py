import threading
from types import SimpleNamespace

import dask
import numpy as np
import psutil
import pytest

from napari_texseg.engine.job import Job


@pytest.mark.parametrize(("megabytes", "least", "most"), [(1, 1, 1), (40, 2, 6), (10_000, 8, 8)])
def test_no_more_threads_start_than_fit_in_memory(monkeypatch, model, scene, megabytes, least, most):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=megabytes * 2**20))
    threads, tile, enough = set(), Job.tile, threading.Event()

    def noting(*arguments):
        threads.add(threading.get_ident())
        if len(threads) >= least:
            enough.set()
        assert enough.wait(30)
        return tile(*arguments)

    monkeypatch.setattr(Job, "tile", noting)
    with dask.config.set(num_workers=8):
        model.predict(np.tile(scene[0], (2, 1)), tile=64)
    assert least <= len(threads) <= most
