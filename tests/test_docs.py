"""The examples in the README and in docs/ run, and print what they say they do."""

import linecache
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, run_python

PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    """For each page that has any, its blocks in that language."""
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    found = {page.name: pattern.findall(page.read_text()) for page in PAGES}
    return [pytest.param(code, id=name) for name, code in found.items() if code]


@pytest.mark.parametrize("examples", blocks("python"))
def test_python(examples, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", PATH)
    names = {}
    for example in examples:
        if "import torch" in example:
            pytest.importorskip("torch")
        # As a notebook keeps its cells, so that `jit` finds them.
        file, lines = f"<example {len(linecache.cache)}>", example.splitlines(keepends=True)
        linecache.cache[file] = (len(example), None, lines, file)
        exec(compile(example, file, "exec"), names)
        assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", example)


@pytest.mark.parametrize("examples", blocks("console"))
def test_console(examples):
    for example in examples:
        command, _, expected = example.removeprefix("$ ").partition("\n")
        printed = subprocess.check_output(
            shlex.split(command), cwd=ROOT, text=True, env={**os.environ, "PATH": PATH}
        )
        assert printed == expected


@pytest.mark.parametrize("cells", blocks("ipython"))
def test_ipython(cells):
    printed = run_python(f"""
        from IPython.core.interactiveshell import InteractiveShell
        for cell in {cells!r}:
            InteractiveShell.instance().run_cell(cell, silent=True).raise_error()""")
    assert printed.splitlines() == re.findall(r"print\(.*  # (.*)", "".join(cells))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        text = (page.parent / file if file else page).read_text()
        headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings
        ]


def test_the_supported_names_are_those_of_the_code():
    pytest.importorskip("torch")
    # In a new process, since other tests add overloads.
    written = run_python("import supported; print(supported.page(), end='')")
    assert written == (ROOT / "docs/supported.md").read_text(), "run `make docs`"
