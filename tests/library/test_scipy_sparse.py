"""SciPy's sparse matrices in jitted code, beside SciPy."""

import pickle

import numpy as np
import pytest
from helpers import assert_same, function
from scipy import sparse
from sparse_programs import matrix

import mlirjit as mj

A, X = matrix(7, 5), np.arange(1.0, 36).reshape(7, 5)
KINDS = [sparse.csr_array, sparse.csc_array, sparse.coo_array, sparse.csr_matrix]


def products(a, x):
    return a @ x[0], a.dot(x.T), x[:, 0] @ a, x.T @ a, a.T @ x


def queries(a):
    return a.shape, a.nnz, a.format, a.toarray(), a.diagonal(), a.diagonal(-2), a.T.diagonal(9)


@pytest.mark.parametrize("kind", KINDS)
def test_products_and_queries(kind):
    assert_same(mj.jit(products)(kind(A), X), products(kind(A), X))
    assert_same(mj.jit(queries)(kind(A)), queries(kind(A)))
    transposed = mj.jit(lambda a: a.T)(kind(A))
    assert type(transposed) is type(kind(A).T)
    assert_same((transposed + transposed).toarray(), 2 * A.T)


@pytest.mark.parametrize(
    ("left", "right"), [("f4", "f8"), ("f4", "f4"), ("i1", "i1"), ("?", "?"), ("i4", "c8")]
)
@pytest.mark.parametrize("kind", KINDS[:2])
def test_dtypes(kind, left, right):
    a, x = kind((A * 50).astype(left)), X.astype(right)
    assert_same(mj.jit(lambda a, x: (a @ x[0], a @ x.T))(a, x), (a @ x[0], a @ x.T))


def test_duplicates_add_up():
    a = sparse.csr_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3, 3]), shape=(2, 2))
    assert_same(mj.jit(queries)(a), queries(a))


def test_only_a_matrix_multiplies_with_a_star():
    times = mj.jit(lambda a, x: a * x)
    assert_same(times(sparse.csr_matrix(A), X[0]), A @ X[0])
    with pytest.raises(mj.CompileError):
        times(sparse.csr_array(A), X[0])


def test_mistakes():
    times, a = mj.jit(lambda a, x: a @ x), sparse.csr_array(A)
    with pytest.raises(ValueError, match="dimension mismatch"):
        times(a, np.ones(4))
    with pytest.raises(mj.CompileError, match=r"\.tocsr\(\)"):
        times(a.todia(), X[0])
    with pytest.raises(mj.CompileError, match="only by an array"):
        times(a, a.T)
    a.indices[0] = 99
    with pytest.raises(IndexError):
        times(a, X[0])


def test_a_global_matrix_and_a_gradient():
    a = sparse.csr_array(A)
    slope = mj.grad(lambda x: ((a @ x) ** 2).sum())
    assert_same(slope(X[0]), 2 * A.T @ A @ X[0])
    a.data *= 2
    assert_same(slope(X[0]), 8 * A.T @ A @ X[0])


def dense_copy(levels="i: dense, j: compressed", widths=""):
    t = f"tensor<?x5xf64, #sparse_tensor.encoding<{{map = (i, j) -> ({levels}){widths}}}>>"
    body = f"%r = sparse_tensor.convert %a : {t} to tensor<?x5xf64>\nreturn %r : tensor<?x5xf64>"
    return mj.compile(function(f"%a: {t}", "tensor<?x5xf64>", body)).f


@pytest.mark.parametrize("widths", ["", ", posWidth = 32, crdWidth = 8"])
def test_a_module_takes_one(widths):
    by_rows, by_columns = dense_copy(widths=widths), dense_copy("j: dense, i: compressed", widths)

    @mj.jit
    def both(a, b):
        return by_rows(a) - 3 * by_columns(b)

    given = sparse.csr_array(A), sparse.csc_array(A)
    assert_same(both(*given), -2 * A)
    assert_same(pickle.loads(pickle.dumps(both))(*given), -2 * A)


def test_what_a_module_cannot_take():
    own = dense_copy()
    call = mj.jit(lambda a: own(a))
    with pytest.raises(mj.CompileError, match="in CSR"):
        call(sparse.csc_array(A))
    with pytest.raises(ValueError, match="size 7, and not 5"):
        call(sparse.csr_array(A.T))
    with pytest.raises(ValueError, match="sum_duplicates"):
        call(sparse.csr_array(([1.0, 2.0], [1, 0], [0, 2]), shape=(1, 5)))


@pytest.mark.parametrize("factor", [2, 0.5, np.float64(3)])
@pytest.mark.parametrize("kind", KINDS)
def test_scaling_and_summing(kind, factor):
    def scale(a, factor):
        return factor * a, a * factor, a.sum(), (a * factor).sum()

    a = kind(A.astype(np.float32))
    got, expected = mj.jit(scale)(a, factor), scale(a, factor)
    assert_same(got[2:], expected[2:], rtol=1e-5)
    for own, theirs in zip(got[:2], expected[:2], strict=True):
        assert type(own) is type(theirs)
        assert_same(own.toarray(), theirs.toarray())
        own.data[:] = 0
        own.eliminate_zeros()
    assert_same(a.toarray(), A.astype(np.float32))


def test_a_sum_in_which_duplicates_could_wrap_is_refused():
    with pytest.raises(mj.CompileError, match="narrow integers cannot be summed"):
        mj.jit(lambda a: a.sum())(sparse.csr_array(np.eye(2, dtype=np.int8)))
