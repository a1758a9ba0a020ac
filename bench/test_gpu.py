"""GPU-style kernels beside the same in OpenCL on PoCL."""

from pathlib import Path

import gpu_programs
import numpy as np
import pytest
from gpu_programs import KERNELS

import mlirjit as mj

SPEEDUPS = {}
# The time of one small block is that of a launch, and would flatter.
LARGE = [function for function in KERNELS if function is not gpu_programs.reverse]


@pytest.fixture(scope="module")
def pocl():
    cl = pytest.importorskip("pyopencl")
    try:
        (platform,) = (p for p in cl.get_platforms() if "Portable" in p.name)
    except (cl.Error, ValueError):
        pytest.skip("it needs PoCL, as in Debian's pocl-opencl-icd")
    context = cl.Context(platform.get_devices())
    program = cl.Program(context, Path(__file__).with_name("opencl_programs.cl").read_text())
    return cl, cl.CommandQueue(context), program.build()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("function", LARGE)
def test_kernel(function, race, pocl):
    cl, queue, program = pocl
    make, _, size = KERNELS[function]
    grid, block, inputs, expected = make(size)
    ours, out = mj.kernel(function), np.zeros(expected.shape, expected.dtype)
    flags = cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(queue.context, flags, hostbuf=array) for array in (*inputs, out)]
    theirs = cl.Kernel(program, function.__name__)
    theirs.set_args(*buffers, *(np.int32(n) for array in inputs for n in array.shape))
    local = tuple(np.atleast_1d(block).tolist())
    whole = tuple(np.multiply(grid, local).tolist())
    statements = {
        "mlirjit": "ours[grid, block](*inputs, out)",
        "PoCL": "cl.enqueue_nd_range_kernel(queue, theirs, whole, local).wait()",
    }
    names = dict(locals())
    for statement in statements.values():
        exec(statement, names)
    np.testing.assert_array_equal(out, expected)
    cl.enqueue_copy(queue, out, buffers[-1])
    np.testing.assert_array_equal(out, expected)
    race.run(statements, names, pause=0.01)
    race.report("kernels", f"{function.__name__}, size {size:,}", "PoCL")
    SPEEDUPS[function] = race.speedup("PoCL")


def test_summary(results):
    if not SPEEDUPS:
        pytest.skip("it sums up the kernels")
    mean, least = results.sum_up("GPU-style kernels", "OpenCL on PoCL", SPEEDUPS)
    assert 0 < least <= mean
    results.target("Kernels: speed over PoCL, geometric mean", mean, at_least=2)


def axpy(a, x, y):
    for i in range(len(x)):
        y[i] += a * x[i]


def axpy_kernel(a, x, y):
    i = mj.global_id(0)
    if i < len(x):
        y[i] += a * x[i]


def test_launch(race, results):
    names = {
        "call": mj.jit(axpy),
        "kernel": mj.kernel(axpy_kernel),
        "x": np.ones(32),
        "y": np.zeros(32),
    }
    race.run({"mlirjit": "kernel[1, 32](2.0, x, y)", "a call": "call(2.0, x, y)"}, names, 40)
    assert names["y"].min() == names["y"].max() > 0
    results.target(
        "Launching one small block: cost over a call", 1 / race.speedup("a call"), at_most=3
    )
