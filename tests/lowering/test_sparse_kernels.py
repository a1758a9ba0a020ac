"""Textbook sparse kernels in each encoding, beside NumPy."""

import numpy as np
import pytest
from helpers import function
from scipy import sparse
from sparse_programs import DENSE, matrix, sampled_product, sparse_type, times_matrix, times_vector

import mlirjit as mj

A, B, X = matrix(6, 12), matrix(6, 12, 1), matrix(12, 6, 2, density=1)
ENCODINGS = ["csr32", "csc", "coo", "coo_interleaved", "bsr", "dcsr", "rows"]
SAME = "affine_map<(i, j) -> (i, j)>"


def generic(t, result, body, count=1, maps=None):
    """An elementwise op on `count` matrices, whose elements are %x0, %x1 and so on."""
    names, types = ", ".join(f"%a{i}" for i in range(count)), ", ".join([t] * count)
    arguments = "".join(f"%x{i}: f64, " for i in range(count))
    text = f"""%m = tensor.dim %a0, %c0 : {t}
      %n = tensor.dim %a0, %c1 : {t}
      %zero = arith.constant 0.0 : f64
      %two = arith.constant 2.0 : f64
      %e = tensor.empty({"%n, %m" if maps else "%m, %n"}) : {result}
      %r = linalg.generic {{indexing_maps = [{maps or ", ".join([SAME] * (count + 1))}],
          iterator_types = ["parallel", "parallel"]}} ins({names} : {types}) outs(%e : {result}) {{
      ^bb0({arguments}%o: f64):
        {body}
        linalg.yield %v : f64
      }} -> {result}
      return %r : {result}"""
    return function(", ".join(f"%a{i}: {t}" for i in range(count)), result, text)


def sddmm(t, result):
    zeros = f"%e = tensor.empty(%m, %n) : {result}"
    if result == DENSE:
        zeros = f"""%z = arith.constant 0.0 : f64 %n0 = tensor.empty(%m, %n) : {DENSE}
          %e = linalg.fill ins(%z : f64) outs(%n0 : {DENSE}) -> {DENSE}"""
    maps = ", ".join(f"affine_map<(i, j, k) -> ({x})>" for x in ("i, j", "i, k", "k, j", "i, j"))
    body = f"""%m = tensor.dim %s, %c0 : {t}
      %n = tensor.dim %s, %c1 : {t}
      {zeros}
      %r = linalg.generic {{indexing_maps = [{maps}],
          iterator_types = ["parallel", "parallel", "reduction"]}}
          ins(%s, %a, %b : {t}, {DENSE}, {DENSE}) outs(%e : {result}) {{
      ^bb0(%w: f64, %x: f64, %y: f64, %o: f64):
        %p = arith.mulf %x, %y : f64
        %q = arith.mulf %w, %p : f64
        %v = arith.addf %o, %q : f64
        linalg.yield %v : f64
      }} -> {result}
      return %r : {result}"""
    return function(f"%s: {t}, %a: {DENSE}, %b: {DENSE}", result, body)


def in_place(t):
    """The argument is an output, and is then used again."""
    body = f"""%d = linalg.generic {{indexing_maps = [{SAME}],
          iterator_types = ["parallel", "parallel"]}}
          outs(%a : {t}) {{
      ^bb0(%x: f64):
        %v = math.absf %x : f64
        %w = arith.mulf %x, %v : f64
        linalg.yield %w : f64
      }} -> {t}
      %r = arith.addf %d, %a : {t}
      return %r : {t}"""
    return function(f"%a: {t}", t, body)


def one_op(encoding, op, shape, is_sparse=True, count=1):
    """`op` names its operand's type {t}, and its result's {r}."""
    t = sparse_type(encoding, "6x12")
    r = sparse_type(encoding, shape) if is_sparse else f"tensor<{shape}xf64>"
    parameters = ", ".join(f"%{name}: {t}" for name in "ab"[:count])
    return function(parameters, r, f"{op.format(t=t, r=r)} return %r : {r}")


SELECT = """%v = sparse_tensor.select %x0 : f64 {
  ^bb0(%y: f64): %keep = arith.cmpf ogt, %y, %zero : f64 sparse_tensor.yield %keep : i1 }"""
UNARY = """%v = sparse_tensor.unary %x0 : f64 to f64
  present = { ^bb0(%y: f64): %w = arith.addf %y, %two : f64 sparse_tensor.yield %w : f64 }
  absent = {}"""
UNION = """%v = sparse_tensor.binary %x0, %x1 : f64, f64 to f64
  overlap = { ^bb0(%p: f64, %q: f64): %w = arith.subf %p, %q : f64 sparse_tensor.yield %w : f64 }
  left = identity
  right = { ^bb0(%q: f64): %w = arith.negf %q : f64 sparse_tensor.yield %w : f64 }"""
RESHAPE = """%s = arith.constant dense<[12, 6]> : tensor<2xindex>
  %r = tensor.reshape %a(%s) : ({t}, tensor<2xindex>) -> {r}"""
PAD = """%z = arith.constant 0.0 : f64
  %r = tensor.pad %a low[2, 0] high[0, 3] {{
  ^bb0(%i: index, %j: index): tensor.yield %z : f64 }} : {t} to {r}"""
EXPAND = "%r = tensor.expand_shape %a [[0], [1, 2]] output_shape [6, 3, 4] : {t} into {r}"
JOIN = "%r = sparse_tensor.concatenate %a, %b {{dimension = 1 : index}} : {t}, {t} to {r}"
SLICE = "%r = tensor.extract_slice %a[1, 2] [2, 3] [2, 3] : {t} to {r}"
TRANSPOSED = f"{SAME}, affine_map<(i, j) -> (j, i)>"

KERNELS = {
    "matvec": (lambda e, t: times_vector(t), (A, X[:, 0]), A @ X[:, 0]),
    "matmul": (lambda e, t: times_matrix(t), (A, X), A @ X),
    "dense times sparse": (lambda e, t: times_matrix(DENSE, t), (X, A), X @ A),
    "sparse times sparse": (lambda e, t: times_matrix(t, t, t), (A, B.T), A @ B.T),
    "sparse times sparse, dense": (lambda e, t: times_matrix(t, t), (A, B.T), A @ B.T),
    "sampled": (lambda e, t: sampled_product(t, t), (A, B, X @ B), A * (B @ X @ B)),
    "sampled, dense": (lambda e, t: sampled_product(t, DENSE), (A, B, X @ B), A * (B @ X @ B)),
    "sddmm": (lambda e, t: sddmm(t, t), (A, B, X @ B), A * (B @ X @ B)),
    "sddmm, dense": (lambda e, t: sddmm(t, DENSE), (A, B, X @ B), A * (B @ X @ B)),
    "scale": (lambda e, t: generic(t, t, "%v = arith.mulf %x0, %two : f64"), (A,), 2 * A),
    "in place": (lambda e, t: in_place(t), (A,), A * abs(A) + A),
    "add": (lambda e, t: generic(t, t, "%v = arith.addf %x0, %x1 : f64", 2), (A, B), A + B),
    "add, dense": (
        lambda e, t: generic(t, DENSE, "%v = arith.addf %x0, %x1 : f64", 2),
        (A, B),
        A + B,
    ),
    "multiply": (lambda e, t: generic(t, t, "%v = arith.mulf %x0, %x1 : f64", 2), (A, B), A * B),
    "divide": (
        lambda e, t: generic(t, DENSE, "%w = math.exp %x1 : f64 %v = arith.divf %x0, %w : f64", 2),
        (A, B),
        A / np.exp(B),
    ),
    "exp": (lambda e, t: generic(t, t, "%v = math.exp %x0 : f64"), (A,), np.exp(A)),
    "maximum": (
        lambda e, t: generic(t, t, "%v = arith.maximumf %x0, %x1 : f64", 2),
        (A, B),
        np.maximum(A, B),
    ),
    "transpose": (
        lambda e, t: generic(t, t, "%v = arith.negf %x0 : f64", maps=TRANSPOSED),
        (A,),
        -A.T,
    ),
    "select": (lambda e, t: generic(t, t, SELECT), (A,), np.maximum(A, 0)),
    "union": (lambda e, t: generic(t, t, UNION, 2), (A, B), A - B),
    "slice": (lambda e, t: one_op(e, SLICE, "2x3"), (A,), A[1:5:2, 2:11:3]),
    "slice, dense": (lambda e, t: one_op(e, SLICE, "2x3", False), (A,), A[1:5:2, 2:11:3]),
    "reshape": (lambda e, t: one_op(e, RESHAPE, "12x6"), (A,), A.reshape(12, 6)),
    "collapse": (
        lambda e, t: one_op(
            e, "%r = tensor.collapse_shape %a [[0, 1]] : {t} into {r}", "72", False
        ),
        (A,),
        A.ravel(),
    ),
    "expand": (lambda e, t: one_op(e, EXPAND, "6x3x4", False), (A,), A.reshape(6, 3, 4)),
    "concatenate": (lambda e, t: one_op(e, JOIN, "6x24", count=2), (A, B), np.hstack([A, B])),
    "concat": (
        lambda e, t: one_op(
            e, "%r = tensor.concat dim(0) %a, %b : ({t}, {t}) -> {r}", "12x12", count=2
        ),
        (A, B),
        np.vstack([A, B]),
    ),
    "pad": (lambda e, t: one_op(e, PAD, "8x15"), (A,), np.pad(A, [(2, 0), (0, 3)])),
    "extract": (
        lambda e, t: function(
            f"%a: {t}", "f64", f"%r = tensor.extract %a[%c1, %c0] : {t} return %r : f64"
        ),
        (X,),
        X[1, 0],
    ),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", KERNELS)
def test_kernel(name, encoding):
    make, arguments, expected = KERNELS[name]
    f = mj.compile(make(encoding, sparse_type(encoding)), opt_level=1).f
    np.testing.assert_allclose(f(*arguments), expected, rtol=1e-14)


@pytest.mark.parametrize("encoding", ["csr", "coo"])
def test_unary_sees_only_what_is_stored(encoding):
    t = sparse_type(encoding)
    np.testing.assert_array_equal(mj.compile(generic(t, t, UNARY)).f(A), A + 2 * (A != 0))


@pytest.mark.parametrize("encoding", ["csr32", "csc", "bsr32"])
def test_threads_change_no_bit_and_nothing_is_made_dense(encoding, threads):
    n, t, generator = 120_000, sparse_type(encoding), np.random.default_rng(0)
    s = sparse.random_array((n, n), density=2 / n, format="csr", rng=generator)
    x = generator.standard_normal((n, 5))
    rows, columns = s.tocoo().coords
    for source, arguments, expected in [
        (times_vector(t), (s, x[:, 0]), s @ x[:, 0]),
        (times_matrix(t), (s, x), s @ x),
        (sampled_product(t, t), (s, x, x.T), s.data * (x[rows] * x[columns]).sum(1)),
    ]:
        f, results = mj.compile(source).f, []
        for count in (1, 3):
            threads(count)
            result = f(*arguments)
            results.append(result.tocsr()[rows, columns] if sparse.issparse(result) else result)
        np.testing.assert_array_equal(*results)
        np.testing.assert_allclose(results[0], expected, atol=1e-12)


def test_sort_needs_no_sparse_tensor():
    body = """sparse_tensor.sort hybrid_quick_sort %n, %keys jointly %values
      {perm_map = affine_map<(i) -> (i)>} : memref<?xi32> jointly memref<?xf64>
      return"""
    f = mj.compile(function("%n: index, %keys: memref<?xi32>, %values: memref<?xf64>", "", body)).f
    keys = np.random.default_rng(0).permutation(1000).astype(np.int32)
    f(1000, keys, values := keys / 2)
    assert keys.tolist() == list(range(1000)) == (2 * values).tolist()
    with pytest.raises(IndexError):
        f(1001, keys, values)


def test_assembled_positions_are_checked():
    t, v = sparse_type("csr", "2x2"), "tensor<2xf64>"
    body = f"""%a = sparse_tensor.assemble (%p, %c), %v
        : (tensor<3xindex>, tensor<2xindex>), {v} to {t}
      %r = linalg.matvec ins(%a, %v : {t}, {v}) outs(%v : {v}) -> {v}
      return %r : {v}"""
    f = mj.compile(function(f"%p: tensor<3xindex>, %c: tensor<2xindex>, %v: {v}", v, body)).f
    columns, values = np.array([1, 0]), np.array([2.0, 3.0])
    assert f(np.array([0, 1, 2]), columns, values).tolist() == [8, 9]
    for positions in ([0, 9, 2], [-1, 1, 2]):
        with pytest.raises(IndexError):
            f(np.array(positions), columns, values)


@pytest.mark.parametrize("encoding", ["csr32", "csc"])
def test_a_large_product_of_sparse_matrices(encoding, threads):
    t, generator = sparse_type(encoding), np.random.default_rng(0)
    f = mj.compile(times_matrix(t, t, t)).f
    for m, k, n in [(3000, 500, 900), (70, 40, 600_000), (0, 3, 2), (2, 0, 0)]:
        a, b = (
            sparse.random_array(
                shape, density=min(1, 30 / max(*shape, 1)), format="csr", rng=generator
            )
            for shape in [(m, k), (k, n)]
        )
        threads(3)
        product = f(a, b)
        assert product.shape == (m, n) and product.has_canonical_format
        np.testing.assert_allclose((product - a @ b).data, 0, atol=1e-13)


def test_a_product_too_large_for_its_positions():
    t = sparse_type("csr32").replace("posWidth = 32", "posWidth = 8")
    column = sparse.csr_array(np.ones((20, 1)))
    with pytest.raises(OverflowError, match="400 does not fit"):
        mj.compile(times_matrix(t, t, t)).f(column, column.T)


@pytest.mark.parametrize("encoding", ["csr", "csc", "coo"])
def test_results_that_are_sparse_vectors(encoding):
    t = sparse_type(encoding)
    v = "tensor<?xf64, #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>>"
    body = f"""%n = tensor.dim %a, %c1 : {t}
      %all = tensor.collapse_shape %a [[0, 1]] : {t} into {v}
      %row = tensor.extract_slice %a[1, 0] [1, %n] [1, 1] : {t} to {v}
      %r = tensor.concat dim(0) %row, %all : ({v}, {v}) -> {v}
      return %r : {v}"""
    assert mj.compile(function(f"%a: {t}", v, body)).f(A).tolist() == [*A[1], *A.ravel()]


def test_a_slice_encoding_with_dynamic_offsets():
    t, v, axis = sparse_type("csr"), "tensor<?xf64>", "#sparse_tensor<slice(?, ?, ?)>"
    s = t.replace("(i, j)", f"(i: {axis}, j: {axis})")
    body = f"""%s = tensor.extract_slice %a[%i, %j] [%n, %n] [%c1, %c1] : {t} to {s}
      %r = linalg.matvec ins(%s, %x : {s}, {v}) outs(%x : {v}) -> {v}
      return %r : {v}"""
    f = mj.compile(function(f"%a: {t}, %i: index, %j: index, %n: index, %x: {v}", v, body)).f
    for i, j in [(0, 0), (2, 0), (1, 7)]:
        np.testing.assert_array_equal(f(A, i, j, 4, np.ones(4)), A[i : i + 4, j : j + 4].sum(1) + 1)


def narrow(positions, coordinates, element="f64"):
    levels = "map = (i, j) -> (i: dense, j: compressed)"
    encoding = f"{levels}, posWidth = {positions}, crdWidth = {coordinates}"
    return f"tensor<?x?x{element}, #sparse_tensor.encoding<{{{encoding}}}>>"


def converting(source, result):
    body = f"%r = sparse_tensor.convert %a : {source} to {result}\nreturn %r : {result}"
    return mj.compile(function(f"%a: {source}", result, body)).f


def adding(t):
    body = f"%r = arith.addf %a, %b : {t}\nreturn %r : {t}"
    return mj.compile(function(f"%a: {t}, %b: {t}", t, body)).f


def test_narrow_positions_and_coordinates_are_unsigned():
    a, t = np.zeros((2, 250)), narrow(8, 8)
    a[0, 10:], a[1, 249] = np.arange(1, 241), 7
    np.testing.assert_array_equal(converting(DENSE, t)(a).toarray(), a)
    np.testing.assert_array_equal(converting(t, narrow(32, 64))(a), a)
    np.testing.assert_array_equal(adding(t)(a, a), 2 * a)


def test_what_does_not_fit_a_narrow_width_is_a_fault():
    even = np.arange(300.0)[None] % 2
    for call in (
        lambda: adding(narrow(8, 32))(even, 1 - even),
        lambda: converting(DENSE, narrow(8, 32))(even + 1),
        lambda: converting(narrow(32, 32), narrow(8, 32))(even + 1),
    ):
        with pytest.raises(OverflowError, match="does not fit"):
            call()


@pytest.mark.parametrize("result", ["i32", "index"])
def test_a_conversion_of_elements_keeps_their_signs(result):
    a = np.int8([[0, -3], [100, 0]])
    converted = converting(narrow(8, 8, "i8"), narrow(16, 16, result))(a)
    assert converted.tolist() == a.tolist()
    back = converting(narrow(16, 16, result), narrow(8, 8, "i8"))(converted + 256)
    assert back.tolist() == a.tolist()


def test_rows_that_are_inserted_out_of_order_are_an_error():
    t = narrow(32, 32).replace("?", "3")
    body = f"""%e = tensor.empty() : {t}
      %a = tensor.insert %v into %e[%i, %j] : {t}
      %b = tensor.insert %v into %a[%j, %i] : {t}
      %r = sparse_tensor.load %b hasInserts : {t}
      return %r : {t}"""
    f = mj.compile(function("%i: index, %j: index, %v: f64", t, body)).f
    assert f(1, 2, 5).toarray().tolist() == [[0, 0, 0], [0, 0, 5], [0, 5, 0]]
    for i, j in [(2, 1), (2, 0), (1, 0)]:
        with pytest.raises(ValueError, match="not inserted in the order"):
            f(i, j, 5)
