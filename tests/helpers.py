"""Programs and measurements that several test files use."""

import copy
import itertools
import linecache
import math
import os
import shutil
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import mlirjit as mj
from mlirjit._modules.module import as_function

ROOT = Path(__file__).parent.parent
SAVED = ROOT / "tests" / "saved"
ALL_TARGETS = ["host", "x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64", "portable"]
STRIDED_1D = "memref<?xf64, strided<[?], offset: ?>>"
STRIDED_2D = "memref<?x?xf64, strided<[?, ?], offset: ?>>"
_EXAMPLES = itertools.count()


def axpy(array="memref<?xf64>"):
    return f"""func.func @axpy(%a: f64, %x: {array}, %y: {array}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = memref.dim %x, %c0 : {array}
      scf.for %i = %c0 to %n step %c1 {{
        %xi = memref.load %x[%i] : {array}
        %yi = memref.load %y[%i] : {array}
        %product = arith.mulf %a, %xi : f64
        %sum = arith.addf %product, %yi : f64
        memref.store %sum, %y[%i] : {array}
      }}
      return
    }}"""


def identity(mlir_type):
    return f"func.func @f(%x: {mlir_type}) -> {mlir_type} {{ return %x : {mlir_type} }}"


def function(arguments, results, body):
    """A function @f, in which %c0 and %c1 are at hand. Its body starts on line 4."""
    return (
        f"func.func @f({arguments}) -> ({results}) {{\n"
        "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n"
        f"{body.strip()}\n}}\n"
    )


def random(shape, dtype=np.float64, seed=0):
    generator = np.random.default_rng(seed)
    if np.dtype(dtype).kind in "iu":
        return generator.integers(-9, 10, shape).astype(dtype)
    return np.asarray(generator.standard_normal(shape)).astype(dtype)


def define(text):
    """The function `f` of the text, with a source that can be found, as a notebook's can."""
    file, names = f"<example {next(_EXAMPLES)}>", {"math": math, "np": np}
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    exec(compile(text, file, "exec"), names)
    return names["f"]


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def run_python(script, timeout=120, **environment):
    """Runs a script in a new process that can import this file, and returns what it printed."""
    path = os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        capture_output=True,
        text=True,
        timeout=timeout,
        env={**os.environ, "PYTHONPATH": path, **environment},
    )
    assert done.returncode == 0, f"exit code {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def tool(name):
    """The path of a program, LLVM 22's for choice. Where it is missing, the test is skipped."""
    prefix = os.environ.get("LLVM_PREFIX", "/usr/lib/llvm-22")
    folders = [str(Path(sys.executable).parent), f"{prefix}/bin", os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"needs {name}")


def runnable_targets(executable):
    """By the kernel's list of this CPU's features, not by ours."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    marks = {"x86-64": "sse2", "x86-64-v2": "sse4_2", "x86-64-v3": "avx2", "x86-64-v4": "avx512vl"}
    marks["aarch64"] = "asimd"
    return [name for name in executable.targets if name not in marks or marks[name] in flags]


def vector_targets():
    """A target for each width of vector that this CPU has."""
    names = SimpleNamespace(targets=["x86-64", "x86-64-v3", "x86-64-v4", "aarch64"])
    return runnable_targets(names)


def compile_for(target, source, **options):
    return mj.load(mj.build(source, targets=target, **options))


def check_saved_program(module, calls_so_far=0):
    """For tests/saved/program.mlir, with cos as its weight."""
    x, w = random((130, 70), np.float32) / 8, random((70, 150), np.float32, seed=1)
    np.testing.assert_allclose(module.layer(x, w), np.tanh(x @ w), atol=1e-5)
    assert module.one(19999) == 1
    assert module.weigh(0.0) == (1.0, calls_so_far + 1)
    with pytest.raises(IndexError, match=r"program.mlir:23:.*index 20000(.|\n)*%ones\[%i\]"):
        module.one(20000)


def build_library(path, code, *flags, compiler="cc", language="c"):
    command = [tool(compiler), "-shared", "-fPIC", "-x", language, "-", "-o", path, *flags]
    subprocess.run(command, input=code, text=True, check=True)
    return path


def llvm_folder(name):
    return Path(tool("mlir-runner")).resolve().parent.parent / name


def build_hooks_library(path, init, destroy):
    """It exports `answer` through its hook and `plain` as usual, and links no LLVM."""
    header = llvm_folder("include") / "llvm/ADT/StringMap.h"
    if not header.exists():
        pytest.skip("needs LLVM's headers")
    code = f"""
        #include <llvm/ADT/StringMap.h>
        #include <cstdio>
        #include <string>
        static int answer() {{ return 42; }}
        extern "C" int plain() {{ return 7; }}
        extern "C" void {init}(llvm::StringMap<void *> &exports) {{
          puts("init");
          fflush(stdout);
          exports["answer"] = (void *)answer;
          for (int i = 0; i < 100; ++i) // enough to make the map grow
            exports["spare" + std::to_string(i)] = nullptr;
        }}
        extern "C" void {destroy}() {{ puts("destroy"); fflush(stdout); }}"""
    flags = ["-std=c++17", f"-I{llvm_folder('include')}"]
    return build_library(path, code, *flags, compiler="c++", language="c++")


def calls(name, arguments, results, attributes=""):
    """Declares @name, and a function @f of the same type that calls it."""
    names = ", ".join(f"%a{i}" for i in range(len(arguments)))
    parameters = ", ".join(f"%a{i}: {type_}" for i, type_ in enumerate(arguments))
    type_, result_types = f"({', '.join(arguments)}) -> ({', '.join(results)})", ", ".join(results)
    values = ", ".join(f"%r{i}" for i in range(len(results)))
    call = f"call @{name}({names}) : {type_}"
    body = f"{values} = {call}\nreturn {values} : {result_types}" if results else f"{call}\nreturn"
    return f"func.func private @{name}{type_} {attributes}\n" + function(
        parameters, result_types, body
    )


def assert_same(got, expected, rtol=None):
    """The same types, dtypes and shapes, and the same numbers within rounding."""
    assert type(got) is type(expected), f"{got!r} is not a {type(expected).__name__}"
    if isinstance(expected, tuple | list):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair, rtol)
    elif isinstance(expected, dict):
        assert_same(list(got.items()), list(expected.items()), rtol)
    elif np.asarray(expected).dtype.kind in "fc":
        rtol = max(rtol or 0, 64 * np.finfo(np.asarray(expected).dtype).eps)
        scale = np.abs(np.where(np.isfinite(expected), expected, 0)).max(initial=0)
        np.testing.assert_allclose(got, expected, rtol, rtol * scale, strict=True)
    else:
        np.testing.assert_array_equal(got, expected, strict=True)


def outcome(function, arguments, keywords):
    """What it returns or raises, and its arguments afterwards."""
    arguments = copy.deepcopy(arguments) if arguments else ()
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*arguments, **keywords), arguments
    except mj.CompileError:
        raise
    except Exception as error:
        return error, arguments


def agrees(function, *arguments, rtol=None, **keywords):
    """Jitted, it returns or raises what it does in Python, and leaves its arguments the same."""
    jitted = function if hasattr(function, "py_func") else mj.jit(function)
    expected, left = outcome(jitted.py_func, arguments, keywords)
    got, changed = outcome(jitted, arguments, keywords)
    if isinstance(expected, Exception):
        # NumPy has private subclasses of some.
        kind = next(k for k in type(expected).__mro__ if not k.__module__.startswith("numpy"))
        assert isinstance(got, kind), f"{got!r}, but Python raises {expected!r}"
    elif isinstance(got, Exception):
        raise got
    else:
        assert_same(got, expected, rtol)
    assert_same(changed, left, rtol)
    return got


def ir_of(function, stage):
    """The IR of a Function, or of a jitted function that has one, with its own options."""
    return as_function(function)._library.variant.ir(stage)
