"""`mlirjit.numba`, and Numba's own objects in compiled code, with Numba as the oracle."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from helpers import assert_same, define

import mlirjit as mj
import mlirjit.numba as ours

numba = pytest.importorskip("numba")

SCALARS = (np.float32(2.5), np.uint8(200), np.int32(2**31 - 5), np.uint64(2**63 + 9), 2**62)
ARRAYS = (np.array([1.5, -2.25], np.float32), np.array([7, 2**30], np.int32))
X = np.linspace(-1.0, 2.0, 12)


def both(make):
    """Calls it with each of the two packages."""
    assert_same(make(ours), make(numba))


@pytest.mark.parametrize(
    "expression",
    [
        "u + u, u * u, u - np.uint8(201), u + 1, i + i, i * i, -u, ~u, u << 30, i >> 3, u // u",
        "n * 4, n + n, big + 1, big + big, big >> 1, big + i, big % np.uint64(7), 3 ** (u // 5)",
        "f * 0.1, f * u, f * i, f**2, f**0.5, f / 3, float(f) * f, i / u, max(f, 0.1), abs(-f)",
        "math.sqrt(f), math.sqrt(-f), math.log(f - f), math.exp(i), math.floor(f), round(f)",
        "a * 2, a * 0.1, a * k, k + 1, k * k, np.maximum(a, 0.0), np.where(a > 0, a, 0), a.std()",
        "k.astype(np.uint8) ** 2, np.sqrt(u), int(big), -np.int8(u - 72), len(range(f * 2))",
        "np.int32(n + 5), np.uint8(i), np.float32(n), int(f), u > -1, True + (u > 1)",
    ],
)
def test_numbers_have_numbas_types(expression):
    function = define(f"def f(f, u, i, big, n, a, k): return {expression}")
    both(lambda package: package.njit(function)(*SCALARS, *ARRAYS))


def test_division_follows_the_error_model():
    with pytest.raises(ZeroDivisionError):
        ours.njit(lambda x: x[0] / (x[1] - x[1]))(X)
    both(lambda nb: nb.njit(error_model="numpy")(lambda x, k: (x[0] / k, 7 // k))(X, 0))


def test_signatures_and_locals_convert():
    def hashed(x, seed):
        state = seed
        for value in x:
            state = state * 1103515245 + int(value * 100)
        return state / 7

    both(lambda nb: nb.njit("f4(f8[::1], i8)", locals={"state": nb.uint32})(hashed)(X, 3.9))
    with pytest.raises(TypeError, match="No matching definition"):
        ours.njit("f8(f4[:], i8)")(hashed)(X, 1)


def test_prange_typed_containers_and_overloads():
    def run(nb):
        def length(x):
            raise NotImplementedError

        @nb.extending.overload(length)
        def _(x):
            return (lambda x: x.size) if isinstance(x, nb.types.Array) else (lambda x: 1)

        @nb.njit(parallel=True)
        def total(x):
            found = 0.0
            for i in nb.prange(length(x)):
                found += x[i] * length(i)
            return found

        float32, int64, items, table = nb.float32, nb.int64, nb.typed.List, nb.typed.Dict

        @nb.njit
        def collect(x, given):
            kept, counts = items.empty_list(float32), table.empty(int64, float32)
            for i in range(len(x)):
                kept.append(float32(x[i]))
                counts[i % 3] = float32(x[i])
            given.append(len(kept))
            return total(x), kept[2], counts[1], np.zeros(2, float32)

        return collect(X, given := items([5])), list(given)

    both(run)


def test_typed_arguments_keep_their_types():
    def run(nb):
        items, table = nb.typed.List.empty_list(nb.uint8), nb.typed.Dict.empty(nb.int32, nb.float32)

        @nb.njit
        def store(items, table, n):
            items.append(n)
            table[n] = n / 7
            return items[0], table[44]

        with warnings.catch_warnings(action="ignore"):
            return store(items, table, 2**32 + 44), list(items), list(table)

    both(run)


def test_ufuncs():
    def run(nb):
        add = nb.vectorize(["i4(i4, i4)", "f8(f8, f8)"], identity=0)(lambda a, b: a + 2 * b)
        lazy = nb.vectorize(lambda a: a * a + 1)

        @nb.guvectorize(["(f8[:], f8, f8[:], f8[:])"], "(n),()->(n),()", target="parallel")
        def scan(x, rate, out, last):
            last[0] = 0
            for i in range(len(x)):
                out[i] = last[0] = rate * last[0] + x[i]

        table = X.reshape(3, 4)
        inside = nb.njit(lambda x: add(x, 1.0) + lazy(x[0]))
        plain = add(table, X[:4]), add.accumulate(X), add.outer(ARRAYS[1], ARRAYS[1]), lazy(X)
        return plain, scan(table, 0.5), scan(table, X[:4], axis=0), inside(X)

    both(run)
    assert isinstance(ours.vectorize(["f8(f8)"])(lambda x: x), np.ufunc)


def test_stencils_and_classes():
    def run(nb):
        @nb.experimental.jitclass([("total", nb.float32), ("count", nb.int64)])
        class Mean:
            def __init__(self):
                self.total, self.count = 0, 0

            def add(self, x):
                self.total += x
                self.count += 1

        mean = Mean()
        mean.add(0.1)
        slope = nb.stencil(lambda a: a[1, 0] - a[0, -1])
        return slope(X.reshape(3, 4) ** 2), float(mean.total), mean.count

    both(run)


def test_one_function_at_a_time():
    @numba.njit(locals={"low": numba.uint8})
    def mix(a, b):
        low = a * b
        return low + a * b

    @numba.extending.register_jitable
    def twice(a):
        return a + a

    halve = numba.vectorize(["f4(f4)"])(lambda x: x / 2)

    def use(a, x, seen):
        for i in numba.prange(len(x)):
            seen[i] = float(numba.float32(x[i]))
        return mix(a, a), twice(a), halve(x)

    small, seen = np.uint8(200), numba.typed.Dict.empty(numba.int64, numba.float64)
    got = mj.jit(use)(small, ARRAYS[0], seen)
    assert (got[:2], got[2].tolist(), dict(seen)) == (
        (40064, 400),
        [0.75, -1.125],
        {0: 1.5, 1: -2.25},
    )
    assert_same(mj.jit(mix)(small, small), mix(small, small))
    assert pickle.loads(pickle.dumps(ours.njit(lambda a: a * a)))(small) == 40000


def test_numba_calls_ours():
    transform = mj.jit(lambda x, k: (np.einsum("i,i", x, x), x[::k]))
    assert_same(numba.njit(lambda x: transform(x, 2)[1] + transform(x, 1)[0])(X), X[::2] + X @ X)


def test_random_numbers_have_their_own_state():
    def draw():
        np.random.seed(3)
        return np.random.random(), np.random.randint(10)

    before = np.random.get_state()[1].copy()
    both(lambda nb: nb.njit(draw)())
    np.testing.assert_array_equal(np.random.get_state()[1], before)


def test_a_script_runs_with_no_edit(tmp_path):
    (script := tmp_path / "script.py").write_text(
        """if True:
        import sys
        import numba
        from numba import cuda, objmode
        from numba.core import cgutils, types
        from numba.extending import intrinsic

        @intrinsic
        def lowered(context, x): ...

        @cuda.jit
        def on_a_gpu(x): ...

        @numba.njit
        def in_python(x):
            with objmode():
                print(x)

        exec("def made(x): return x * x")
        print(numba.__name__, sys.argv[1], numba.njit(types.int32(types.int32))(made)(2**16))
        for call in (numba.njit(lambda x: lowered(x)), in_python, on_a_gpu[1, 1]):
            try:
                call(1)
            except Exception as error:
                print(error)
        """
    )
    command = [sys.executable, "-m", "mlirjit.numba", script, "word"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for expected in ("mlirjit.numba word 0", "@intrinsic", "`with objmode()`", "no CUDA"):
        assert expected in printed


def test_jit_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("MLIRJIT_DISABLE_JIT", "1")
    for decorator in (mj.jit, mj.jit(fastmath=True), ours.njit("i8(i8)")):
        assert decorator(lambda n: 2**n)(100) == 2**100


def test_eigenvalues_of_a_real_matrix():
    def f(a):
        values, vectors = np.linalg.eig(a)
        return values, np.abs(vectors), np.linalg.eigvals(a).max(), np.sort(np.roots(a[0]))

    both(lambda nb: nb.njit(f)(np.array([[-1.0, 1.0], [0.0, 2.0]])))
    turn = np.array([[0.0, 1.0], [-1.0, 0.0]])
    if np.linalg.eigvals(np.eye(2)).dtype == float:
        with pytest.raises(ValueError, match="domain change"):
            ours.njit(f)(turn)
    assert ours.njit(lambda a: np.linalg.eigvals(a))(turn + 0j).dtype == complex


def test_round_scales_first():
    mine, theirs = (nb.njit(lambda x, n: round(x, n)) for nb in (ours, numba))
    for x in (2.675, 0.5, -1250.0, 1e300, 1.234e-25, np.inf, np.float32(2.675)):
        for digits in (-2, 0, 2, 15, 26):
            assert mine(x, digits) == theirs(x, digits)
    both(lambda nb: nb.njit(lambda: round(2.675, 2))())


def test_workers_get_the_alias_too(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import multiprocessing, numba\n"
        "def name(): return numba.__name__\n"
        "if __name__ == '__main__':\n"
        "    for method in 'spawn', 'forkserver':\n"
        "        with multiprocessing.get_context(method).Pool(1) as pool:\n"
        "            print(pool.apply_async(name).get(100))\n"
    )
    command = [sys.executable, "-m", "mlirjit.numba", script]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["mlirjit.numba"] * 2


def test_local_ufuncs_pickle():
    def total(x, out):
        out[0] = x.sum()

    for ufunc in (
        ours.vectorize(["f8(f8)"])(lambda x: x + 1),
        ours.vectorize(lambda x: x + 1),
        ours.guvectorize(["void(f8[:], f8[:])"], "(n)->()")(total),
    ):
        assert_same(pickle.loads(pickle.dumps(ufunc))(X), ufunc(X))
    assert pickle.loads(pickle.dumps(np.add)) is np.add


def test_numbas_helpers_for_tuples_and_its_other_modules(tmp_path):
    (tmp_path / "tuples.py").write_text("""
import numba, numpy as np
import numba.core.boxing, numba.np.arrayobj
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.np.unsafe.ndarray import to_fixed_tuple

@numba.njit
def f(a, where):
    index = to_fixed_tuple(where, a.ndim)
    for axis in range(a.ndim):
        index = tuple_setitem(index, axis, index[axis] - 1)
        a[index] += 1
    return index, a.nonzero()[1].sum()

print(f(np.zeros((3, 4, 5)), np.array([2, 3, 1])))""")
    for runner in ([], ["-m", "mlirjit.numba"]):
        printed = subprocess.check_output([sys.executable, *runner, tmp_path / "tuples.py"])
        assert printed == b"((1, 2, 0), 7)\n"


def test_an_array_with_its_own_ufuncs_is_a_plain_array():
    class Bits(np.ndarray):
        def __array_ufunc__(self, *_, **__):
            raise AssertionError

    both(lambda nb: nb.njit(lambda x: (x + x).sum())(np.arange(3).view(Bits)))
