import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import napari_texseg

ROOT = Path(napari_texseg.__file__).parent
# A part may import from itself and from the lines above.
LAYERS = """
errors samples kernels
data
features
engine
reduction
classify
settings
stack
components
model
training
io
analysis
study
gui
cli __init__
"""
RANKS = {name: rank for rank, line in enumerate(LAYERS.splitlines()) for name in line.split()}


def imports(path):
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    for path in ROOT.rglob("*.py"):
        own = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for top, part, *_ in (f"{name}.".split(".") for name in imports(path)):
            saves_itself = part == "io" and path.name == "model.py"
            assert top != "napari_texseg" or RANKS[part] <= RANKS[own] or saves_itself, f"{path} imports {part}"
            assert own == "gui" or top not in ("napari", "magicgui", "qtpy"), f"{path} imports {top}"


def test_library_command_line_and_workbench_load_no_qt():
    script = """
import sys, napari_texseg.cli
assert not {"napari", "magicgui", "qtpy"} & sys.modules.keys()
from napari.components import ViewerModel
from napari_texseg.gui import Workbench
Workbench(ViewerModel())
assert not {"PyQt6.QtWidgets", "PySide6.QtWidgets"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
