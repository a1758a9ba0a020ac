"""Programs that were written for other tools, each beside its own.

Those in unseen/ have not been tuned on, and those in tuned/ have. One that mlirjit refuses counts
against the share that compiles. A wrong result fails the run.
"""

import functools
import importlib.util
import inspect
import sys
import time
from collections import defaultdict
from pathlib import Path

import jax
import numba
import numpy as np
import peers
import pytest
from results import duration
from workers import Expression, Refused, Worker

import mlirjit as mj

# Each kind of work: how its files' names start, its name in the tables, and its peer.
KINDS = {
    "library_call": (["libraries"], "Calls of Numba libraries", "Numba"),
    "model": (["models"], "Pretrained models", "the better of ONNX Runtime and PyTorch"),
    "function": (["science", "data"], "Python functions", "Numba"),
    "objective": (["objectives"], "Gradients", "JAX"),
    "jax_program": (["jax_programs"], "Programs from JAX", "XLA"),
    "mlir_program": (["linalg_programs"], "Programs in MLIR", "the better of IREE and NumPy"),
}
# By origin, kind and name. None stands for a program that was refused.
SPEEDUPS = {"unseen": defaultdict(dict), "tuned": defaultdict(dict)}


@functools.cache
def load(path):
    spec = importlib.util.spec_from_file_location(f"{path.parent.name}_{path.stem}", path)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def programs(config, origin, kind):
    if config.getoption("quick") and kind in ("library_call", "model"):
        return {}
    folder = config.getoption("batch") if origin == "unseen" else Path(__file__).with_name(origin)
    paths = [path for stem in KINDS[kind][0] for path in sorted(Path(folder).glob(f"{stem}*.py"))]
    modules = [load(path) for path in paths]
    if kind == "library_call":
        return {
            f"{home}: {name}": (module, home, text)
            for module in modules
            for home, calls in module.CALLS.items()
            for name, text in calls.items()
        }
    return {name: make for module in modules for name, make in module.PROGRAMS.items()}


def pytest_generate_tests(metafunc):
    for kind in KINDS.keys() & metafunc.fixturenames:
        found = {
            f"{origin}-{name}": program
            for origin in SPEEDUPS
            for name, program in programs(metafunc.config, origin, kind).items()
        }
        metafunc.parametrize(kind, found.values(), ids=found)


def assert_close(found, expected):
    for a, b in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        # Numba gives Python's number where NumPy, and so mlirjit, gives a NumPy scalar.
        a, b = (
            np.asarray(a.item() if type(b) in (int, float) and hasattr(a, "item") else a),
            np.asarray(b),
        )
        if b.dtype.kind in "fc":
            tolerance = 1e-6 if np.finfo(b.dtype).bits == 64 else 1e-3
            scale = np.abs(b[np.isfinite(b)]).max(initial=0)
            np.testing.assert_allclose(a, b, tolerance, tolerance * scale, strict=True)
        else:
            np.testing.assert_array_equal(a, b, strict=True)


@pytest.fixture
def compare(request, race, results, untimed):
    """`prepare` compiles, and gives our call. The first of the peers has the right result."""
    ((kind, _),) = request.node.callspec.params.items()
    origin, name = request.node.callspec.id.split("-", 1)

    def run(prepare, others, pause=0.03):
        start = time.perf_counter()
        try:
            found = (ours := prepare())()
        except (mj.CompileError, mj.LinkError, Refused) as error:
            print(error)
            untimed()
            SPEEDUPS[origin][kind][name] = None
            cells = {"mlirjit": "**refused**", "Peer": "", "Ratio": "", "First call": ""}
        else:
            first = time.perf_counter() - start
            assert_close(found, next(iter(others.values()))())
            race.run({"mlirjit": ours, **others}, {}, rounds=7, pause=pause)
            peer = min(others, key=race.speedup)
            SPEEDUPS[origin][kind][name] = race.speedup(peer)
            cells = {**race.cells(peer), "First call": duration(first)}
        results.row(f"{origin}_{kind}s", {"Program": name, **cells})

    return run


def test_library_call(library_call, compare):
    module, home, text = library_call
    with Worker(True, module.DATA) as ours, Worker(False, module.DATA) as theirs:
        compare(
            lambda: Expression(ours, module.MODULES[home], text),
            {"Numba": Expression(theirs, module.MODULES[home], text)},
        )


@pytest.mark.filterwarnings("ignore")
def test_model(model, compare, tmp_path):
    import torch
    from test_models import with_onnx_runtime

    torch.manual_seed(0)
    module, arguments = model()
    exported, given = torch.export.export(module.eval(), arguments), [x.numpy() for x in arguments]
    others = {
        "PyTorch": torch.inference_mode()(lambda: module(*arguments)),
        "ONNX Runtime": with_onnx_runtime(exported, given, tmp_path / "model.onnx"),
    }
    compare(lambda: functools.partial(mj.compile(exported).main, *given), others, pause=0.15)


@pytest.mark.filterwarnings("ignore::numba.NumbaPerformanceWarning")
def test_function(function, compare):
    plain, given = function(np.random.default_rng(0))
    theirs = numba.njit(plain, parallel="prange" in inspect.getsource(plain))
    compare(
        lambda: functools.partial(mj.jit(plain), *given),
        {"Numba": functools.partial(theirs, *given)},
    )


def waiting(function, arguments):
    placed = jax.device_put(arguments)
    return lambda: jax.block_until_ready(function(*placed))


def test_objective(objective, compare):
    with jax.enable_x64():
        plain, in_jax, given = objective(np.random.default_rng(0))
        compare(
            lambda: functools.partial(mj.value_and_grad(plain), *given),
            {"JAX": waiting(jax.jit(jax.value_and_grad(in_jax)), given)},
        )


def test_jax_program(jax_program, compare):
    with jax.enable_x64(False):
        function, given = jax_program(np.random.default_rng(0))
        lowered = jax.jit(function).lower(*given)
        compare(
            lambda: functools.partial(mj.compile(lowered).main, *jax.tree.leaves(given)),
            {"XLA": waiting(lowered.compile(), given)},
        )


def test_mlir_program(mlir_program, compare):
    text, given, in_numpy = mlir_program(np.random.default_rng(0))
    others = {
        "IREE": peers.with_iree(peers.compile_with_iree(text), given),
        "NumPy": functools.partial(in_numpy, *given),
    }
    compare(lambda: functools.partial(mj.compile(text).f, *given), others, pause=0.15)


@pytest.mark.parametrize("origin", SPEEDUPS)
def test_summary(origin, results):
    if not SPEEDUPS[origin]:
        pytest.skip("it sums up the programs")
    for kind, speedups in SPEEDUPS[origin].items():
        mean, least = results.sum_up(*KINDS[kind][1:], speedups, origin)
        assert 0 < least <= mean * (1 + 1e-9)
