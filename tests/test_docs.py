"""Every example runs. A block marked `sh` is one that needs other machines, or installs."""

import inspect
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import napari_texseg as ts
from napari_texseg.cli import main
from napari_texseg.features.banks import BANKS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = {page.name: re.findall(r"```(python|console)\n(.*?)```", page.read_text("utf-8"), re.DOTALL) for page in PAGES}


@pytest.mark.parametrize("name", [name for name, blocks in BLOCKS.items() if blocks])
def test_page_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, banks = {}, dict(BANKS)
    for language, code in BLOCKS[name]:
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            result = CliRunner().invoke(main, shlex.split(line, comments=True)[2:], catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
    for added in BANKS.keys() - banks.keys():
        del BANKS[added]


@pytest.mark.parametrize(
    ("name", "printed"),
    [("train_and_measure", "wrong"), ("viewer_session", "gravel: "), ("on_a_cluster", "(4096, 4096)")],
)
def test_example_runs(name, printed, tmp_path):
    script = ROOT / "examples" / f"{name}.py"
    assert (
        printed
        in subprocess.run([sys.executable, script], cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    )


@pytest.mark.parametrize("name", [name for name in ts.__all__ if inspect.isfunction(getattr(ts, name))])
def test_help_describes_every_parameter(name):
    function = getattr(ts, name)
    section = inspect.getdoc(function).split("Parameters\n----------\n")[1].split("\n\n")[0]
    described = [one for names in re.findall(r"^(\w.*?) : ", section, re.MULTILINE) for one in names.split(", ")]
    assert described == list(inspect.signature(function).parameters)


def test_links_lead_somewhere_and_every_public_name_is_documented():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https:|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert BLOCKS["scripting.md"] and BLOCKS["command-line.md"]
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in ts.__all__ if f"`{name}" not in reference] == []
