"""Nests on which a transformation would be wrong, or a proof would not hold."""

import math
import sys

import numpy as np
from helpers import agrees, function, random, run_python

import mlirjit as mj

VECTOR = "memref<?xf64>"


def agrees_in_a_process(source, arguments):
    """For a program that may crash or hang."""
    run_python(
        "import numpy as np\nfrom helpers import agrees, define, random\n"
        f"agrees(define({source!r}), {arguments})",
        timeout=10,
    )


def agrees_with_level_0(source, *arguments):
    left = []
    for options in ({"opt_level": 0}, {}):
        left.append([x.copy() if isinstance(x, np.ndarray) else x for x in arguments])
        mj.compile(source, **options).f(*left[-1])
    np.testing.assert_equal(left[1], left[0])


def test_a_difference_of_magnitudes_may_be_negative():
    def count(x, y):
        below = 0
        for i in range(len(x)):
            if abs(x[i]) - abs(y[i]) < 0:
                below += 1
        return below

    def legs(x, y):
        out = np.zeros_like(x)
        for i in range(len(x)):
            out[i] = math.sqrt(x[i] * x[i] - y[i] * y[i])
        return out

    agrees(count, random(300), random(300, seed=1))
    agrees(legs, random(300), random(300, seed=1))


def test_the_float_of_a_uint64_may_be_large():
    def f(x):
        count = 0
        for i in range(len(x)):
            if float(x[i]) > 10.5:
                count += 1
        return count

    agrees(f, np.arange(300, dtype=np.uint64))


def test_the_float_of_a_negative_int_keeps_its_range():
    def f(n):
        count = 0
        for i in range(n):
            if float((i & 3) - 8) > -6.5:
                count += 1
        return count

    agrees(f, 300)


def test_gauss_seidel_with_a_loop_on_each_side_of_the_diagonal():
    def f(a, x, y):
        n = len(x)
        for i in range(n):
            s = 0.0
            for j in range(i):
                s += a[i, j] * x[j]
            for j in range(i + 1, n):
                s += a[i, j] * x[j]
            x[i] = y[i] - s

    agrees(f, random((200, 200)) / 200, random(200), random(200, seed=2))


def test_a_growing_loop_is_not_jammed_past_a_later_loop():
    def f(a, x, y):
        n = len(x)
        for i in range(n):
            s = t = 0.0
            for j in range(i):
                s += a[i, j] * x[j]
            for j in range(n):
                t += a[i, j] * y[j]
            x[i] = s + t

    agrees(f, random((200, 200)) / 200, random(200), random(200, seed=2))


def test_a_stencil_reads_its_bounds_from_arrays_that_change_places():
    def f(a, b, steps):
        for _ in range(steps):
            for i in range(1, a.shape[0] - 1):
                for j in range(1, a.shape[1] - 1):
                    b[i, j] = 0.25 * (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1])
            a, b = b, a
        return a

    agrees(f, random((300, 300)), random((300, 300), seed=1), 5)


def test_a_load_follows_a_store_in_the_else_arm():
    def f(a, b, k, r, q):
        for i in range(len(k)):
            v = 0.0
            if k[i] > 0:
                a[i, r] = 1.0
            else:
                a[i, r] = 2.0
                v = a[i, q]
            b[i] = v

    agrees(f, random((300, 50)), random(300), random(300, np.int64), 1, 1)


def test_a_work_array_keeps_its_values_for_a_later_run_of_the_nest():
    def f(a, lengths):
        w, out, t = np.zeros(a.shape[1]), np.zeros_like(a), 0
        while t < len(lengths):
            filled = lengths[t]
            for i in range(len(a)):
                for j in range(filled):
                    w[j] = a[i, j] * 2
                for j in range(len(w)):
                    out[i, j] += w[len(w) - 1 - j]
            t += 1
        return out

    agrees(f, random((300, 100)), np.array([100, 50]))


def test_a_global_that_is_named_inside_a_loop_is_shared():
    source = "memref.global @g : memref<300000xf64> = dense<1.0>\n" + function(
        f"%y: {VECTOR}, %n: index",
        "",
        f"""
        %one = arith.constant 1.0 : f64
        scf.for %i = %c1 to %n step %c1 {{
          %g = memref.get_global @g : memref<300000xf64>
          %before = arith.subi %i, %c1 : index
          %last = memref.load %g[%before] : memref<300000xf64>
          %next = arith.addf %last, %one : f64
          memref.store %next, %g[%i] : memref<300000xf64>
          memref.store %next, %y[%i] : {VECTOR}
        }}
        return""",
    )
    agrees_with_level_0(source, np.zeros(300000), 300000)


def test_a_guarded_row_is_not_read_where_the_guard_fails():
    source = """def f(a, k, w):
    out = np.zeros((len(k), len(w)))
    for i in range(len(k)):
        p = k[i]
        for j in range(len(w)):
            v = 0.0
            if w[j] > 0 and p >= 0 and p < len(a):
                row = a[p]
                v = row[j]
            out[i, j] = v
    return out
"""
    agrees_in_a_process(source, "random((50, 200)), np.tile([3, 10**13], 100), random(200)")


def test_a_row_is_not_read_ahead_of_an_empty_loop():
    source = """def f(a, k, counts, w):
    for i in range(len(k)):
        p = k[i]
        for j in range(counts[i]):
            row = a[p]
            row[0] += w[j]
"""
    agrees_in_a_process(
        source, "random((50, 200)), np.tile([3, 10**9], 100), np.tile([40, 0], 100), random(200)"
    )


def test_an_index_that_has_wrapped_around_is_checked():
    def f(k, x):
        out = np.zeros_like(x)
        for i in range(len(k)):
            v = ((k[i] >> 1) & 0x3FFFFFFFFFFFFFFF) * 5
            if v < len(x):
                out[i] = x[v]
        return out

    agrees(f, np.full(300, 2**62 + 5), random(300))


def test_a_test_for_wrapping_is_kept():
    def f(k):
        out = np.zeros_like(k)
        for i in range(len(k)):
            v = (k[i] >> 1) & 0x3FFFFFFFFFFFFFFF
            if v * 5 < 0:
                raise ValueError("overflow")
            out[i] = v * 5
        return out

    agrees(f, np.full(300, 2**62 + 5))


def test_a_sum_with_an_mlir_argument_may_wrap():
    source = function(
        f"%x: {VECTOR}, %y: {VECTOR}, %r: index",
        "",
        f"""
        %n = memref.dim %x, %c0 : {VECTOR}
        scf.for %i = %c0 to %n step %c1 {{
          %sum = arith.addi %i, %r : index
          %wraps = arith.cmpi slt, %sum, %r : index
          scf.if %wraps {{
            %v = memref.load %x[%i] : {VECTOR}
            memref.store %v, %y[%i] : {VECTOR}
          }}
        }}
        return""",
    )
    agrees_with_level_0(source, random(300), np.zeros(300), sys.maxsize - 100)


def test_a_window_whose_end_has_wrapped_around_is_empty():
    def f(k):
        out = np.zeros(len(k))
        for i in range(len(k)):
            for _ in range(k[i], k[i] + 3):
                out[i] += 1.0
        return out

    agrees(f, np.full(300, sys.maxsize - 1))


def test_a_pivot_may_be_the_largest_int():
    def f(x, p):
        for i in range(len(x)):
            if p < len(x) and p >= 0:
                x[i] += x[p]
            else:
                x[i] += 1.0

    agrees(f, random(300), sys.maxsize)


def test_strips_may_end_at_the_largest_int():
    def f(low, high):
        bits = 0
        for i in range(low, high):
            bits ^= (i >> 3) ^ (i & (i >> 7))
        return bits

    agrees(f, sys.maxsize - 300000, sys.maxsize)


def test_a_distributed_loop_may_end_at_the_largest_int():
    source = """def f(low, high):
    s = 0.0
    for i in range(low, high):
        s += math.sqrt(float(i & 1023)) / (1.0 + (i & 7))
    return s
"""
    agrees_in_a_process(source, "2**63 - 3001, 2**63 - 1")


def test_an_early_fault_ends_a_long_loop():
    source = """def f(n):
    total = 0
    for i in range(n):
        total += 1000 // (i ^ 777)
    return total
"""
    agrees_in_a_process(source, "10**13")


def test_an_early_overflow_ends_a_long_sum():
    run_python(
        """
        import numpy as np, pytest, mlirjit as mj
        from helpers import define
        f = define('''def f(k, n):
            total = 0
            for i in range(n):
                total += int(k[i & 63])
            return total
        ''')
        with pytest.raises(OverflowError):
            mj.jit(f)(np.full(64, 2**60), 10**13)
        """,
        timeout=10,
    )


def test_a_fault_comes_before_a_later_endless_loop():
    source = """def f(k):
    out = np.zeros_like(k)
    for i in range(len(k)):
        v, steps = int(k[i]), 0
        while v != 1 and v != -1:
            v = v >> 1 if v & 1 == 0 else (3 * v + 1) & 0xFFFFFF
            steps = (steps + 1) & 0xFFFF
        if v < 0:
            raise ValueError("negative")
        out[i] = steps
    return out
"""
    agrees_in_a_process(source, "np.array([27] * 5 + [-1, 0] + [27] * 3000)")


def test_views_that_were_related_for_the_overlap_test_stay_related():
    def f(x, n):
        t = np.zeros((n, n))
        for i in range(n):
            for j in range(n):
                t[i, j] = x[i] * j + x[j]
        block, diagonal = t[1:, 1:], t.ravel()[:: n + 1]
        for i in range(1, n - 2):
            for j in range(i + 1, n - 2):
                block[i, j // 2] += diagonal[i - 1] * 0.01 + 1
        return t

    agrees(f, random(67), 67)


def test_a_checked_product_is_stored_to_an_argument():
    def scale(a, k):
        for i in range(len(a)):
            a[i] = int(a[i]) * k // 256

    agrees(scale, np.arange(500), 3)


def test_a_view_is_of_the_index_as_it_was():
    source = """
import math
def f(table, rows, x):
    for i in range(len(x)):
        row = table[rows[i]]
        rows[i] = 10**12
        row[0] += math.exp(x[i]) * math.sin(x[i])
"""
    agrees_in_a_process(source, "np.zeros((4, 2)), np.arange(1000) % 4, random(1000)")


def test_a_handler_sees_only_the_stores_before_the_fault():
    def nest(x, starts):
        out = np.zeros((40, len(starts)))
        try:
            for j in range(len(starts)):
                for i in range(40):
                    out[i, j] = x[starts[j] + i]
        except IndexError:
            return out
        return -out

    def whole_arrays(x, starts):
        out = np.zeros(len(starts), np.int64)
        try:
            out += starts
            x = x[out + 20]
        except IndexError:
            return out
        return -out

    starts = np.ones(20_000, np.int64)
    starts[51] = 90
    agrees(nest, np.ones(100), starts)
    agrees(whole_arrays, np.ones(100), starts)


def test_an_array_that_changes_places_may_be_named_too():
    def sweep(a, b, weights, steps):
        old, new = a, b
        for _ in range(steps):
            for i in range(1, len(a) - 1):
                for j in range(1, a.shape[1]):
                    total = 0.0
                    for k in range(len(weights)):
                        total += weights[k] * old[i - 1, j]
                    new[i, j] = 0.2 * (total + old[i + 1, j]) + 0.5 * b[i, j - 1]
            old, new = new, old

    agrees(sweep, random((40, 50)), random((40, 50)) + 1, random(5), 3)


def test_fused_operations_keep_their_side_of_a_fault():
    def store_after(a):
        powers = a**a
        a += 7
        return powers

    def store_before(a):
        a += 1
        return a**a

    def store_then_index(a):
        table = np.arange(10.0)
        a[:] = a - 9
        return table[a]

    for f in (store_after, store_before, store_then_index):
        for place in (0, -1):
            a = np.ones(200_000, np.int64)
            a[place] = -5
            agrees(f, a)
