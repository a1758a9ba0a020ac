"""A `prange` loop loses no update, and stays threaded where its iterations are apart."""

import numpy as np
import pytest

import mlirjit as mj

N = 3000


@pytest.fixture(autouse=True)
def four_threads(threads):
    threads(4)


def add_to(cell, amount):
    cell[0] += amount


def add_in_depth(out, at, depth):
    if depth:
        add_in_depth(out, at, depth - 1)
    else:
        out[at] += 1


def by_label(out, x, labels):
    for i in mj.prange(len(x)):
        out[labels[i], 0] += x[i].sum()


def by_label_in_two_steps(out, x, labels):
    for i in mj.prange(len(x)):
        old = out[labels[i], 1]
        out[labels[i], 1] = old + x[i].sum()


def through_a_view_in_a_helper(out, x, labels):
    for i in mj.prange(len(x)):
        add_to(out[labels[i]], x[i].sum())


def through_a_recursion(out, x, labels):
    for i in mj.prange(len(x)):
        add_in_depth(out[:, 0], labels[i], 3)


def overlapping_windows(out, x, labels):
    for i in mj.prange(len(x) - 2):
        out[i : i + 3] += x[i]


def diagonals(out, x, labels):
    for i in mj.prange(len(x) - 50):
        for j in range(50):
            out[i + j, 0] += x[i, j]


def halved_index(out, x, labels):
    for i in mj.prange(len(x)):
        out[i // 500] += x[i]


def index_times_zero(out, x, labels):
    step = labels.min()
    for i in mj.prange(len(x)):
        out[i * step] += x[i]


def from_both_ends(out, x, labels):
    for i in mj.prange(-len(x), len(x)):
        out[i] += x[i]


def ufunc_with_out(out, x, labels):
    for i in mj.prange(len(x)):
        np.add(out[0], x[i], out=out[0])


def running_maximum(out, x, labels):
    for i in mj.prange(len(x)):
        if x[i].sum() > out[labels[i], 0]:
            out[labels[i], 0] = x[i].sum()


def under_another_name(out, x, labels):
    same = out.T
    for i in mj.prange(len(x)):
        same[0, labels[i]] = out[labels[i], 0] + x[i].sum()


def chosen_in_a_branch(out, x, labels):
    for i in mj.prange(len(x)):
        row = out[i] if labels[i] else out[0]
        row += x[i]


def carried_by_an_inner_loop(out, x, labels):
    for i in mj.prange(len(x)):
        row, other = np.zeros(x.shape[1]), out[0]
        for _ in range(3):
            row += x[i]
            row, other = other, row


def rows(out, x, labels):
    for i in mj.prange(len(x)):
        out[i] += x[i]


def elements_of_rows(out, x, labels):
    for i in mj.prange(len(x)):
        for j in range(x.shape[1]):
            out[i, j] += x[i, j]


def rows_through_a_helper(out, x, labels):
    for i in mj.prange(len(x)):
        add_to(out[i][1:], x[i].sum())


def columns(out, x, labels):
    for j in mj.prange(x.shape[1]):
        out[:, j] += x[:, j]


def flat_rows(out, x, labels):
    flat, width = out.ravel(), x.shape[1]
    for i in mj.prange(len(x)):
        for j in range(width):
            flat[i * width + j] += x[i, j]


def blocks(out, x, labels):
    for block in mj.prange(len(x) // 100):
        for i in range(block * 100, min(block * 100 + 100, len(x))):
            out[i] += x[i]


def with_scratch(out, x, labels):
    for i in mj.prange(len(x)):
        counts = np.zeros(4)
        for j in range(x.shape[1]):
            counts[labels[j]] += x[i, j]
        out[i, :4] += counts


def segments(values, starts):
    for row in mj.prange(len(starts) - 1):
        for k in range(starts[row], starts[row + 1]):
            values[k] += np.exp(-values[k] * row)


def sliced_segments(values, starts):
    for row in mj.prange(len(starts) - 1):
        values[starts[row] : starts[row + 1]] += row


def segments_by_length(values, starts):
    for row in mj.prange(len(starts) - 1):
        first = starts[row]
        for k in range(starts[row + 1] - first):
            values[first + k] += row


def segments_by_while(values, starts):
    for row in mj.prange(len(starts) - 1):
        k = starts[row]
        while k < starts[row + 1]:
            values[k] += row
            k += 1


SHARING = [
    by_label,
    by_label_in_two_steps,
    through_a_view_in_a_helper,
    through_a_recursion,
    overlapping_windows,
    diagonals,
    halved_index,
    index_times_zero,
    from_both_ends,
    ufunc_with_out,
    running_maximum,
    under_another_name,
    chosen_in_a_branch,
    carried_by_an_inner_loop,
]
APART = [rows, elements_of_rows, rows_through_a_helper, columns, flat_rows, blocks, with_scratch]


def inputs():
    rng = np.random.default_rng(0)
    return np.zeros((N, 200)), rng.integers(0, 9, (N, 200)).astype(float), rng.integers(0, 4, N)


def report(function, *arguments):
    return str(mj.report(mj.jit(function).specialize(*arguments)))


@pytest.mark.parametrize("function", SHARING + APART)
def test_the_result_is_that_of_a_plain_loop(function):
    wanted, x, labels = inputs()
    function(wanted, x, labels)
    jitted = mj.jit(function)
    for _ in range(20):
        out = np.zeros_like(wanted)
        jitted(out, x, labels)
        np.testing.assert_array_equal(out, wanted)


@pytest.mark.parametrize("function", SHARING)
def test_the_report_says_that_a_loop_runs_in_order(function):
    assert "runs in order" in report(function, *inputs())


@pytest.mark.parametrize("function", APART)
def test_a_loop_over_places_of_its_own_is_threaded(function):
    assert "not threaded: it runs in order" not in report(function, *inputs())


@pytest.mark.parametrize(
    "function", [segments, sliced_segments, segments_by_length, segments_by_while]
)
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("overlap", [False, True])
def test_segments_are_tested_at_run_time(function, dtype, overlap):
    starts = np.tile([0, 400], 200) if overlap else np.arange(0, 80_001, 200)
    starts, wanted = starts.astype(dtype), np.ones(80_000)
    function(wanted, starts)
    assert "a test at run time" in report(function, wanted, starts)
    jitted = mj.jit(function)
    for _ in range(20):
        jitted(values := np.ones(80_000), starts)
        np.testing.assert_allclose(values, wanted, rtol=1e-12)


def test_a_module_that_counts_is_called_in_order():
    module = mj.compile("""
    memref.global @count : memref<i64> = dense<0>
    func.func @tick(%by: i64) {
      %count = memref.get_global @count : memref<i64>
      %old = memref.load %count[] : memref<i64>
      %new = arith.addi %old, %by : i64
      memref.store %new, %count[] : memref<i64>
      return
    }""")
    tick = module.tick

    @mj.jit
    def run(n):
        for _ in mj.prange(n):
            tick(1)

    run(1_000_000)
    assert module.symbols["count"] == 1_000_000


def test_the_report_names_a_variable_that_keeps_a_loop_in_order():
    def last(x):
        seen = 0.0
        for i in mj.prange(len(x)):
            seen = x[i]
        return seen

    assert "the last value of `seen` is used" in report(last, np.ones(3))


def test_a_nested_scopes_variable_is_not_the_loops():
    def total(x):
        result = 0.0
        for i in mj.prange(len(x)):

            def halved(k):
                half = k / 2
                return half

            row = x[i]
            row = [(lambda k=k: k + 1)() for k in [k * 2 for k in row]]
            for k in row:
                half = halved(k)
                result += half
        return result

    x = np.arange(6000.0).reshape(2000, 3)
    assert mj.jit(total)(x) == total(x)


def test_a_check_does_not_keep_a_prange_from_vectors():
    def potential(out, points, sources):
        for i in mj.prange(len(points)):
            for source in sources:
                out[i] += 1 / float(points[i] - source) ** 5

    jitted, points, sources = mj.jit(potential), np.arange(403.0), np.arange(500) + 0.25
    found, expected = np.ones((2, 403))
    jitted(found, points, sources)
    potential(expected, points, sources)
    np.testing.assert_allclose(found, expected, 1e-13)
    assert "across its inner loops" in report(potential, found, points, sources)
    sources[77] = 300
    with pytest.raises(ZeroDivisionError):
        jitted(found, points, sources)


@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (3, 3), (301, 203)])
def test_a_prange_inside_another_is_an_ordinary_loop(shape):
    def columns(a):
        sums, counts = np.zeros(a.shape[1]), np.zeros(a.shape[1], np.int64)
        for j in mj.prange(a.shape[1]):
            total, most = 1.0, 0
            for i in mj.prange(len(a)):
                total += a[i, j] * i
                most = max(most, i * (a[i, j] > 0))
            sums[j], counts[j] = total, most
        return sums, counts

    a = np.random.default_rng(0).integers(-9, 9, shape).astype(float)
    np.testing.assert_array_equal(mj.jit(columns)(a), columns(a))
    assert "across its inner loops" in report(columns, np.ones((301, 203)))
