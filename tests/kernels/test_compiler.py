import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
from numba.experimental import jitclass

import napari_texseg
from napari_texseg.kernels.compiler import KERNEL_FOLDERS, waiting_reason

PACKAGE = Path(napari_texseg.__file__).parent


def test_other_numba_code_still_compiles():
    @jitclass([("count", numba.int64)])
    class Counter:
        def __init__(self):
            self.count = 41

    names = {}
    exec("def total(values): return values.sum()", names)  # a function of no module
    assert Counter().count + numba.njit(names["total"])(np.ones(1)) == 42
    assert waiting_reason() == ""


def test_an_edit_to_an_inlined_helper_reaches_cached_kernels(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    script = (
        "import numpy as np; from napari_texseg.features.energies import compress; "
        "print(round(float(compress(np.float32([1023]))[0]), 2))"
    )

    def run():
        done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
        return float(done.stdout), done.stderr.count("Compiling")

    assert [run(), run()] == [(6.93, 1), (6.93, 0)]
    helper = tmp_path / PACKAGE.name / "kernels/arithmetic.py"
    helper.write_text(helper.read_text("utf-8").replace("0.69314718", "1.0"), "utf-8")
    assert run() == (10, 1)


def test_the_cache_watches_every_folder_with_kernels():
    holders = {path.parent.name for path in PACKAGE.rglob("*.py") if "@kernel" in path.read_text("utf-8")}
    assert holders == set(KERNEL_FOLDERS)
