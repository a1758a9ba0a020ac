"""What a person sees: help, highlighting, traces, progress and the cell magic."""

import html
import inspect
import os
import pickle
import pty
import pydoc
import re
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT

import mlirjit as mj

SOURCE = """
func.func @scale(%by: f32, %in: memref<?x3xf32>, %0: tensor<?xi64>) -> (f32, tensor<?xi64>) {
  %c0 = arith.constant 0 : index
  memref.store %by, %in[%c0, %c0] : memref<?x3xf32>
  return %by, %0 : f32, tensor<?xi64>
}
gpu.module @device { gpu.func @each(%x: memref<4xi8>) kernel { gpu.return } }"""
MOMENTS = ROOT / "examples/moments.mlir"
COLOUR = re.compile(r"\x1b\[[\d;]*m")


def help_of(thing):
    return pydoc.render_doc(thing, renderer=pydoc.plaintext)


def test_signatures():
    module = mj.compile(SOURCE)
    assert str(inspect.signature(module.scale)) == (
        "(by: f32, in_: memref<?x3xf32>, arg2: tensor<?xi64>, *, out=None) -> (f32, tensor<?xi64>)"
    )
    assert str(inspect.signature(module.each)) == "(x: memref<4xi8>) -> None"
    assert str(inspect.signature(mj.formula("a * b"))) == "(*, a, b, out=None)"

    def area(width, height=2.0):
        """Of a rectangle."""
        return width * height

    for made in (mj.jit(area), mj.kernel(area), mj.grad(area)):
        assert inspect.signature(made) == inspect.signature(area)
        assert "area(width, height=2.0)" in help_of(made)
    assert "Of a rectangle." in help_of(mj.jit(area))


def test_help():
    module = mj.compile(SOURCE)
    assert (
        "in_: a C-contiguous array of float32 with shape (?, 3), which may be written"
        in help_of(module.scale)
    )
    assert "each[grid, block](x" in help_of(module.each)
    for program in (module, mj.build(module, targets="x86-64")):
        assert f"scale: {module.scale.signature}" in help_of(program)
        assert type(program).__doc__.partition("\n")[0] in help_of(program)
    assert "A compiled function" in help_of(mj.Function)
    assert all(name in help_of(mj) for name in mj.__all__ if name != "reference")


@pytest.mark.parametrize("stage", ["input", "lowered", "llvm", "asm"])
def test_highlighting_changes_no_character(stage):
    text = mj.compile(MOMENTS).ir(stage)
    page = text._repr_html_()
    assert page.count("<span") > 10
    assert html.unescape(re.sub("<[^>]*>", "", page)) == text == repr(text)
    assert type(pickle.loads(pickle.dumps(text))) is str


def on_a_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm", "NO_COLOR": ""} | environment,
    )
    os.close(theirs)
    shown = b""
    # Reading fails once the other side has closed.
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            shown += terminal.read(65536)
    assert process.wait() == 0
    return shown.decode().replace("\r\n", "\n")


def test_colour_is_for_terminals_that_want_it():
    command = ["-m", "mlirjit", "ir", MOMENTS]
    piped = subprocess.check_output([sys.executable, *command], text=True)
    coloured = on_a_terminal(*command)
    assert coloured != piped == COLOUR.sub("", coloured) == on_a_terminal(*command, NO_COLOR="1")
    at_a_prompt = f"import mlirjit; print(repr(mlirjit.compile({str(MOMENTS)!r}).ir()))"
    assert COLOUR.search(on_a_terminal("-c", at_a_prompt))


def test_progress_is_for_terminals():
    command = ["-m", "mlirjit", "bench", MOMENTS, "[1,2]", "--seconds", "0.6"]
    shown = on_a_terminal(*command)
    assert "calls so far" in shown
    assert shown.rpartition("\x1b[K")[2].startswith("compile: ")
    assert subprocess.run([sys.executable, *command], capture_output=True, check=True).stderr == b""


@pytest.mark.parametrize(
    "command", ["run", "ir", "report", "bench", "build", "inspect", "cache", "info"]
)
def test_each_command_has_examples(command, capsys):
    from mlirjit._cli.main import main

    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert f"examples:\n  mlirjit {command}" in capsys.readouterr().out


def test_trace_of_time(capsys):
    mj.compile(MOMENTS)
    module = mj.compile(MOMENTS, trace="time", pipeline="sccp")
    report = capsys.readouterr().err
    assert report.count("Execution time report") == 1
    assert all(name in report for name in ("SCCP", "plan-memory", "SCFToControlFlow", "object"))
    module.ir("llvm"), mj.report(module), mj.build(module)
    assert capsys.readouterr() == ("", "")


def test_trace_of_ir_passes_the_cache_by(capsys):
    for _ in range(2):
        assert mj.jit(lambda x: x.sum(), trace="ir")(np.ones(3)) == 3
        dumps = capsys.readouterr().err.split("IR Dump After ")
        assert any(d.startswith("lower-linalg-to-loops") and "scf.for" in d for d in dumps)
    with pytest.raises(mj.CompileError):
        mj.compile("func.func @f() { gpu.barrier return }", trace="ir")
    assert "IR Dump" in capsys.readouterr().err
    with pytest.raises(ValueError, match="trace: expected"):
        mj.formula("x", trace=True)


def test_cell_magic():
    twice = """func.func private @h(f64) -> f64
      func.func @f(%x: f64) -> f64 { %y = call @h(%x) : (f64) -> f64 return %y : f64 }"""
    cells = [
        "%load_ext mlirjit",
        "table = {'h': lambda x: 2 * x}",
        f"%%mlir --symbols table -O1\n{twice}",
        f"%%mlir m --symbols table --stage lowered  # as text\n{twice}",
        "print('results', f(2.0), m.f(3.0))",
        "%%mlir\nfunc.func @g() { oops }",
        "%%mlir --nonsense\nmodule {}",
    ]
    script = f"""if True:
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        print([shell.run_cell(cell).success for cell in {cells!r}])"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    for expected in (
        "<mlirjit.Module from <cell>: f>",
        "llvm.func @f",
        "results 4.0 6.0",
        "CompileError: <cell>:1:",
    ):
        assert expected in ran.stdout
    assert "Traceback" not in ran.stdout
    assert "unrecognized arguments: --nonsense" in ran.stderr
    assert ran.stdout.endswith("True, False, False]\n")
