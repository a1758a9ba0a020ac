"""Ops that compute a size or an address: each gives the right value, or faults at its line."""

import numpy as np
import pytest
from helpers import function

import mlirjit as mj

T, M = "tensor<?xi32>", "memref<?xi32>"
SIX = np.arange(6, dtype=np.int32)
PAD = "{ ^bb0(%i: index): %v = arith.constant 9 : i32\n tensor.yield %v : i32 }"

# The type of %x, the result's, a body on %x, %a and %b, a good call and its result, and bad calls.
CASES = {
    "concat": (
        T,
        "tensor<8xi32>",
        f"""%part = tensor.extract_slice %x[0] [%a] [1] : {T} to {T}
            %r = tensor.concat dim(0) %x, %part : ({T}, {T}) -> tensor<8xi32>""",
        ((2, 0), [0, 1, 2, 3, 4, 5, 0, 1]),
        [(1, 0), (6, 0)],
    ),
    "concat across": (
        T,
        "tensor<2x?xi32>",
        f"""%p = tensor.extract_slice %x[0] [%a] [1] : {T} to {T}
            %q = tensor.extract_slice %x[0] [%b] [1] : {T} to {T}
            %u = tensor.expand_shape %p [[0, 1]] output_shape [1, %a] : {T} into tensor<1x?xi32>
            %v = tensor.expand_shape %q [[0, 1]] output_shape [1, %b] : {T} into tensor<1x?xi32>
            %r = tensor.concat dim(0) %u, %v
                : (tensor<1x?xi32>, tensor<1x?xi32>) -> tensor<2x?xi32>""",
        ((2, 2), [[0, 1], [0, 1]]),
        [(2, 5), (5, 2)],
    ),
    "pad to a static size": (
        T,
        "tensor<8xi32>",
        f"%r = tensor.pad %x low[%a] high[%b] {PAD} : {T} to tensor<8xi32>",
        ((1, 1), [9, 0, 1, 2, 3, 4, 5, 9]),
        [(0, 0), (500_000, 0), (-1, 3)],
    ),
    "pad": (
        T,
        T,
        f"%r = tensor.pad %x low[%a] high[%b] {PAD} : {T} to {T}",
        ((0, 1), [0, 1, 2, 3, 4, 5, 9]),
        [(-2, 0), (2**63 - 1, 2**63 - 1)],
    ),
    "expand_shape": (
        T,
        "tensor<?x?xi32>",
        f"%r = tensor.expand_shape %x [[0, 1]] output_shape [%a, %b] : {T} into tensor<?x?xi32>",
        ((2, 3), [[0, 1, 2], [3, 4, 5]]),
        [(2, 4), (-2, -3), (2**62 + 1, 6 * 4), (2**63 - 1, 2**63 - 6)],
    ),
    "reshape": (
        T,
        "tensor<?x?xi32>",
        f"""%s = tensor.from_elements %a, %b : tensor<2xindex>
            %r = tensor.reshape %x(%s) : ({T}, tensor<2xindex>) -> tensor<?x?xi32>""",
        ((3, 2), [[0, 1], [2, 3], [4, 5]]),
        [(3, 3), (-3, -2), (2**62 + 3, 2 + 2**62)],
    ),
    "subview": (
        M,
        "memref<?xi32, strided<[?]>>",
        f"%r = memref.subview %x[0] [%a] [%b] : {M} to memref<?xi32, strided<[?]>>",
        ((3, 2), [0, 2, 4]),
        [(4, 2), (5, 2**62), (2, -1)],
    ),
    "reinterpret_cast of a view": (
        M,
        "memref<?xi32, strided<[1], offset: ?>>",
        f"""%v = memref.subview %x[0] [2] [1] : {M} to memref<2xi32, strided<[1]>>
            %r = memref.reinterpret_cast %v to offset: [%a], sizes: [%b], strides: [1]
                : memref<2xi32, strided<[1]>> to memref<?xi32, strided<[1], offset: ?>>""",
        ((3, 3), [3, 4, 5]),
        [(3, 4), (-1, 2), (2**63 - 1, 2)],
    ),
    "view": (
        M,
        M,
        f"""%bytes = memref.alloc() : memref<32xi8>
            %r = memref.view %bytes[%a][%b] : memref<32xi8> to {M}
            %nine = arith.constant 9 : i32
            linalg.fill ins(%nine : i32) outs(%r : {M})""",
        ((24, 2), [9, 9]),
        [(24, 3), (-4, 1), (0, 2**62 + 1), (0, -1)],
    ),
    "tosa.concat": (
        T,
        "tensor<8xi32>",
        f"""%part = tensor.extract_slice %x[0] [%a] [1] : {T} to {T}
            %r = tosa.concat %x, %part {{axis = 0 : i32}} : ({T}, {T}) -> tensor<8xi32>""",
        ((2, 0), [0, 1, 2, 3, 4, 5, 0, 1]),
        [(1, 0), (6, 0)],
    ),
    "an index that wraps by the last turn": (
        M,
        "i32",
        f"""%zero = arith.constant 0 : i32
            %r = scf.for %i = %c0 to %a step %c1 iter_args(%sum = %zero) -> i32 {{
              %at = arith.muli %i, %b : index
              %v = memref.load %x[%at] : {M}
              %next = arith.addi %sum, %v : i32
              scf.yield %next : i32
            }}""",
        ((3, 2), 6),
        [(5, 2**62), (4, (2**64 + 2) // 3), (2**62 + 1, 4)],
    ),
    "a loop's last step": (
        M,
        "index",
        """%top = arith.constant 9223372036854775807 : index
           %r = scf.for %i = %a to %top step %b iter_args(%n = %c0) -> index {
             %more = arith.addi %n, %c1 : index
             scf.yield %more : index
           }""",
        ((2**63 - 11, 5), 2),
        [(2**63 - 11, 7)],
    ),
}


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize("name", CASES)
def test_a_size_that_does_not_fit_is_a_fault(name, level):
    given, result, body, (good, wanted), bad = CASES[name]
    source = function(f"%x: {given}, %a: index, %b: index", result, f"{body}\nreturn %r : {result}")
    f = mj.compile(source, opt_level=level).f
    assert np.asarray(f(SIX, *good)).tolist() == wanted
    for sizes in bad:
        with pytest.raises(mj.KernelError) as caught:
            f(SIX, *sizes)
        assert caught.value.line >= 4, sizes


@pytest.mark.parametrize(("narrow", "count"), [("i8", 87), ("i16", 21847)])
def test_an_index_that_wraps_back_into_range_is_checked(narrow, count):
    body = f"""%first = arith.constant 0 : {narrow}
               %one = arith.constant 1 : {narrow}
               %three = arith.constant 3 : {narrow}
               %v = arith.constant 1 : i32
               scf.for %i = %first to %n step %one : {narrow} {{
                 %j = arith.muli %i, %three : {narrow}
                 %at = arith.index_cast %j : {narrow} to index
                 memref.store %v, %x[%at] : {M}
               }}
               return"""
    f, memory = mj.compile(function(f"%x: {M}, %n: {narrow}", "", body)).f, np.zeros(2**17, "i4")
    with pytest.raises(IndexError):
        f(memory[2**16 :][:10], count)
    assert memory.sum() == memory[2**16 :][:10].sum()


def test_a_function_takes_the_type_that_a_pass_gives_it():
    source = """func.func @f(%x: tensor<2xi64>) -> tensor<2xi64> {
      %r = tosa.sub %x, %x : (tensor<2xi64>, tensor<2xi64>) -> tensor<2xi64>
      return %r : tensor<2xi64>
    }"""
    narrow = "func.func(tosa-narrow-i64-to-i32{aggressive-rewrite convert-function-boundaries})"
    f = mj.compile(source, pipeline=narrow).f
    assert f(np.int32([1, 2])).dtype == np.int32
    with pytest.raises(TypeError, match="int32"):
        f(np.int64([1, 2]))


def test_a_thread_that_waits_for_its_neighbour_faults():
    @mj.kernel
    def wait(flag):
        if mj.thread_id(0) == 0:
            while mj.atomic_add(flag, 0, 0) == 0:
                pass
        else:
            mj.atomic_add(flag, 0, 1)

    with pytest.raises(mj.KernelError, match="waits for another thread"):
        wait[1, 2](np.zeros(1, np.int64))


def test_a_coordinate_must_fit_its_width():
    sparse = "tensor<?xf32, #sparse_tensor.encoding<{map = (i) -> (i: compressed), crdWidth = 8}>>"
    body = f"""%s = sparse_tensor.convert %x : tensor<?xf32> to {sparse}
               %r = sparse_tensor.convert %s : {sparse} to tensor<?xf32>
               return %r : tensor<?xf32>"""
    f = mj.compile(function("%x: tensor<?xf32>", "tensor<?xf32>", body)).f
    assert f(np.eye(1, 256, 255, np.float32)[0]).argmax() == 255
    with pytest.raises(ValueError, match="crdWidth"):
        f(np.eye(1, 300, 299, np.float32)[0])


def test_a_pipeline_may_bufferize_with_strided_arguments():
    body = f"%r = tensor.insert %v into %x[%c1] : {T}\nreturn %r : {T}"
    pipeline = "one-shot-bufferize{bufferize-function-boundaries}"
    f = mj.compile(function(f"%x: {T}, %v: i32", T, body), pipeline=pipeline).f
    assert f(SIX, 9).tolist() == [0, 9, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("factor", "first"), [("%scale", 0), ("%small", 2**33 - 1)], ids=["large factor", "late start"]
)
def test_a_minimum_does_not_hide_an_index_that_wraps(factor, first):
    body = f"""%one = arith.constant 1 : index
               %small = arith.constant {2**30} : index
               %v = arith.constant 1 : i32
               scf.for %i = %first to %end step %one {{
                 %product = arith.muli %i, {factor} : index
                 %at = arith.minsi %product, %one : index
                 memref.store %v, %x[%at] : {M}
               }}
               return"""
    f = mj.compile(function(f"%x: {M}, %scale: index, %first: index, %end: index", "", body)).f
    with pytest.raises(IndexError):
        f(np.zeros(8, "i4")[4:], 2**63 - 1, first, first + 4)
