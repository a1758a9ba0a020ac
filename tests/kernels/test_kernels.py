"""Kernels in Python, and the six that are in MLIR too."""

import inspect
import linecache
import math
import pickle
import re

import gpu_programs
import numpy as np
import pytest
from gpu_programs import KERNELS
from helpers import ROOT, ir_of, vector_targets

import mlirjit as mj

MLIR = (ROOT / "tests/gpu_programs.mlir").read_text()


def launch(kernel, function):
    make, size, _ = KERNELS[function]
    grid, block, inputs, expected = make(size)
    out = np.zeros(expected.shape, expected.dtype)
    kernel[grid, block](*inputs, out)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    "options", [{}, {"opt_level": 0}, {"checks": False}, {"check_races": True}], ids=str
)
def test_six_kernels(options):
    module = mj.compile(MLIR, **options)
    for function in KERNELS:
        launch(mj.kernel(function, **options), function)
        launch(module[function.__name__], function)


@pytest.mark.parametrize("target", vector_targets())
@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
def test_full_and_partial_vectors_touch_only_their_own_elements(target, dtype):
    def spread(a, keep, out):
        i, n = mj.global_id(0), len(keep)
        if i < n and keep[i]:
            out[0, i] = a[i, 1]
            out[i + 1, 2] = a[0, i] + a[1, i - n]

    n = 75
    keep = np.arange(n) < 48
    keep[[35, 50, 74]] = False, True, True
    base = (np.arange(4 * n * n) % 61).astype(dtype).reshape(2 * n, 2 * n)
    for a in (base[:n, :n].copy(), base[::-2, ::2]):
        expected = np.full((n + 1, n), -1, dtype)
        expected[0, keep] = a[keep, 1]
        expected[1:, 2][keep] = (a[0] + a[1])[keep]
        function = mj.kernel(spread).specialize(a, keep, expected)
        loaded = mj.load(mj.build({"spread": function}, targets=target))
        for block in (5, 32, 43):
            out = np.full_like(expected, -1)
            loaded.spread[-(-n // block), block](a, keep, out)
            np.testing.assert_array_equal(out, expected)


def without_each(text, barrier):
    lines = text.splitlines(keepends=True)
    places = [i for i, line in enumerate(lines) if re.search(barrier, line)]
    assert places
    return ["".join([*lines[:i], "\n", *lines[i + 1 :]]) for i in places]


def names_both_lines(error, text, memory):
    other = int(re.search(r"races with the access on line (\d+)", error.message)[1])
    return all(re.search(memory, text.splitlines()[line - 1]) for line in (error.line, other))


@pytest.mark.parametrize("function", KERNELS)
def test_each_missing_barrier_is_found_in_python(function):
    for text in without_each(inspect.getsource(function), r"mj\.barrier"):
        file, names = f"<kernel {hash(text)}>", dict(vars(gpu_programs))
        linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
        exec(compile(text, file, "exec"), names)
        with pytest.raises(mj.KernelError, match="a barrier is missing") as error:
            launch(mj.kernel(names[function.__name__], check_races=True), function)
        assert names_both_lines(error.value, text, r"(tile|left|right|sums|counts)[\[,]")


def test_each_missing_barrier_is_found_in_mlir():
    owners = ["reverse", "matmul", "matmul", "tree_sum", "tree_sum", "transpose"]
    owners += ["histogram", "histogram", "stencil"]
    for name, text in zip(owners, without_each(MLIR, r"gpu\.barrier|call @sync_cube"), strict=True):
        kernel = mj.compile(text, check_races=True, opt_level=0)[name]
        with pytest.raises(mj.KernelError, match="a barrier is missing") as error:
            launch(kernel, getattr(gpu_programs, name))
        assert names_both_lines(error.value, text, r": .*!(line|tile|bins)")


def test_a_read_before_any_write_is_found():
    @mj.kernel(check_races=True)
    def forgetful(out):
        tile = mj.shared((4, 2))
        if mj.thread_id(0) != 2:
            tile[mj.thread_id(0)] = 1.0
        mj.barrier()
        out[mj.thread_id(0)] = tile[3 - mj.thread_id(0)].sum()

    first = forgetful.py_func.__code__.co_firstlineno
    with pytest.raises(mj.KernelError, match=rf"line {first + 2} .*thread \(1, 0, 0\)") as error:
        forgetful[1, 4](np.zeros(4))
    assert error.value.line == first + 6


def test_ids_in_three_dimensions():
    @mj.kernel
    def label(out):
        x, y, z = mj.global_id(0), mj.global_id(1), mj.global_id(2)
        for axis in (0, 1, 2):
            out[z, y, x, axis] = (
                mj.thread_id(axis),
                mj.block_id(axis),
                mj.block_dim(axis),
                mj.grid_dim(axis),
            )

    grid, block = np.array([2, 3, 4]), np.array([19, 2, 3])
    out = np.zeros((*(grid * block)[::-1], 3, 4), int)
    label[tuple(grid), tuple(block)](out)
    at = np.moveaxis(np.indices(out.shape[:3])[::-1], 0, -1)
    expected = np.stack(np.broadcast_arrays(at % block, at // block, block, grid), axis=-1)
    np.testing.assert_array_equal(out, expected)


def wander(x, n, seed):
    """Branches and loops that go their own way in each thread."""
    steps, total = 0, 0.0
    while n != 1 and steps < 40:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
        if n % 7 == 0:
            continue
        for k in range(n % 5, steps % 9, 1 + seed % 2):
            total += math.sin(x[(n + k) % len(x)]) * x[-1 - k]
            if total > 3:
                break
        if total < -2:
            return total + 100 // (n % 7)
    return total + steps


@pytest.mark.parametrize("block", [1, 7, 64, 1024])
def test_threads_that_diverge_agree_with_python(block):
    @mj.kernel
    def each(x, out):
        i = mj.global_id(0)
        if i < len(out):
            out[i] = wander(x, i + 1, i)

    x, out = np.linspace(-2, 2, 23)[::2], np.zeros(1100)
    each[-(-1100 // block), block](x, out)
    np.testing.assert_allclose(out, [wander(x, i + 1, i) for i in range(1100)], atol=1e-12)
    assert "vector<" in ir_of(each.specialize(x, out), "loops")


def test_values_and_arrays_of_each_thread_outlast_barriers():
    @mj.kernel
    def rotate(x, out, turns):
        t, n = mj.thread_id(0), mj.block_dim(0)
        ring, spare = mj.shared(n), mj.shared(n)
        seen, grown, z, is_odd = np.zeros(3), np.ones(t + 1), complex(t, 1), x[t] % 2 == 1
        ring[t], a, b = x[t], 1.0 * t, x[0]
        for turn in range(turns):
            mj.barrier()
            spare[t] = ring[t - 1]
            ring, spare, a, b = spare, ring, b, a
            seen[turn % 3] += ring[t]
            if turn == x[1]:
                mj.barrier()
                grown *= 2
        out[t] = seen @ np.arange(3.0) + grown.sum() + z.real + is_odd + a

    x, out = np.arange(21.0), np.zeros(21)
    rotate[1, 21](x, out, 4)
    np.testing.assert_array_equal(
        out, np.roll(x, 2) + 2 * np.roll(x, 3) + 2 * (x + 1) + x + x % 2 + x
    )


@pytest.mark.parametrize("opt_level", [0, 3])
def test_an_array_made_in_a_loop_is_new_each_time(opt_level):
    def carry(x, out):
        own = np.ones(3)
        for _ in range(len(x)):
            own = own[::-1] + x[:3] * mj.thread_id(0)
            mj.barrier()
        out[mj.thread_id(0)] = own

    x, out = np.arange(4.0), np.zeros((5, 3))
    mj.kernel(carry, opt_level=opt_level)[1, 5](x, out)
    np.testing.assert_array_equal(out, np.outer(1 + 4 * np.arange(5), np.ones(3)))


@pytest.mark.parametrize("check_races", [False, True])
def test_a_shared_size_is_computed_where_it_stands(check_races):
    @mj.kernel(check_races=check_races)
    def sizes(out, n):
        t, width = mj.thread_id(0), 1
        if t > 1 or n == -1:
            return
        while width < n:
            width *= 2
        for _ in range(300):
            a, b = mj.shared((width, 12 // n)), mj.shared(2**n + math.ceil(n / 2))
            b[t] = a.size + b.size + t
            mj.barrier()
            out[t] = b[1 - t]
            mj.barrier()

    out = np.zeros(4)
    sizes[1, 4](out, -1)
    assert not out.any()
    sizes[1, 4](out, 3)
    assert out.tolist() == [27, 26, 0, 0]
    with pytest.raises(ZeroDivisionError):
        sizes[1, 4](out, 0)
    with pytest.raises(ValueError, match="negative"):
        sizes[1, 4](out, -2)


def test_threads_may_return_between_barriers():
    @mj.kernel(check_races=True)
    def dwindle(out):
        t, counts = mj.thread_id(0), mj.shared(1, np.int64)
        if t == 0:
            counts[0] = 0
        for turn in range(100):
            mj.barrier()
            if turn > t:
                out[t, 1] = -turn
                return
            mj.atomic_add(counts, 0, 1)
            mj.barrier()
            out[t, 0] = counts[0]

    out = np.zeros((5, 2), int)
    dwindle[1, 5](out)
    assert out.tolist() == [[5, -1], [9, -2], [12, -3], [14, -4], [15, -5]]


def in_one_branch(out):
    if mj.thread_id(0) < 3:
        mj.barrier()
    out[mj.thread_id(0)] = 1


def in_both_branches(out):
    if mj.thread_id(0) < 3:
        mj.barrier()
    else:
        mj.barrier()


def in_uneven_loops(out):
    for _ in range(mj.thread_id(0)):
        mj.barrier()
    out[0] = 1


def skipped_in_a_loop(out):
    for turn in range(2):
        if mj.thread_id(0) != turn:
            mj.barrier()


def on_one_side(out):
    if mj.thread_id(0) < 2:
        mj.barrier()
        out[0] = 1
    else:
        out[1] = 2


def with_nothing_after(out):
    out[mj.thread_id(0)] = 1
    if mj.thread_id(0) < 3:
        mj.barrier()


@pytest.mark.parametrize(
    "function",
    [
        in_one_branch,
        in_both_branches,
        in_uneven_loops,
        skipped_in_a_loop,
        on_one_side,
        with_nothing_after,
    ],
)
def test_a_barrier_that_only_some_reach(function):
    with pytest.raises(mj.KernelError, match=r"only some.*in block \(0, 0, 0\), thread") as error:
        mj.kernel(function)[1, 8](np.zeros(8))
    assert error.value.source_line.strip() == "mj.barrier()"


def test_a_branch_that_all_happen_to_take_is_no_error():
    out = np.zeros(3)
    mj.kernel(in_one_branch)[2, 3](out)
    assert out.tolist() == [1, 1, 1]


@pytest.mark.parametrize("opt_level", [0, 3])
def test_a_fault_names_its_block_and_thread(opt_level):
    @mj.kernel(opt_level=opt_level)
    def faulty(x, out, how):
        i = mj.global_id(0) + 1000 * mj.global_id(1)
        if how == 0:
            out[0] = x[5 if i == 1085 else 0]
        elif how == 1:
            out[0] = 7 // (i - 1085)
        elif how == 2:
            assert i != 1085, "not this one"
        elif how == 3 and i == 1085:
            out[0] = x[how + 2]
        elif how == 4:
            out[0] = (i == 1085) * 2**62 * how
        elif i == 1085:
            raise KeyError(i)

    kinds = [IndexError, ZeroDivisionError, AssertionError, IndexError, OverflowError, KeyError]
    for how, kind in enumerate(kinds):
        with pytest.raises(kind, match=r"block \(2, 0, 0\), thread \(21, 1, 0\)"):
            faulty[3, (32, 2)](np.zeros(5), np.zeros(1), how)
    with pytest.raises(IndexError) as error:
        mj.jit(lambda x: x[9])(np.zeros(1))
    assert "block" not in str(error.value)


def count(out, step=1):
    mj.atomic_add(out, (0, mj.thread_id(0) % 2), step)


def test_geometry():
    kernel, out = mj.kernel(count), np.zeros((1, 2))
    for grid in (0, (3, 0)):
        kernel[grid, 4](out)
    kernel[np.int32(5000), [4, 2]](out, step=0.5)
    assert out.tolist() == [[10_000, 10_000]]
    wrong = [(-1, 1), (2**31, 1), (2**70, 1), ((2**30,) * 3, 1), (1, 0), (1, 1025), (1, (32, 33))]
    for geometry in (*wrong, ((1,) * 4, 1)):
        with pytest.raises(ValueError, match=r"grid|block"):
            kernel[geometry](out)
    for call in (lambda: kernel(out), lambda: kernel[1](out), lambda: kernel[1.0, 1](out)):
        with pytest.raises(TypeError, match="grid"):
            call()
    assert out.sum() == 20_000


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[0], "cannot return"),
        (lambda x: print(mj.thread_id(3)), "0, 1 or 2"),
        (lambda x: mj.shared(mj.thread_id(0) + 1).fill(0), "same for the whole block"),
        (lambda x: print(mj.atomic_add(x, (), 1)), "integer for each"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(mj.CompileError, match=message) as error:
        mj.kernel(function)[1, 1](np.zeros(2))
    assert "lambda" in error.value.source_line
    with pytest.raises(mj.CompileError, match="only in a kernel"):
        mj.jit(in_one_branch)(np.zeros(2))


def test_kernels_pickle_and_save():
    function = gpu_programs.tree_sum
    kernel, x = mj.kernel(function, check_races=True), np.zeros(2, np.float32)
    launch(pickle.loads(pickle.dumps(kernel)), function)
    parts = {"ours": kernel.specialize(x, x.copy()), "theirs": mj.compile(MLIR).tree_sum}
    saved = mj.build(parts, targets=["x86-64", "aarch64", "portable"])
    for target in ("x86-64", "portable"):
        for name in parts:
            launch(mj.load(saved, target=target)[name], function)
    launch(pickle.loads(pickle.dumps(parts["theirs"])), function)
