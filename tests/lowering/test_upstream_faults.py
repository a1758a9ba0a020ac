"""Programs that upstream's passes, left to themselves, get silently wrong."""

import functools

import numpy as np
import pytest
from helpers import function, random

import mlirjit as mj

T = "tensor<4xf64>"
ZERO_FIRST = f"""%zero = arith.constant 0.0 : f64
                 %r = tensor.insert %zero into %t[%c0] : {T}"""


@pytest.fixture(params=[0, 3])
def compile_f(request):
    return lambda source, **options: mj.compile(source, opt_level=request.param, **options).f


def test_a_switch_on_a_wide_index_that_yields_tensors(compile_f):
    body = f"""%k = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : {T}
               %t = scf.index_switch %i -> {T}
                 case 1 {{ scf.yield %x : {T} }}
                 case 4294967296 {{ %n = arith.negf %x : {T}
                                    scf.yield %n : {T} }}
                 default {{ scf.yield %k : {T} }}
               {ZERO_FIRST}
               return %r : {T}"""
    f, x = compile_f(function(f"%i: index, %x: {T}", T, body)), np.ones(4)
    results = [f(i, x).tolist() for i in (1, 2**32, 2**32 + 1, 0)]
    assert results == [[0, 1, 1, 1], [0, -1, -1, -1], [0, 2, 3, 4], [0, 2, 3, 4]]
    assert x.tolist() == [1] * 4


@pytest.mark.parametrize("made", [f"arith.constant dense<2.0> : {T}", f"arith.addf %x, %x : {T}"])
def test_writing_to_what_a_call_returned_twice(compile_f, made):
    callee = f"""func.func private @twice(%x: {T}) -> ({T}, {T}) attributes {{no_inline}} {{
                   %k = {made}
                   return %k, %k : {T}, {T}
                 }}"""
    body = f"%t, %u = call @twice(%x) : ({T}) -> ({T}, {T})\n{ZERO_FIRST}\nreturn %r, %u : {T}, {T}"
    f = compile_f(callee + function(f"%x: {T}", f"{T}, {T}", body))
    for _ in range(2):
        assert [result.tolist() for result in f(np.ones(4))] == [[0, 2, 2, 2], [2] * 4]


def test_a_cycle_of_blocks_that_carries_old_and_new_tensors(compile_f):
    body = f"""%scratch = tensor.empty() : {T}
               cf.br ^head(%c0, %x, %x : index, {T}, {T})
             ^head(%i: index, %new: {T}, %old: {T}):
               %more = arith.cmpi slt, %i, %n : index
               cf.cond_br %more, ^body, ^done
             ^body:
               %sum = linalg.add ins(%new, %old : {T}, {T}) outs(%scratch : {T}) -> {T}
               %first = tensor.extract %sum[%c0] : {T}
               %next = tensor.insert %first into %new[%c0] : {T}
               %j = arith.addi %i, %c1 : index
               cf.br ^head(%j, %next, %new : index, {T}, {T})
             ^done:
               return %new : {T}"""
    assert compile_f(function(f"%x: {T}, %n: index", T, body))(np.ones(4), 5).tolist() == [
        13,
        1,
        1,
        1,
    ]


def test_a_generic_that_writes_part_of_its_output(compile_f):
    body = f"""%seven = arith.constant 7.0 : f64
               %filled = linalg.fill ins(%seven : f64) outs(%m : tensor<4x4xf64>) -> tensor<4x4xf64>
               %r = linalg.generic {{
                   indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>],
                   iterator_types = ["parallel"]}} ins(%x : {T}) outs(%filled : tensor<4x4xf64>) {{
                 ^body(%v: f64, %unused: f64): linalg.yield %v : f64
               }} -> tensor<4x4xf64>
               return %r : tensor<4x4xf64>"""
    f, x = compile_f(function(f"%x: {T}, %m: tensor<4x4xf64>", "tensor<4x4xf64>", body)), random(4)
    np.testing.assert_array_equal(f(x, np.zeros((4, 4))), np.where(np.eye(4), x, 7))


def test_a_sparse_product_starts_from_zeros(compile_f):
    csr = "tensor<9x9xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>"
    body = f"""%e = tensor.empty() : {csr}
               %r = linalg.matmul ins(%a, %a : {csr}, {csr}) outs(%e : {csr}) -> {csr}
               return %r : {csr}"""
    f, a = compile_f(function(f"%a: {csr}", csr, body)), np.maximum(random((9, 9), int), 0) * 1.0
    for _ in range(3):
        np.testing.assert_array_equal(f(a), a @ a)


def test_a_vector_of_bools_in_an_array_of_bytes(compile_f):
    body = """%v = vector.load %m[%c0] : memref<?xi1>, vector<8xi1>
              %all = arith.constant dense<true> : vector<8xi1>
              %w = arith.xori %v, %all : vector<8xi1>
              %mask = vector.create_mask %n : vector<8xi1>
              vector.maskedstore %m[%c1], %mask, %w : memref<?xi1>, vector<8xi1>, vector<8xi1>
              return"""
    m = random(9) > 0
    expected = np.concatenate([m[:1], ~m[:5], m[6:]])
    compile_f(function("%m: memref<?xi1>, %n: index", "", body))(m, 5)
    np.testing.assert_array_equal(m, expected)


def test_rows_of_a_vector_by_a_dynamic_index(compile_f):
    body = """%v = vector.load %m[%c0, %c0] : memref<3x4xf64>, vector<3x2xf64>
              %row = vector.extract %v[%i] : vector<2xf64> from vector<3x2xf64>
              %w = vector.insert %row, %v[%j] : vector<2xf64> into vector<3x2xf64>
              vector.store %w, %m[%c0, %c1] : memref<3x4xf64>, vector<3x2xf64>
              return"""
    m = random((3, 4))
    expected = m.copy()
    expected[:, 1:3] = m[[2, 1, 2], :2]
    compile_f(function("%m: memref<3x4xf64>, %i: index, %j: index", "", body))(m, 2, 0)
    np.testing.assert_array_equal(m, expected)


def test_a_narrow_counter_does_not_wrap(compile_f):
    body = """%zero = arith.constant 0 : i8
              %r = scf.for %i = %zero to %end step %step iter_args(%n = %c0) -> index : i8 {
                %more = arith.addi %n, %c1 : index
                scf.yield %more : index
              }
              return %r : index"""
    assert compile_f(function("%end: i8, %step: i8", "index", body))(120, 100) == 2


def test_choosing_between_tensors_of_different_lengths(compile_f):
    t = "tensor<?xf64>"
    body = f"%r = arith.select %c, %a, %b : {t}\nreturn %r : {t}"
    f = compile_f(function(f"%c: i1, %a: {t}, %b: {t}", t, body))
    assert [len(f(c, np.ones(2), np.ones(5))) for c in (True, False)] == [2, 5]


def test_gather_and_scatter(compile_f):
    whole, at, rows = "tensor<4x3xf64>", "tensor<2x1xindex>", "tensor<2x3xf64>"
    body = f"""%g = tensor.gather %x[%from] gather_dims([0]) : ({whole}, {at}) -> {rows}
               %r = tensor.scatter %g into %x[%to] scatter_dims([0]) unique
                 : ({rows}, {whole}, {at}) -> {whole}
               return %r : {whole}"""
    f, x = compile_f(function(f"%x: {whole}, %from: {at}, %to: {at}", whole, body)), random((4, 3))
    np.testing.assert_array_equal(f(x, np.array([[3], [0]]), np.array([[0], [1]])), x[[3, 0, 2, 3]])


def tosa(op, source, result):
    types = f"tensor<?x{source}>", f"tensor<?x{result}>"
    return function(
        f"%x: {types[0]}",
        types[1],
        f"%r = {op} : ({types[0]}) -> {types[1]}\nreturn %r : {types[1]}",
    )


def test_tosa_on_unsigned_integers(compile_f):
    cast, pixels = functools.partial(tosa, "tosa.cast %x"), np.array([0, 100, 200], np.uint8)
    for result in ("f32", "i32", "ui16"):
        assert compile_f(cast("ui8", result))(pixels).tolist() == [0, 100, 200]
    assert compile_f(cast("f32", "ui8"))(np.array([-5, 2.5, 200, 300], "f")).tolist() == [
        0,
        2,
        200,
        255,
    ]
    clamp = tosa("tosa.clamp %x {min_val = 5 : ui8, max_val = 150 : ui8}", "ui8", "ui8")
    assert compile_f(clamp)(pixels).tolist() == [5, 100, 150]


def test_tosas_maximum_of_minus_infinity(compile_f):
    source = tosa("tosa.reduce_max %x {axis = 0 : i32}", "f32", "f32").replace(
        "-> tensor<?", "-> tensor<1"
    )
    source = source.replace("(tensor<?xf32>) {", "(tensor<1xf32>) {").replace(
        "%r : tensor<?", "%r : tensor<1"
    )
    assert compile_f(source)(np.full(3, -np.inf, "f")).tolist() == [-np.inf]


@pytest.mark.parametrize(
    ("name", "z"), [("sin", 1e-10j), ("log", 1 + 1e-5j), ("tanh", 1e-9 + 1e-9j)]
)
def test_complex_functions_near_cancellation(compile_f, name, z):
    body = f"%r = complex.{name} %z : complex<f32>\nreturn %r : complex<f32>"
    result = compile_f(function("%z: complex<f32>", "complex<f32>", body))(z)
    expected = getattr(np, name)(complex(np.complex64(z)))
    assert (result.real, result.imag) == pytest.approx(
        (expected.real, expected.imag), rel=1e-6, abs=0
    )


def test_tiling_and_masked_vectors_from_a_script(compile_f):
    t = "tensor<?x?xf64>"
    body = f"%r = linalg.add ins(%a, %a : {t}, {t}) outs(%a : {t}) -> {t}\nreturn %r : {t}"
    script = """module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
        %op = transform.structured.match ops{["linalg.add"]} in %root
          : (!transform.any_op) -> !transform.any_op
        %tiled, %loops:2 = transform.structured.tile_using_for %op tile_sizes [4, 8]
          : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
        transform.structured.vectorize %tiled vector_sizes [4, 8] : !transform.any_op
        transform.yield
      }
    }"""
    f, a = (
        compile_f(function(f"%a: {t}", t, body) + script, pipeline="transform-interpreter"),
        random((9, 21)),
    )
    np.testing.assert_array_equal(f(a), 2 * a)


def test_expanding_into_two_dynamic_sizes(compile_f):
    t = "tensor<?x?x2xf64>"
    body = f"""%e = tensor.expand_shape %x [[0, 1, 2]] output_shape [%m, %n, 2]
                 : tensor<?xf64> into {t}
               %r = arith.negf %e : {t}
               return %r : {t}"""
    f, x = compile_f(function("%x: tensor<?xf64>, %m: index, %n: index", t, body)), random(24)
    np.testing.assert_array_equal(f(x, 3, 4), -x.reshape(3, 4, 2))


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("to_nearest_even", [2048, -2052, 2052, np.inf, 0]),
        ("to_nearest_away", [2050, -2052, 2052, np.inf, 0]),
        ("toward_zero", [2048, -2050, 2050, 65504, 0]),
        ("upward", [2050, -2050, 2052, np.inf, 0]),
        ("downward", [2048, -2052, 2050, 65504, -(2**-24)]),
    ],
)
def test_rounding_modes(mode, expected):
    wide, narrow = "tensor<?xf32>", "tensor<?xf16>"
    body = f"%r = arith.truncf %x {mode} : {wide} to {narrow}\nreturn %r : {narrow}"
    for level in (0, 3):
        f = mj.compile(function(f"%x: {wide}", narrow, body), opt_level=level).f
        assert f(np.array([2049, -2051, 2051.5, 1e6, -1e-20], np.float32)).tolist() == expected


def test_a_remainder_in_an_index_stays_behind_its_guard():
    body = """%one = arith.constant 1.0 : f64
        %divides = arith.cmpi ne, %m, %c0 : index
        scf.for %i = %c0 to %n step %c1 {
          scf.if %divides {
            %j = arith.remui %n, %m : index
            memref.store %one, %x[%j] : memref<?xf64>
          }
        }
        return"""
    f, x = mj.compile(function("%x: memref<?xf64>, %n: index, %m: index", "", body)).f, np.zeros(3)
    f(x, 5, 0)
    f(x, 5, 3)
    assert x.tolist() == [0, 0, 1]


def test_clamping(compile_f):
    f = compile_f("""func.func @f(%x: f64, %low: f64, %high: f64) -> f64 {
      %r = math.clampf %x to [%low, %high] : f64
      return %r : f64
    }""")
    assert [f(x, 1, 3) for x in (0, 2, 4)] == [1, 2, 3]
