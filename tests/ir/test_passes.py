"""Runs the FileCheck tests in the folders beside this file: one for each pass, and `dialect`.

A file holds one case, or several with `// -----` between them. Each case has one or more lines

    // RUN: [not] mlirjit opt %s FLAGS | filecheck %s [FLAGS]

With `not`, the command must fail, and its error is what is checked. The target is x86-64-v3
unless the line names another, so that no result depends on this machine.
"""

import re
import shlex
from pathlib import Path

import pytest
from filecheck.matcher import Matcher
from filecheck.options import parse_argv_options

from mlirjit._cli.main import main
from mlirjit._native import engine

HERE = Path(__file__).parent
RUN = re.compile(r"// RUN: (not )?mlirjit opt %s (.*?) ?\| filecheck %s(.*)")


def cases():
    for path in sorted(HERE.glob("*/*.mlir")):
        line = 1
        for case in re.split(r"(?m)^(?=// -----$)", path.read_text()):
            # Blank lines keep the numbers in a failure's message those of the file.
            yield pytest.param("\n" * (line - 1) + case, id=f"{path.relative_to(HERE)}:{line}")
            line += case.count("\n")


@pytest.mark.parametrize("case", list(cases()))
def test_filecheck(case, tmp_path, capsys):
    source, output = tmp_path / "case.mlir", tmp_path / "output"
    source.write_text(case)
    runs = RUN.findall(case)
    assert 0 < len(runs) == case.count("RUN:"), "a RUN line is missing or malformed"
    for must_fail, flags, check_flags in runs:
        status = main(["opt", str(source), "--target=x86-64-v3", *shlex.split(flags)])
        printed, errors = capsys.readouterr()
        assert status == bool(must_fail), errors
        output.write_text(errors if must_fail else printed)
        argv = ["filecheck", str(source), "--input-file", str(output), *shlex.split(check_flags)]
        assert Matcher.from_opts(parse_argv_options(argv)).run() == 0, output.read_text()


@pytest.mark.parametrize("name", [name for name, _, _ in engine.describe_passes()])
def test_every_pass_is_tested(name):
    runs = [run for path in HERE.glob(f"{name}/*.mlir") for run in RUN.findall(path.read_text())]
    assert any(name in re.findall(r"[\w-]+", flags) for _, flags, _ in runs)


def test_every_folder_is_for_a_pass():
    folders = {path.parent.name for path in HERE.glob("*/*.mlir")}
    assert folders - {name for name, _, _ in engine.describe_passes()} == {"dialect"}
