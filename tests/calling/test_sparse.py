"""Sparse tensors at the boundary, beside SciPy and NumPy."""

import pickle

import numpy as np
import pytest
from helpers import function, identity
from scipy import sparse
from sparse_programs import ENCODINGS, matrix, matvec, sparse_type

import mlirjit as mj

SCIPY = ["csr", "csc", "coo", "bsr"]


def as_scipy(dense, name):
    return (
        sparse.bsr_array(dense, blocksize=(2, 3))
        if name == "bsr"
        else sparse.coo_array(dense).asformat(name)
    )


@pytest.mark.parametrize("shape", ["?x?", "8x12"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_takes_and_gives_every_format(encoding, shape, either_compile):
    t, dense = sparse_type(encoding, shape), f"tensor<{shape}xf64>"
    body = f"%d = sparse_tensor.convert %a : {t} to {dense} return %a, %d : {t}, {dense}"
    f, a = either_compile(function(f"%a: {t}", f"{t}, {dense}", body)).f, matrix(8, 12)
    for given in [
        *(as_scipy(a, name) for name in [*SCIPY, "dia", "lil", "dok"]),
        sparse.csr_matrix(a),
    ]:
        same, converted = f(given)
        assert same.format == next((name for name in SCIPY if encoding.startswith(name)), "coo")
        np.testing.assert_array_equal(same.toarray(), a)
        np.testing.assert_array_equal(converted, a)
    for given in (a, np.asfortranarray(a), 0 * a):
        for result in f(given):
            assert type(result) is np.ndarray
            np.testing.assert_array_equal(result, given)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_function_of_dense_tensors_returns_a_scipy_matrix(encoding):
    t, dense = sparse_type(encoding, "8x12"), "tensor<8x12xf64>"
    body = f"%s = sparse_tensor.convert %a : {dense} to {t} return %s : {t}"
    result = mj.compile(function(f"%a: {dense}", t, body)).f(a := matrix(8, 12))
    np.testing.assert_array_equal(result.toarray(), a)


@pytest.mark.parametrize(
    "levels",
    [
        "i: compressed, j: dense, k: compressed",
        "k: compressed(nonunique), i: singleton(nonunique), j: singleton",
    ],
)
def test_other_ranks_are_dense_in_python(levels):
    t = f"tensor<?x?x?xi32, #sparse_tensor.encoding<{{map = (i, j, k) -> ({levels})}}>>"
    a = (10 * matrix(6, 20)).astype(np.int32).reshape(6, 4, 5)
    np.testing.assert_array_equal(mj.compile(identity(t)).f(a), a)


def test_two_of_four():
    levels = "i: dense, j floordiv 4: dense, j mod 4: structured[2, 4]"
    t = f"tensor<2x4xf64, #sparse_tensor.encoding<{{map = (i, j) -> ({levels}), crdWidth = 8}}>>"
    f, a = mj.compile(matvec(t, 2, 4)).f, np.array([[0.0, 0, 0, 3], [1, 0, 2, 0]])
    assert f(a, np.arange(4.0), np.zeros(2)).tolist() == [9, 4]
    with pytest.raises(ValueError, match=r"argument 0.*more than 2 of a group of 4"):
        f(a + 1, np.arange(4.0), np.zeros(2))


@pytest.mark.parametrize("name", SCIPY)
def test_matching_widths_are_not_copied(name):
    t = sparse_type(f"{name}32")
    level = "{level = 1 : index}"
    layout = "memref<?xi32, strided<[?], offset: ?>>" if name == "coo" else "memref<?xi32>"
    body = f"""%v = sparse_tensor.values %a : {t} to memref<?xf64>
      %c = sparse_tensor.coordinates %a {level} : {t} to {layout.split(",")[0].rstrip(">")}>
      %p = memref.extract_aligned_pointer_as_index %v : memref<?xf64> -> index
      %q = memref.extract_aligned_pointer_as_index %c : memref<?xi32> -> index
      %x = arith.cmpi eq, %p, %data : index
      %y = arith.cmpi eq, %q, %indices : index
      return %x, %y : i1, i1"""
    f = mj.compile(function(f"%a: {t}, %data: index, %indices: index", "i1, i1", body)).f
    a = as_scipy(matrix(8, 12), name)
    a.sum_duplicates()
    indices = a.col if name == "coo" else a.indices
    assert f(a, a.data.ctypes.data, indices.ctypes.data) == (True, True)


def squares(t):
    return function(f"%a: {t}", t, f"%r = arith.mulf %a, %a : {t} return %r : {t}")


@pytest.mark.parametrize("encoding", ["csr32", "csr", "csc", "coo32", "bsr32"])
def test_duplicates_and_disorder_mean_what_they_do_in_scipy(encoding):
    parts = ([1.0, 2.0, 4.0, 8.0], [2, 0, 2, 1], [0, 3, 4])
    t, x = sparse_type(encoding), np.arange(3.0)
    for make in (sparse.csr_array, lambda *a: sparse.csr_array(*a).tocoo()):
        a = make(tuple(map(np.array, parts)), (2, 3))
        assert mj.compile(squares(t)).f(a).toarray().tolist() == [[4, 0, 25], [0, 64, 0]]
        assert mj.compile(matvec(t)).f(a, x, np.zeros(2)).tolist() == [10, 8]
        assert a.data.tolist() == parts[0]


def test_the_callers_matrix_never_changes():
    t = sparse_type("csr32")
    body = f"""%v = sparse_tensor.values %a : {t} to memref<?xf64>
      %x = arith.constant 7.0 : f64
      memref.store %x, %v[%c0] : memref<?xf64>
      return %a : {t}"""
    a = sparse.csr_array(np.eye(2))
    assert mj.compile(function(f"%a: {t}", t, body)).f(a).data.tolist() == [7, 1]
    assert not np.shares_memory(mj.compile(identity(t)).f(a).data, a.data)
    assert a.data.tolist() == [1, 1]


@pytest.mark.parametrize("program", [matvec, squares])
@pytest.mark.parametrize(
    ("name", "field", "at", "value", "message"),
    [
        ("csr", "indices", 3, 12, "index 12 is out of bounds for size 12"),
        ("csr", "indices", 3, -1, "index -1 is out of bounds"),
        ("csc", "indices", 0, 8, "index 8 is out of bounds for size 8"),
        ("bsr", "indices", 0, 4, "index 4 is out of bounds for size 4"),
        ("coo", "row", 0, 99, "index 99"),
        ("csr", "indptr", 2, 10**6, "never decrease"),
        ("csr", "indptr", 0, 1, "start at 0"),
        ("csr", "indptr", -1, 10**6, "past the end"),
    ],
)
def test_damage_is_found_on_every_call(program, name, field, at, value, message):
    f, a = mj.compile(program(sparse_type(f"{name}32"))).f, as_scipy(matrix(8, 12), name)
    others = (np.ones(12), np.zeros(8)) if program is matvec else ()
    f(a, *others)
    getattr(a, field)[at] = value
    with pytest.raises(ValueError, match=rf"argument 0 \(%a\).*{message}"):
        f(a, *others)


def test_wrong_arguments():
    f = mj.compile(identity(sparse_type("bsr", "?x12"))).f
    for given, error, message in [
        (sparse.csr_array(np.ones((2, 12), "f4")), TypeError, "dtype float64"),
        (sparse.csr_array(np.ones((2, 9))), ValueError, r"shape \(\?, 12\)"),
        (np.ones((3, 12)), ValueError, "a multiple of 2 along axis 0"),
        ([1], TypeError, "a scipy.sparse matrix or an array"),
    ]:
        with pytest.raises(error, match=message):
            f(given)
    narrow = sparse_type("csr32").replace("32", "8")
    with pytest.raises(OverflowError, match=r"positions of 8 bits.*300"):
        mj.compile(identity(narrow)).f(sparse.csr_array(np.ones((30, 10))))


def test_a_huge_matrix_stays_sparse_when_saved_and_pickled():
    module, n = mj.compile(matvec(sparse_type("csr"))), 200_000
    a, x, y = 2 * sparse.eye_array(n, format="csr"), np.arange(n, dtype=float), np.empty(n)
    for copy in (
        module,
        pickle.loads(pickle.dumps(module)),
        mj.load(mj.build(module), target="portable"),
    ):
        assert copy.f(a, x=x, y=np.ones(n), out=y) is y
        np.testing.assert_array_equal(y, 2 * x + 1)


def test_another_modules_function_takes_a_sparse_tensor():
    t = sparse_type("csr")
    library = mj.compile(squares(t))
    source = f"func.func private @g({t}) -> {t}\n" + function(
        f"%a: {t}", t, f"%r = call @g(%a) : ({t}) -> {t} return %r : {t}"
    )
    assert mj.compile(source, symbols={"g": library.f}).f(3 * sparse.eye_array(2)).sum() == 18


@pytest.mark.parametrize("shape", ["?x?", "4x7"])
def test_sizes_must_be_whole_blocks(shape):
    t, dense = sparse_type("bsr", shape), f"tensor<{shape}xf64>"
    body = f"%s = sparse_tensor.convert %a : {dense} to {t} return %s : {t}"
    f = mj.compile(function(f"%a: {dense}", t, body)).f
    with pytest.raises(ValueError, match="size 1 is 7, but must be a multiple of the block's 3"):
        f(np.ones((4, 7)))
