"""Every op of every dialect that docs/lowering.md claims either runs, or is refused for a reason.

`DIALECT.mlir` holds programs, with `// -----` between them. Each starts with a title, and then has

    // f(ARGUMENTS) == RESULTS      one or more calls of @f, written in Python; or
    // f(ARGUMENTS) raises NAME     a call that faults with this built-in exception; or
    // f(ARGUMENTS) prints 'TEXT'

A program covers every op in it. Or else it shows a refusal, and covers the ops that it names:

    // refused: OP OP ...           a * stands for any text
    // because: REASON
    // error: PATTERN               the CompileError must match it, and have a line
"""

import builtins
import fnmatch
import functools
import math
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, tool

import mlirjit as mj
from mlirjit._native import engine

CLAIM = re.search(r"lowers any mix of (.*?),\s+with", (ROOT / "docs/lowering.md").read_text(), re.S)
DIALECTS = re.split(r",\s+|\s+and\s+", CLAIM[1])
PROGRAMS = {
    f"{file.stem}: {text.split('//')[1].strip()}": text
    for file in sorted(Path(__file__).parent.glob("*.mlir"))
    for text in file.read_text().split("// -----")
}
RUNNING = [name for name, text in PROGRAMS.items() if "// refused:" not in text]
REFUSED = [name for name in PROGRAMS if name not in RUNNING]


def field(name, text):
    return " ".join(re.findall(rf"// {name}: (.*)", text))


def values(text):
    return eval(f"[{text}]", {"nan": math.nan, "inf": math.inf, "math": math, "np": np})


def as_argument(value, spec):
    if spec.kind in ("memref", "tensor", "sparse"):
        return np.array(value).astype(spec.element.numpy_dtype())
    return value


def assert_close(result, expected):
    result = result.toarray() if hasattr(result, "toarray") else np.asarray(result)
    assert result.shape == np.shape(expected)
    if result.dtype.kind in "biu":
        assert result.tolist() == np.asarray(expected).tolist()
    else:
        np.testing.assert_allclose(result.astype(complex), expected, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize("name", RUNNING)
def test_it_runs(name, level, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    calls = re.findall(r"// f\((.*?)\) (==|raises|prints) (.*)", PROGRAMS[name])
    assert calls
    f = mj.compile(PROGRAMS[name], opt_level=level, cache=False).f
    for given, verb, wanted in calls:
        arguments = list(map(as_argument, values(given), f._spec.arguments))
        if verb == "raises":
            with pytest.raises(getattr(builtins, wanted)):
                f(*arguments)
        elif verb == "prints":
            f(*arguments)
            assert [capfd.readouterr().out] == values(wanted)
        else:
            got, expected = f(*arguments), values(wanted)
            for pair in zip(got if len(expected) > 1 else [got], expected, strict=True):
                assert_close(*pair)


@pytest.mark.parametrize("name", REFUSED)
def test_it_is_refused_clearly(name):
    text = PROGRAMS[name]
    assert field("because", text) and field("error", text)
    with pytest.raises(mj.CompileError) as caught:
        mj.compile(text, cache=False)
    assert re.search(field("error", text), caught.value.message) and caught.value.line


@functools.cache
def ops_that_run():
    """The generic form names every op, implicit terminators included."""
    command = [tool("mlir-opt"), "--split-input-file", "--mlir-print-op-generic"]
    text = "\n// -----\n".join(PROGRAMS[name] for name in RUNNING)
    printed = subprocess.check_output(command, input=text, text=True)
    return set(re.findall(r'"(\w+\.[\w.]+)"\(', printed))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_op_is_covered(dialect):
    patterns = [word for name in REFUSED for word in field("refused", PROGRAMS[name]).split()]
    ops = engine.registered_ops(dialect)
    left = [op for op in ops if not any(fnmatch.fnmatchcase(op, word) for word in patterns)]
    assert ops and sorted(set(left) - ops_that_run()) == []


def test_an_omp_target_region_compiles_with_debug():
    source = "func.func @f() {\nomp.target {\nomp.terminator\n}\nreturn\n}"
    assert mj.compile(source, debug=True).f() is None
