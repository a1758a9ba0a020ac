"""Programs that upstream's tools have lowered, with MLIR's C interface."""

import ctypes
import subprocess

import numpy as np
import pytest
from helpers import STRIDED_1D, axpy, function, random, read_only, resident_megabytes, tool

import mlirjit as mj

PASSES = [
    "--one-shot-bufferize=bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map",
    "--convert-linalg-to-loops",
    "--llvm-request-c-wrappers",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]
MATMUL = """!m = memref<8x8xf32>
func.func @f(%a: !m, %b: !m, %c: !m) { linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m) return }"""
TENSORS = """!t = tensor<?x3xf64>
func.func @f(%x: !t, %k: i32) -> (!t, i32, !t) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !t
  %e = tensor.empty(%n) : !t
  %r = linalg.add ins(%x, %x : !t, !t) outs(%e : !t) -> !t
  return %r, %k, %x : !t, i32, !t
}"""


@pytest.fixture(params=["LLVM dialect", "LLVM IR", "optimised LLVM IR"])
def lower(request):
    def run(source):
        text = subprocess.check_output([tool("mlir-opt"), *PASSES], input=source, text=True)
        if request.param == "LLVM dialect":
            return text
        command = [tool("mlir-translate"), "--mlir-to-llvmir"]
        text = subprocess.check_output(command, input=text, text=True)
        if request.param == "LLVM IR":
            return text
        return subprocess.check_output([tool("opt"), "-O2", "-S"], input=text, text=True)

    return run


@pytest.mark.parametrize("name", ["axpy", "_mlir_ciface_axpy"])
def test_arrays_pass_as_descriptors(lower, name):
    f, x, y = mj.compile(lower(axpy()))[name], np.arange(4.0), np.ones(4)
    f(2.0, read_only(x), mj.MemRef.from_address(y.ctypes.data, (4,), y.dtype, owner=y))
    assert y.tolist() == [1, 3, 5, 7]
    for wrong, error, message in [
        (np.ones(4, "f4"), TypeError, "dtype float64"),
        (np.ones((2, 2)), ValueError, "rank 1"),
        (np.ones(8)[::2], ValueError, "C-contiguous"),
        (read_only(y), ValueError, "writable"),
    ]:
        with pytest.raises(error, match=message):
            f(2.0, x, wrong)


def test_a_strided_memref_takes_a_view(lower):
    x, y = np.arange(4.0), np.zeros(8)
    mj.compile(lower(axpy(STRIDED_1D))).axpy(1.0, x[::-1], y[::2])
    assert y[::2].tolist() == [3, 2, 1, 0]


def test_a_static_shape_is_checked_as_far_as_the_loops_show_it(lower):
    f, a, c = mj.compile(lower(MATMUL)).f, random((8, 8), "f4"), np.zeros((8, 8), "f4")
    f(a, a, c)
    np.testing.assert_allclose(c, a @ a, atol=1e-5)
    with pytest.raises(ValueError, match=r"argument 1.*at least 64 elements"):
        f(a, a[:7], c)


@pytest.mark.parametrize("name", ["f", "_mlir_ciface_f"])
def test_results_are_arrays_and_are_freed(lower, name):
    f, x = mj.compile(lower(TENSORS))[name], random((100_000, 3))
    doubled, k, same = f(x, 7)
    assert k == 7 and (doubled == 2 * x).all() and (same == x).all()
    before = resident_megabytes()
    for _ in range(50):
        f(x, 7)
    assert resident_megabytes() < before + 40


def test_the_lowered_parameters_still_pass_as_they_are(lower):
    module, x, y = mj.compile(lower(axpy())), np.arange(4.0), np.zeros(4)
    module.axpy(1.0, x, x, 0, 4, 1, y, y, 0, 4, 1)
    own = (ctypes.c_int64 * 5)(y.ctypes.data, y.ctypes.data, 0, 4, 1)
    for descriptor in (own, ctypes.pointer(own), ctypes.addressof(own)):
        module["_mlir_ciface_axpy"](1.0, x, descriptor)
    assert (y == 4 * x).all()


def test_a_declaration_gives_the_types_back(lower):
    typed = """func.func private @f(memref<8x8xf32>, memref<8x8xf32>, memref<8x8xf32>)
    func.func @square(%a: memref<8x8xf32>, %c: memref<8x8xf32>) {
      call @f(%a, %a, %c) : (memref<8x8xf32>, memref<8x8xf32>, memref<8x8xf32>) -> ()
      return
    }"""
    square, c = mj.compile([lower(MATMUL), typed]).square, np.zeros((8, 8), "f4")
    square(a=np.ones((8, 8), "f4"), c=c)
    assert (c == 8).all()
    with pytest.raises(ValueError, match=r"shape \(8, 8\)"):
        square(np.ones((4, 16), "f4"), c)


def test_an_interface_that_an_optimiser_has_rewritten():
    f = mj.compile("""define double @_mlir_ciface_last(ptr %d) {
      %at_data = getelementptr i8, ptr %d, i64 8
      %data = load ptr, ptr %at_data
      %at_size = getelementptr i8, ptr %d, i64 24
      %size = load i64, ptr %at_size
      %end = getelementptr double, ptr %data, i64 %size
      %last = getelementptr i8, ptr %end, i64 -8
      %v = load double, ptr %last
      ret double %v
    }""")["_mlir_ciface_last"]
    assert f(np.arange(5.0)) == 4


def adding(t):
    return function(
        f"%a: {t}, %b: {t}", "", f"linalg.add ins(%a, %b : {t}, {t}) outs(%b : {t}) return"
    )


def test_a_column_major_memref_takes_only_such_an_array(lower):
    f = mj.compile(lower(adding("memref<?x?xf64, strided<[1, ?]>>"))).f
    a, b = np.asfortranarray(random((3, 4))), np.zeros((3, 4), order="F")
    f(a, b)
    assert (a == b).all()
    with pytest.raises(ValueError, match="asfortranarray"):
        f(np.ones((3, 4)), b)


def test_a_strided_callee_does_not_make_its_caller_strided(lower):
    source = f"""func.func @g(%x: {STRIDED_1D}, %i: index) -> f64 {{
      %r = memref.load %x[%i] : {STRIDED_1D} return %r : f64 }}"""
    body = f"""%view = memref.cast %x : memref<?xf64> to {STRIDED_1D}
      %a = call @g(%view, %i) : ({STRIDED_1D}, index) -> f64
      %b = memref.load %x[%i] : memref<?xf64>
      %r = arith.addf %a, %b : f64 return %r : f64"""
    f = mj.compile(lower(source + function("%x: memref<?xf64>, %i: index", "f64", body))).f
    assert f(np.arange(4.0), 3) == 6
    with pytest.raises(ValueError, match="C-contiguous"):
        f(np.arange(8.0)[::2], 3)


def test_an_argument_has_the_type_of_its_copy(lower):
    body = "%r = tensor.insert %v into %x[%i] : tensor<?xf64> return %r : tensor<?xf64>"
    parameters = "%x: tensor<?xf64> {bufferization.writable = false}, %v: f64, %i: index"
    f = mj.compile(lower(function(parameters, "tensor<?xf64>", body))).f
    assert f(np.zeros(2), 1.0, 1).tolist() == [0, 1]
    with pytest.raises(TypeError, match="dtype float64"):
        f(np.zeros(2, "f4"), 1.0, 1)


def test_a_global_as_a_result(lower):
    source = 'memref.global "private" constant @g : memref<1x3xi32> = dense<[[4, 5, 6]]>'
    body = "%g = memref.get_global @g : memref<1x3xi32> return %g : memref<1x3xi32>"
    f = mj.compile(lower(source + function("", "memref<1x3xi32>", body))).f
    assert not f().flags.writeable
    assert f().tolist() == [[4, 5, 6]]


@pytest.mark.parametrize("lower", ["LLVM dialect", "LLVM IR"], indirect=True)
def test_a_strided_copy_shows_the_size_of_an_element(lower):
    body = f"memref.copy %a, %b : {STRIDED_1D} to {STRIDED_1D} return"
    f, y = (
        mj.compile(lower(function(f"%a: {STRIDED_1D}, %b: {STRIDED_1D}", "", body))).f,
        np.zeros(3),
    )
    f(np.ones(3), y)
    assert (y == 1).all()
    with pytest.raises(TypeError, match="any of 8 bytes"):
        f(np.ones(3, "f4"), y)


@pytest.mark.parametrize("lower", ["LLVM dialect", "LLVM IR"], indirect=True)
@pytest.mark.parametrize(
    ("t", "view"),
    [
        ("memref<?xf64, strided<[2]>>", lambda x: x.ravel()[::2]),
        ("memref<?xf64, strided<[1], offset: 3>>", lambda x: x.ravel()[5:9]),
        ("memref<?xf64, strided<[?], offset: 3>>", lambda x: x[:, 1]),
        ("memref<?x?xf64, strided<[8, 2]>>", lambda x: x[:, :6:2]),
        ("memref<?x?xf64, strided<[?, 2], offset: ?>>", lambda x: x[::3, ::2]),
        ("memref<8x8xf64, strided<[1, 8]>>", lambda x: x.T),
    ],
)
def test_a_fixed_stride_or_offset_is_heeded(lower, t, view):
    f, a, b = mj.compile(lower(adding(t))).f, random((8, 8)), np.zeros((8, 8))
    expected = np.zeros((8, 8))
    view(expected)[...] = view(a)
    f(view(a), view(b))
    assert (b == expected).all()
    if "offset: 3" not in t:
        with pytest.raises(ValueError, match=r"argument 1.*strides of"):
            f(view(a), np.zeros(view(a).shape))


@pytest.mark.parametrize("lower", ["LLVM dialect", "LLVM IR"], indirect=True)
def test_a_fixed_stride_gives_the_length_of_a_row(lower):
    f = mj.compile(lower(adding("memref<?x4xf64>"))).f
    with pytest.raises(ValueError, match=r"shape \(\?, 4\)"):
        f(np.ones((6, 4)), np.zeros((6, 2)))


def test_a_fixed_stride_shows_in_canonical_code_by_its_loop():
    source, passes = adding("memref<?xf64, strided<[2]>>"), [*PASSES, "--canonicalize"]
    f = mj.compile(subprocess.check_output([tool("mlir-opt"), *passes], input=source, text=True)).f
    with pytest.raises(ValueError, match=r"argument 0.*strides of \(2,\)"):
        f(np.ones(4), np.ones(4))


def test_the_stride_of_a_view_is_not_taken_for_the_arguments(lower):
    t = "memref<?xf64, strided<[2]>>"
    body = f"""%view = memref.subview %x[0][%n][2] : memref<?xf64> to {t}
      %r = memref.load %view[%i] : {t} return %r : f64"""
    f = mj.compile(lower(function("%x: memref<?xf64>, %n: index, %i: index", "f64", body))).f
    assert f(np.arange(8.0), 4, 3) == 6
