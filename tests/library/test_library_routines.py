"""What runs on NumPy's, LAPACK's and SciPy's routines: its errors, and saving it."""

import ctypes
import math
import pickle
import statistics

import numpy as np
import pytest
from helpers import agrees, assert_same, ir_of, random, run_python
from scipy import special

import mlirjit as mj
from mlirjit._cli.main import main


def mixed(a):
    spectrum = np.abs(np.fft.rfft(np.sort(a[0])))
    return np.linalg.solve(a, a[1]), np.linalg.eigvalsh(a), spectrum, special.j0(a[2])


@pytest.mark.parametrize("target", ["host", "portable"])
def test_executables_and_pickles_run_in_a_new_process(target, tmp_path):
    a = random((12, 12))
    mj.build({"f": mj.jit(mixed).specialize(a)}, targets=target).save(tmp_path / "f.mjx")
    (tmp_path / "f.pickle").write_bytes(pickle.dumps((mj.jit(mixed).specialize(a), a, mixed(a))))
    printed = run_python(f"""
        import pickle, helpers, mlirjit as mj
        function, a, expected = pickle.load(open("{tmp_path}/f.pickle", "rb"))
        for f in (function, mj.load("{tmp_path}/f.mjx").f):
            helpers.assert_same(f(a), expected, 1e-10)
            print("same")""")
    assert printed.split() == ["same"] * 2
    assert_same(pickle.loads(pickle.dumps(mj.jit(mixed)))(a), mixed(a), 1e-10)


def test_a_missing_library_is_named(tmp_path):
    inverse = mj.jit(lambda a: np.linalg.inv(a)).specialize(np.eye(12))
    mj.build({"f": inverse}).save(tmp_path / "f.mjx")
    printed = run_python(f"""
        import sys, numpy as np, mlirjit as mj
        sys.modules["scipy"] = None
        print(mj.jit(lambda: np.linalg.det(2 * np.eye(3)))(), end=" ")
        print(mj.jit(lambda x: np.median(x))(np.ones(3)))
        try:
            mj.load("{tmp_path}/f.mjx").f(np.eye(3))
        except mj.LinkError as error:
            print(error)""")
    assert printed.startswith("8.0 1.0\n")
    assert "needs LAPACK" in printed
    assert "pip install scipy" in printed


def export(tmp_path, body, *flags):
    (tmp_path / "k.mlir").write_text(
        "func.func @f(%x: memref<?xf64>, %z: memref<?xcomplex<f64>>, %a: memref<?x?xf64>, "
        f"%s: memref<i32>) {{\n%one = arith.constant 1.0 : f64\n{body}\nreturn\n}}"
    )
    return main(["build", str(tmp_path / "k.mlir"), "-o", str(tmp_path / "libk.so"), *flags])


def test_an_export_for_c_sorts_by_itself(tmp_path):
    assert export(tmp_path, '"mlirjit.sort"(%x) : (memref<?xf64>) -> ()') == 0
    x = np.append(random(999), np.nan)[::-1].copy()
    expected, words = np.sort(x), ctypes.c_int64 * 7
    vector, empty = words(0, x.ctypes.data, 0, len(x), 1), words(0, x.ctypes.data, 0, 0, 1)
    matrix = words(0, x.ctypes.data, 0, 0, 0, 0, 1)
    assert ctypes.CDLL(tmp_path / "libk.so").k_f(vector, empty, matrix, empty) == 0
    np.testing.assert_array_equal(x, expected)


def test_an_export_for_c_names_what_it_lacks(tmp_path, capsys):
    fft = '"mlirjit.fft"(%x, %z, %one) : (memref<?xf64>, memref<?xcomplex<f64>>, f64) -> ()'
    assert export(tmp_path, fft) == 1
    assert "needs NumPy" in capsys.readouterr().err
    eigh = '"mlirjit.eigh"(%a, %x, %s) : (memref<?x?xf64>, memref<?xf64>, memref<i32>) -> ()'
    assert export(tmp_path, eigh, "--cc", "cc -nostdlib -Wl,-nostdlib,-z,defs") == 1
    assert "needs LAPACK" in capsys.readouterr().err


@pytest.mark.parametrize("size", [3, 30])
def test_a_singular_matrix_raises(size):
    for function in (
        lambda a: np.linalg.solve(a, a[0]),
        lambda a: np.linalg.inv(a),
        lambda a: np.linalg.cholesky(a),
    ):
        with pytest.raises(np.linalg.LinAlgError):
            mj.jit(function)(np.ones((size, size)))
    agrees(lambda a: (np.linalg.det(a), np.linalg.slogdet(a)), np.ones((size, size)))


def test_a_small_system_in_a_loop_is_inline_and_allocates_nothing():
    def total(a, b):
        s = 0.0
        for i in range(len(a)):
            s += np.linalg.solve(a[i], b[i])[0] + np.linalg.inv(a[i])[1, 2] + np.linalg.det(a[i])
        return s

    def fixed(x):
        s = 0.0
        for value in x:
            a = np.eye(3) + value * np.ones((3, 3))
            s += np.linalg.solve(a, np.cross(a[0], a[1]))[0] + np.linalg.det(a)
        return s

    agrees(total, random((20, 3, 3)), random((20, 3)), rtol=1e-9)
    agrees(jitted := mj.jit(fixed), np.arange(20.0), rtol=1e-9)
    assert not any(word in ir_of(jitted, "llvm") for word in ("lapack", "call ptr @mlirjit_alloc"))


def test_signs_of_factors_are_numpys():
    a = random((6, 4))
    agrees(lambda a: (np.linalg.qr(a), np.linalg.svd(a), np.linalg.eigh(a.T @ a)), a, rtol=1e-9)


def test_real_eigenvalues_come_back_as_numpy_gives_them():
    for a in (np.array([[2.0, 1], [0, 3]]), np.array([[0.0, 1], [-1, 0]])):
        agrees(lambda a: (np.linalg.eigvals(a), np.roots(a[0] + 1)), a)


def test_one_error_lists_every_call_that_cannot_be_compiled():
    def helper(x):
        return statistics.median(x)

    def several(x):
        y = np.array2string(x)
        return np.shares_memory(x, y) + helper(x) + x.tofile("x") + math.sin(x[0])

    with pytest.raises(mj.CompileError) as error:
        mj.jit(several)(np.ones(3))
    for name in ("np.array2string", "np.shares_memory", "statistics.median", "x.tofile"):
        assert f"{name}() cannot be compiled" in str(error.value)
    assert "math.sin()" not in str(error.value)


def test_importing_loads_none_of_it():
    printed = run_python("""
        import sys, mlirjit
        print([x for x in sys.modules if x.startswith(("scipy", "mlirjit._frontend.lib"))])""")
    assert printed == "[]\n"


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("gamma", np.linspace(-30.3, 170.1, 2001)),
        ("gammaln", np.geomspace(1e-300, 1e300, 2001)),
        ("digamma", np.geomspace(1e-30, 1e30, 2001)),
        ("erfinv", np.linspace(-1, 1, 2001)),
        ("ndtri", np.append(np.geomspace(1e-300, 0.5, 1001), np.linspace(0, 1, 1000))),
        ("expit", np.linspace(-800, 800, 2001)),
        ("logit", np.linspace(0, 1, 2001)),
    ],
)
def test_special_functions_keep_their_digits(name, points):
    function = getattr(special, name)
    found = mj.jit(lambda x: function(x))(points)
    np.testing.assert_allclose(found, function(points), rtol=2e-14, atol=1e-300)
