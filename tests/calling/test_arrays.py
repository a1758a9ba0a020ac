import array
import ctypes
import gc
import weakref

import ml_dtypes
import numpy as np
import pytest
from helpers import STRIDED_1D, STRIDED_2D, axpy, function, identity, random, read_only
from hypothesis import given
from hypothesis import strategies as st

import mlirjit as mj

DTYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "ui8": np.uint8,
    "i16": np.int16,
    "si32": np.int32,
    "i64": np.int64,
    "index": np.int64,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f32": np.float32,
    "f64": np.float64,
    "complex<f32>": np.complex64,
    "complex<f64>": np.complex128,
}


def copy(source, target):
    return function(
        f"%x: {source}, %y: {target}", "", f"memref.copy %x, %y : {source} to {target}\nreturn"
    )


class DLPackOnly:
    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)


class OldDLPack(DLPackOnly):
    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()


@pytest.mark.parametrize(("element", "dtype"), DTYPES.items())
def test_each_element_type(either_compile, element, dtype):
    strided = f"memref<?x{element}, strided<[?], offset: ?>>"
    x, y = np.array([0, 1, 2, 0, 3, 0]).astype(dtype), np.zeros(3, dtype)
    module = either_compile(
        copy(strided, f"memref<3x{element}>") + identity(f"tensor<?x{element}>").replace("@f", "@g")
    )
    module.f(x[::-2], y)
    np.testing.assert_array_equal(y, x[::-2])
    np.testing.assert_array_equal(module.g(x), x, strict=True)


def test_signless_takes_either_sign_and_a_sign_is_kept():
    f = mj.compile(identity("tensor<?xi64>")).f
    for dtype in (np.int64, np.uint64, np.longlong, np.ulonglong):
        np.testing.assert_array_equal(f(np.arange(3, dtype=dtype)), np.arange(3), strict=True)
    with pytest.raises(TypeError, match="expected dtype uint8"):
        mj.compile(identity("tensor<?xui8>")).f(np.zeros(1, np.int8))


def test_any_view_of_a_strided_memref(either_compile):
    f = either_compile(copy(STRIDED_2D, STRIDED_2D)).f
    steps = st.sampled_from([-3, -1, 1, 2])

    @given(steps, steps, st.integers(0, 40), st.booleans(), st.booleans())
    def check(row_step, column_step, length, transposes, reverses):
        x = random((40, 37))[:length][::row_step, ::column_step]
        x = x.T if transposes else x
        y = np.zeros(x.shape)[:, :: -1 if reverses else 1]
        f(x, y)
        np.testing.assert_array_equal(y, x)

    check()


def test_loop_over_reversed_views():
    x, y = random(100), random(200, seed=1)
    expected = y.copy()
    expected[::-2] += 2 * x[::-1]
    mj.compile(axpy(STRIDED_1D)).axpy(2.0, x[::-1], y[::-2])
    np.testing.assert_array_equal(y, expected)


def test_static_strides_and_offset(either_compile):
    f = either_compile(copy("memref<2x3xf64, strided<[1, 4], offset: 5>>", "memref<2x3xf64>")).f
    x, y = random((3, 4)).T[:2], np.zeros((2, 3))
    f(x, y)
    np.testing.assert_array_equal(y, x)
    with pytest.raises(ValueError, match=r"expected strides of \(1, 4\) elements"):
        f(y, y)


@pytest.mark.parametrize("shape", [(), (0,), (3,), (2, 0, 3), (2, 3, 4)])
@pytest.mark.parametrize("kind", ["memref", "tensor"])
def test_unranked(either_compile, kind, shape):
    x = random(shape).T
    np.testing.assert_array_equal(either_compile(identity(f"{kind}<*xf64>")).f(x), x, strict=True)


def test_unranked_cast_checks_rank_and_layout():
    body = """%m = memref.cast %x : memref<*xf64> to memref<?xf64>
              %v = memref.load %m[%c1] : memref<?xf64>
              return %v : f64"""
    f = mj.compile(function("%x: memref<*xf64>", "f64", body)).f
    assert f(np.arange(4.0)) == 1
    with pytest.raises(ValueError, match="the rank is 2, expected 1"):
        f(np.ones((2, 2)))
    with pytest.raises(ValueError, match="stride 0 is 2, expected 1"):
        f(np.arange(4.0)[::2])


def test_rank_zero_and_empty(either_compile):
    y = np.zeros(())
    either_compile(copy("memref<f64>", "memref<f64>")).f(np.float64(3), y)
    assert y == 3
    result = either_compile(identity("tensor<f32>")).f(0.5)
    np.testing.assert_array_equal(result, np.array(0.5, np.float32), strict=True)
    assert either_compile(identity("tensor<?x3xf64>")).f(np.empty((0, 3))).shape == (0, 3)


@pytest.mark.parametrize(
    "wrap",
    [
        memoryview,
        DLPackOnly,
        mj.MemRef,
        lambda y: (ctypes.c_double * 3).from_buffer(y),
        lambda y: y.view(np.recarray),
    ],
)
def test_every_door_is_zero_copy(either_compile, wrap):
    y = np.ones(3)
    either_compile(axpy()).axpy(2.0, array.array("d", [1, 2, 3]), wrap(y))
    np.testing.assert_array_equal(y, [3, 5, 7])


def test_jax_arrays_are_read_only_inputs():
    jnp = pytest.importorskip("jax.numpy")
    for element, dtype in (("f32", jnp.float32), ("bf16", jnp.bfloat16)):
        f = mj.compile(copy(f"memref<?x{element}>", f"memref<?x{element}>")).f
        x, y = jnp.arange(4, dtype=dtype), np.zeros(4, dtype)
        f(x, y)
        np.testing.assert_array_equal(y, np.arange(4))
        with pytest.raises(ValueError, match="read-only"):
            f(y, x)


@pytest.mark.parametrize(
    ("y", "error", "message"),
    [
        (np.zeros((2, 3), np.float32), TypeError, "expected dtype float64.*got float32"),
        (np.zeros((2, 3), np.int64), TypeError, "expected dtype float64.*got int64"),
        (np.zeros((2, 3), ">f8"), TypeError, "byte order"),
        (np.zeros(6), ValueError, "expected rank 2.*got rank 1"),
        (np.zeros((2, 4)), ValueError, r"expected shape \(\?, 3\).*got \(2, 4\)"),
        (np.zeros(49, np.uint8)[1:].view(float).reshape(2, 3), ValueError, "aligned"),
        (np.zeros((3, 2)).T, ValueError, r"C-contiguous.*ascontiguousarray.*strided<\[\?, \?\]"),
        (read_only(np.zeros((2, 3))), ValueError, "read-only"),
        (DLPackOnly(read_only(np.zeros((2, 3)))), ValueError, "read-only"),
        (OldDLPack(np.zeros((2, 3))), ValueError, "read-only"),
        ([[0.0] * 3] * 2, TypeError, "expected an array.*got list"),
        (None, TypeError, "got NoneType"),
    ],
)
def test_wrong_array_is_refused_by_name(either_compile, y, error, message):
    f = either_compile(copy("memref<?x3xf64>", "memref<?x3xf64>")).f
    with pytest.raises(error, match=r"f\(\) argument 1 \(%y\): .*" + message):
        f(np.ones((2, 3)), y)


def test_strides_must_be_whole_elements():
    fields = np.zeros(4, [("z", complex), ("weight", float)])
    with pytest.raises(ValueError, match="whole elements"):
        mj.compile(identity("memref<?xcomplex<f64>, strided<[?], offset: ?>>")).f(fields["z"])


def test_a_write_is_seen_through_views_branches_and_calls():
    source = """
    func.func private @clear(%m: memref<1xf64, strided<[1], offset: 1>>) {
      %zero = arith.constant 0.0 : f64
      linalg.fill ins(%zero : f64) outs(%m : memref<1xf64, strided<[1], offset: 1>>)
      return
    }
    func.func @f(%c: i1, %a: memref<2xf64>, %b: memref<2xf64>, %only_read: memref<2xf64>) {
      memref.copy %only_read, %a : memref<2xf64> to memref<2xf64>
      %m = scf.if %c -> memref<2xf64> { scf.yield %a : memref<2xf64> }
           else { scf.yield %b : memref<2xf64> }
      %v = memref.subview %m[1] [1] [1] : memref<2xf64> to memref<1xf64, strided<[1], offset: 1>>
      call @clear(%v) : (memref<1xf64, strided<[1], offset: 1>>) -> ()
      return
    }"""
    f, a, b = mj.compile(source).f, np.zeros(2), np.ones(2)
    f(False, a, b, read_only(np.array([5.0, 6.0])))
    assert (a.tolist(), b.tolist()) == ([5, 6], [1, 0])
    with pytest.raises(ValueError, match=r"argument 2 \(%b\).*read-only"):
        f(True, a, read_only(b), a)


def test_a_tensor_takes_any_layout_and_never_changes(either_compile):
    body = """%nine = arith.constant 9.0 : f64
              %r = tensor.insert %nine into %t[%c0, %c1] : tensor<?x?xf64>
              return %r : tensor<?x?xf64>"""
    argument = "%t: tensor<?x?xf64> {bufferization.writable = true}"
    f = either_compile(function(argument, "tensor<?x?xf64>", body)).f
    x = random((3, 4))
    for view in (x, x.T, x[::-1, ::2], read_only(x), np.broadcast_to(x[0], (2, 4))):
        expected = view.copy()
        expected[0, 1] = 9
        np.testing.assert_array_equal(f(view), expected)
    np.testing.assert_array_equal(x, random((3, 4)))


def test_a_contiguous_tensor_is_not_copied():
    body = """%m = bufferization.to_buffer %t read_only : tensor<?xf64> to memref<?xf64>
              %p = memref.extract_aligned_pointer_as_index %m : memref<?xf64> -> index
              return %p : index"""
    x = np.ones(5)
    assert mj.compile(function("%t: tensor<?xf64>", "index", body)).f(x) == x.ctypes.data


def test_a_tensor_keeps_its_value_when_an_output_overlaps_it(either_compile):
    body = """%a = tensor.extract %t[%c0] : tensor<2xf64>
              memref.store %a, %m[%c1] : memref<2xf64>
              %b = tensor.extract %t[%c1] : tensor<2xf64>
              memref.store %b, %m[%c0] : memref<2xf64>
              return"""
    x = np.array([1.0, 2.0])
    either_compile(function("%t: tensor<2xf64>, %m: memref<2xf64>", "", body)).f(x, x)
    assert x.tolist() == [2, 1]


def test_a_promise_of_alignment_that_the_array_breaks():
    body = """%a = memref.assume_alignment %m, 64 : memref<16xf32>
              %whole = vector.type_cast %a : memref<16xf32> to memref<vector<16xf32>>
              %v = memref.load %whole[] : memref<vector<16xf32>>
              %w = arith.addf %v, %v : vector<16xf32>
              memref.store %w, %whole[] : memref<vector<16xf32>>
              return"""
    f = mj.compile(function("%m: memref<16xf32>", "", body)).f
    for start in (0, 1):
        x = np.ones(17, np.float32)[start : start + 16]
        f(x)
        assert x.tolist() == [2] * 16


def test_vectors_travel_as_arrays():
    body = """%m = arith.cmpf ogt, %a, %b : vector<2x3xf32>
              return %m : vector<2x3xi1>"""
    f = mj.compile(function("%a: vector<2x3xf32>, %b: vector<2x3xf32>", "vector<2x3xi1>", body)).f
    a, b = random((2, 3), np.float32), random((2, 3), np.float32, seed=1)
    np.testing.assert_array_equal(f(a, b), a > b, strict=True)


def test_memref_describes_an_array():
    x = random((4, 6))[1:, ::-2]
    memref = mj.MemRef(x)
    assert (memref.pointer, memref.offset) == (x.ctypes.data, 0)
    assert (memref.sizes, memref.strides, memref.dtype) == ((3, 3), (6, -2), np.float64)
    for view in (np.asarray(memref), np.from_dlpack(memref), np.asarray(memoryview(memref))):
        assert np.shares_memory(view, x)
        np.testing.assert_array_equal(view, x)
    halves = np.ones(3, ml_dtypes.bfloat16)
    assert np.shares_memory(np.asarray(mj.MemRef(halves)), halves)


def test_memref_of_foreign_memory_keeps_its_owner():
    owner = (ctypes.c_double * 6)(*range(6))
    alive = weakref.ref(owner)
    memref = mj.MemRef.from_address(ctypes.addressof(owner), (3, 2), "f8", (1, 3), owner=owner)
    result = mj.compile(identity(STRIDED_2D)).f(memref)
    del owner, memref
    gc.collect()
    assert result.tolist() == [[0, 3], [1, 4], [2, 5]]
    assert alive() is not None
    del result
    assert alive() is None


@pytest.mark.parametrize(
    "arguments", [(0, (2,), float), (8, (-1,), float), (8, (2,), float, (1, 1)), (8, (2,), object)]
)
def test_memref_refuses_nonsense(arguments):
    with pytest.raises((ValueError, TypeError)):
        mj.MemRef.from_address(*arguments)
