import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import napari_texseg

ROOT = Path(napari_texseg.__file__).parent
# A module may import from its own line and from those above.
LAYERS = """
errors lanes memory compiled threads atomic archive classes samples
features learning
image boxes view extractor job tiling windows settings strokes report
model stack paint scatters components
training clustering
io measuring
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
            assert top != "napari_texseg" or RANKS[part] <= RANKS[own], f"{path} imports {part}"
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
