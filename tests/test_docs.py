"""The examples in the README and in docs/ run, and print what they say they do."""

import linecache
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    """For each page that has any, its blocks in that language."""
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    found = {page.name: pattern.findall(page.read_text()) for page in PAGES}
    return [pytest.param(code, id=name) for name, code in found.items() if code]


@pytest.mark.parametrize("examples", blocks("python"))
def test_python(examples, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples:
        # As a notebook keeps its cells, so that `jit` finds them.
        file, lines = f"<example {len(linecache.cache)}>", example.splitlines(keepends=True)
        linecache.cache[file] = (len(example), None, lines, file)
        exec(compile(example, file, "exec"), names)
        assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", example)


@pytest.mark.parametrize("examples", blocks("console"))
def test_console(examples):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for example in examples:
        command, _, expected = example.removeprefix("$ ").partition("\n")
        printed = subprocess.check_output(
            shlex.split(command), cwd=ROOT, text=True, env={**os.environ, "PATH": path}
        )
        assert printed == expected
