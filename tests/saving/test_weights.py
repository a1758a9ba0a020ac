"""Large constants stand beside the program: in memory, in executables and in the cache."""

import base64
import ctypes
import os
import pickle
import subprocess

import numpy as np
import pytest
from helpers import ALL_TARGETS, SAVED, random, run_python, runnable_targets, tool

import mlirjit as mj
from mlirjit._cli.main import main

ROWS, COLUMNS = 300, 1000
W, X = random((COLUMNS, ROWS), np.float32), random((5, ROWS), np.float32, seed=1)
KIND = f"tensor<{COLUMNS}x{ROWS}xf32>"


def layer(weights=W, form="hex", name="f"):
    """x @ (2 * weights).T, with the weights written in one of MLIR's ways."""
    digits = base64.b16encode(weights.tobytes()).decode()
    value = {"hex": f'dense<"0x{digits}">', "resource": "dense_resource<w>"}.get(form)
    out = f"tensor<?x{COLUMNS}xf32>"
    return (
        f"""
    func.func @{name}(%x: tensor<?x{ROWS}xf32>) -> {out} {{
      %w = stablehlo.constant {value or f"dense<{weights.tolist()}>"} : {KIND}
      %twice = stablehlo.add %w, %w : {KIND}
      %y = stablehlo.dot_general %x, %twice, contracting_dims = [1] x [1]
        : (tensor<?x{ROWS}xf32>, {KIND}) -> {out}
      return %y : {out}
    }}"""
        + f'\n{{-# dialect_resources: {{builtin: {{w: "0x04000000{digits}"}}}} #-}}'
        * (form == "resource")
    )


def check(function, weights=W):
    np.testing.assert_allclose(function(X), X @ (2 * weights).T, rtol=1e-4, atol=1e-4)


@pytest.fixture(scope="module")
def executable():
    return mj.build(layer(), targets=ALL_TARGETS)


@pytest.fixture
def path(executable, tmp_path):
    executable.save(tmp_path / "layer.mjx")
    return tmp_path / "layer.mjx"


@pytest.mark.parametrize("form", ["hex", "resource", "list"])
def test_weights_are_prepared_once_and_never_reach_llvm(form):
    module = mj.compile(layer(form=form))
    check(module.f)
    assert len(module.ir("llvm")) < W.nbytes / 4
    assert module.ir("fused").count("arith.addf") == 1
    check(lambda x: module.f(x=x))
    check(mj.compile(module.ir()).f)
    with pytest.raises(mj.LinkError, match="it is a weight"):
        mj.compile(module.ir() + "\n")


@pytest.mark.parametrize(
    "options",
    [
        {"opt_level": 0},
        {"pipeline": "canonicalize"},
        {"transform_llvm": str},
        {"transform_mlir": str},
    ],
)
def test_with_options(options):
    check(mj.compile(layer(), **options).f)


def test_globals_from_text_and_from_bytecode():
    value = f'memref<{W.size}xf32> = dense<"0x{W.tobytes().hex()}">'
    kind = value.partition(" ")[0]
    source = f"""
        memref.global "private" constant @hidden : {value}
        memref.global constant @shown : {value}
        memref.global @changing : {value}
        func.func @f(%i: index) -> {kind} {{
          %from = memref.get_global @hidden : {kind}
          %to = memref.get_global @changing : {kind}
          %first = arith.constant 0 : index
          %v = memref.load %from[%i] : {kind}
          memref.store %v, %to[%first] : {kind}
          return %from : {kind}
        }}"""
    bytecode = subprocess.check_output([tool("mlir-opt"), "--emit-bytecode"], input=source.encode())
    for given in (source, bytecode):
        executable = mj.build(given)
        assert len(bytes(executable)) < 1.1 * W.nbytes
        module = mj.load(executable)
        hidden = module.f(7)
        assert not hidden.flags.writeable and not module.symbols["shown"].flags.writeable
        assert (hidden == W.ravel()).all() and (module.symbols["shown"] == W.ravel()).all()
        assert module.symbols["changing"][:2].tolist() == [W[0, 7], W[0, 1]]
        assert mj.load(executable).symbols["changing"][0] == W[0, 0]


def test_a_weight_of_the_wrong_size_is_an_error_at_its_line():
    with pytest.raises(mj.CompileError, match=r"<string>:3:.*has 1198800 bytes, but"):
        mj.compile(layer(W[1:]))
    with pytest.raises(mj.CompileError, match="hex"):
        mj.compile(layer().replace('"0x', '"0xZZ'))


def test_modules_with_weights_are_linked_differentiated_and_pickled():
    other = W[::-1].copy()
    f, g = mj.compile(layer()).f, mj.compile(layer(other, name="g")).g
    both = mj.load(mj.build({"f": f, "g": g}))
    listed = mj.compile([layer(), layer(other, "resource", "g")])
    for module in (both, listed, pickle.loads(pickle.dumps(both))):
        check(module.f)
        check(module.g, other)
    slope = mj.grad(lambda x: (f(x) + 3 * g(x)).sum())(X)
    np.testing.assert_allclose(slope[0], (2 * W + 6 * other).sum(0), rtol=1e-4, atol=1e-3)
    check(mj.reference.compile(layer()).f)


def test_constants_that_jax_has_captured():
    jax = pytest.importorskip("jax")
    function = jax.jit(lambda x, unused: x @ (2 * jax.numpy.asarray(W)).T)
    for program in (function.lower(X, 1), jax.export.export(function)(X, 1)):
        module = mj.compile(program)
        check(lambda x, module=module: module.main(x, 1))
        assert len(module.ir()) < 10000


def test_an_executable_holds_them_once_and_maps_them(executable, path):
    assert path.stat().st_size < 1.2 * W.nbytes
    for target in runnable_targets(executable):
        module = mj.load(path, target=target)
        check(module.f)
    with open("/proc/self/maps") as maps:
        assert str(path) in maps.read()
    check(mj.load(path.read_bytes()).f)
    assert bytes(mj.build(layer(), targets=ALL_TARGETS)) == path.read_bytes()


def test_the_cache_holds_none_and_serves_other_values(tmp_path, monkeypatch):
    monkeypatch.setenv("MLIRJIT_CACHE_DIR", str(tmp_path))
    check(mj.compile(layer()).f)
    entries = set(tmp_path.iterdir())
    check(mj.compile(layer(-W)).f, -W)
    assert set(tmp_path.iterdir()) == entries
    assert sum(entry.stat().st_size for entry in entries) < W.nbytes / 10


def test_damage_anywhere_is_a_load_error(path):
    whole = path.read_bytes()
    end = int.from_bytes(whole[24:32], "little")
    for place in (8, 24, end - 1, end, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(mj.LoadError):
            mj.load(path)
    for content, word in (
        (whole[:-1], "truncated"),
        (whole[:end], "truncated"),
        (whole + b"\0", "damaged"),
    ):
        path.write_bytes(content)
        with pytest.raises(mj.LoadError, match=word):
            mj.load(path)


@pytest.mark.parametrize(
    "change",
    [
        "os.remove(path)",
        "os.truncate(path, 0)",
        "open(path, 'r+b').write(bytes(1 << 20))",
        "subprocess.check_call(['cp', '/dev/null', path])",
        "mj.build('').save(path)",
    ],
)
def test_nothing_that_happens_to_the_file_reaches_a_reader_or_its_child(path, change):
    run_python(
        f"""
        import os, subprocess, warnings, numpy as np, mlirjit as mj
        warnings.simplefilter("ignore", DeprecationWarning)
        path, x = "{path}", np.ones((2, {ROWS}), np.float32)
        f = mj.load(path).f
        before = f(x)
        child = os.fork()
        if child:
            assert os.waitpid(child, 0)[1] == 0
        else:
            {change}
        assert (f(x) == before).all()
        os._exit(0)""",
        timeout=30,
    )


def test_a_file_that_is_open_for_writing_is_read_and_not_mapped(path):
    with open(path, "r+b") as file:
        module = mj.load(path)
        file.truncate(0)
    check(module.f)


def test_an_object_for_c_holds_its_weights(tmp_path):
    def library(weights, name):
        (tmp_path / "at.mlir").write_text(f"""
            func.func @at(%i: index, %j: index) -> f32 {{
              %w = arith.constant dense<"0x{weights.tobytes().hex()}"> : {KIND}
              %v = tensor.extract %w[%i, %j] : {KIND}
              return %v : f32
            }}""")
        command = ["build", str(tmp_path / "at.mlir"), "-o", str(tmp_path / name), "--prefix", "k"]
        assert main(command) == 0
        return ctypes.CDLL(os.fspath(tmp_path / name))

    for weights, name in ((W, "a.so"), (-W, "b.so")):
        found = ctypes.c_float()
        library(weights, name).k_at(ctypes.c_int64(9), ctypes.c_int64(4), ctypes.byref(found), None)
        assert found.value == weights[9, 4]


@pytest.mark.parametrize("target", ["x86-64", "portable"])
def test_a_file_of_format_2_still_loads(target):
    """It holds `layer`, of 64 by 300 weights that are (row - column) / 64."""
    weights = np.subtract.outer(np.arange(64), np.arange(ROWS)).astype(np.float32) / 64
    check(mj.load(SAVED / "version2.mjx", target=target).f, weights)
