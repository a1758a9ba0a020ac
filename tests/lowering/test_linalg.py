import numpy as np
import pytest
from helpers import STRIDED_1D, STRIDED_2D, function, random
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import mlirjit as mj

ELEMENTS = {"f32": np.float32, "f64": np.float64, "i32": np.int32, "i64": np.int64}


def shaped(kind, shape, element="f64", dynamic=False):
    return f"{kind}<{''.join('?x' if dynamic else f'{size}x' for size in shape)}{element}>"


def einsum(subscripts, types, element):
    """A generic that adds a product of its inputs into its last operand."""
    operands = subscripts.replace("->", ",").split(",")
    loops = sorted(set("".join(operands)))
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(o)})>" for o in operands)
    iterators = ", ".join('"parallel"' if i in operands[-1] else '"reduction"' for i in loops)
    suffix = "f" if element[0] == "f" else "i"
    result = types[2] if types[2].startswith("tensor") else ""
    body = f"""{"%r = " * bool(result)}linalg.generic
          {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}
          ins(%a, %b : {types[0]}, {types[1]}) outs(%c : {types[2]}) {{
        ^body(%x: {element}, %y: {element}, %z: {element}):
          %p = arith.mul{suffix} %x, %y : {element}
          %s = arith.add{suffix} %z, %p : {element}
          linalg.yield %s : {element}
        }} {f"-> {result} return %r : {result}" if result else "return"}"""
    return function(f"%a: {types[0]}, %b: {types[1]}, %c: {types[2]}", result, body)


SUBSCRIPTS = [
    "ik,kj->ij", "ki,kj->ij", "ik,jk->ij", "ik,kj->ji", "bik,bkj->bij", "bik,kj->bij",
    "ikb,kbj->ij", "ik,k->i", "k,kj->j", "k,k->", "i,j->ij", "ij,ij->ji", "bij,j->ib",
]  # fmt: skip


@given(
    st.sampled_from(SUBSCRIPTS),
    st.lists(st.sampled_from([0, 1, 3, 7, 16, 33, 150, 301]), min_size=3, max_size=3),
    st.sampled_from(list(ELEMENTS)),
    st.sampled_from(["tensor", "memref"]),
    st.booleans(),
)
def test_contractions(subscripts, lengths, element, kind, dynamic):
    sizes = dict(zip("ijkb", [*lengths, 3], strict=True))
    shapes = [[sizes[i] for i in o] for o in subscripts.replace("->", ",").split(",")]
    # Small whole numbers make every order of summation exact.
    a, b, c = (random(s, int, seed).astype(ELEMENTS[element]) for seed, s in enumerate(shapes))
    expected = c + np.einsum(subscripts, a, b)
    types = [shaped(kind, shape, element, dynamic) for shape in shapes]
    result = mj.compile(einsum(subscripts, types, element)).f(a, b, c)
    np.testing.assert_array_equal(result if kind == "tensor" else c, expected, strict=True)


def test_matmul_on_strided_views():
    f = mj.compile(einsum("ik,kj->ij", [STRIDED_2D] * 3, "f64")).f
    a, b, c = random((70, 50)).T, random((140, 45))[::-2], np.zeros((50, 90))[:, ::2]
    f(a, b, c)
    np.testing.assert_allclose(c, a @ b, atol=1e-12)


def test_matmul_widens_its_inputs():
    a, b = random((40, 50), np.int8), random((50, 30), np.int8)
    body = """%r = linalg.matmul ins(%a, %b : tensor<?x?xi8>, tensor<?x?xi8>)
                   outs(%c : tensor<?x?xi32>) -> tensor<?x?xi32>
              return %r : tensor<?x?xi32>"""
    arguments = "%a: tensor<?x?xi8>, %b: tensor<?x?xi8>, %c: tensor<?x?xi32>"
    f = mj.compile(function(arguments, "tensor<?x?xi32>", body)).f
    np.testing.assert_array_equal(f(a, b, np.zeros((40, 30), np.int32)), a.astype(int) @ b)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(
    ("name", "axes"), [("nhwc_hwcf", (0, 1, 2, 3)), ("nchw_fchw", (0, 3, 1, 2))]
)
def test_convolution(name, axes, stride):
    image, weights = random((2, 23, 21, 5)), random((3, 3, 5, 19), seed=1)
    windows = sliding_window_view(image, (3, 3), (1, 2))[:, ::stride, ::stride]
    expected = np.einsum("nhwcij,ijcf->nhwf", windows, weights).transpose(axes)
    image, weights = (
        image.transpose(axes),
        weights if name[1] == "h" else weights.transpose(3, 2, 0, 1),
    )
    i, w, o = (shaped("tensor", x.shape) for x in (image, weights, expected))
    body = f"""%r = linalg.conv_2d_{name} {{strides = dense<{stride}> : tensor<2xi64>}}
                    ins(%i, %w : {i}, {w}) outs(%o : {o}) -> {o}
               return %r : {o}"""
    f = mj.compile(function(f"%i: {i}, %w: {w}, %o: {o}", o, body)).f
    np.testing.assert_allclose(f(image, weights, np.zeros(expected.shape)), expected, atol=1e-12)


@pytest.mark.parametrize("axis", [0, 1])
def test_argmax_keeps_the_first_of_equals(axis):
    kept, iterators = (
        ("j", '"reduction", "parallel"') if axis == 0 else ("i", '"parallel", "reduction"')
    )
    body = f"""%r:2 = linalg.generic {{
          indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ({kept})>,
                           affine_map<(i, j) -> ({kept})>],
          iterator_types = [{iterators}]}}
          ins(%x : tensor<?x?xi64>) outs(%top, %at : tensor<?xi64>, tensor<?xindex>) {{
        ^body(%v: i64, %best: i64, %where: index):
          %here = linalg.index {axis} : index
          %wins = arith.cmpi sgt, %v, %best : i64
          %b = arith.select %wins, %v, %best : i64
          %w = arith.select %wins, %here, %where : index
          linalg.yield %b, %w : i64, index
        }} -> (tensor<?xi64>, tensor<?xindex>)
        return %r#1 : tensor<?xindex>"""
    arguments = "%x: tensor<?x?xi64>, %top: tensor<?xi64>, %at: tensor<?xindex>"
    x, start = random((300, 300), int), np.full(300, -99)
    f = mj.compile(function(arguments, "tensor<?xindex>", body)).f
    np.testing.assert_array_equal(f(x, start, start), x.argmax(axis))


def test_overlapping_operands_run_in_the_order_written():
    m = STRIDED_1D
    f = mj.compile(
        function(
            f"%a: {m}, %b: {m}, %c: {m}",
            "",
            f"linalg.add ins(%a, %b : {m}, {m}) outs(%c : {m})\nreturn",
        )
    ).f
    n = 100_000
    for views in (
        lambda x: (x[:n], x[:n], x[:n]),
        lambda x: (x[:n], x[n:], x[1 : n + 1]),
        lambda x: (x[:n][::-1], x[n:], x[:n]),
        lambda x: (as_strided(x, (n,), (0,)), x[n:], as_strided(x, (n,), (0,))),
    ):
        actual, expected = random(2 * n), random(2 * n)
        f(*views(actual))
        a, b, c = views(expected)
        for i in range(n):
            c[i] = a[i] + b[i]
        np.testing.assert_array_equal(actual, expected)


def test_matmul_into_its_own_input():
    x, expected = random((20, 20)) / 9, random((20, 20)) / 9
    mj.compile(einsum("ik,kj->ij", ["memref<?x?xf64>"] * 3, "f64")).f(x, x, x)
    for i, j, k in np.ndindex(20, 20, 20):
        expected[i, j] += expected[i, k] * expected[k, j]
    np.testing.assert_array_equal(x, expected)


def test_an_elementwise_chain_is_one_vectorised_loop_on_threads():
    t = "tensor<?x?xf32>"
    body = f"""%a = arith.mulf %x, %y : {t}
               %b = math.tanh %a : {t}
               %c = linalg.add ins(%b, %x : {t}, {t}) outs(%y : {t}) -> {t}
               %d = math.exp %c : {t}
               return %d : {t}"""
    module = mj.compile(function(f"%x: {t}, %y: {t}", t, body))
    x, y = random((300, 301), np.float32), random((300, 301), np.float32, seed=1)
    np.testing.assert_allclose(module.f(x, y), np.exp(np.tanh(x * y) + x), rtol=2e-6)
    assert module.ir("buffers").count("linalg.yield") == 1
    assert module.ir("buffers").count("memref.alloc") == 1
    assert " x float>" in module.ir("llvm")
    assert "mlirjit_parallel_for" in module.ir("llvm")


@pytest.mark.parametrize("kind", ["tensor", "memref"])
def test_softmax(kind):
    t = f"{kind}<?x?xf64>"
    op = f"linalg.softmax dimension(1) ins(%x : {t}) outs(%y : {t})"
    body = f"%r = {op} -> {t}\nreturn %r : {t}" if kind == "tensor" else f"{op}\nreturn %y : {t}"
    x = random((5, 77)) * 30
    expected = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    result = mj.compile(function(f"%x: {t}, %y: {t}", t, body)).f(x, np.zeros_like(x))
    np.testing.assert_allclose(result, expected, rtol=1e-12)


def test_pack_and_unpack():
    tiles = "outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [4, 2]"
    plain, packed = "tensor<7x6xf64>", "tensor<3x2x4x2xf64>"
    body = f"""%pad = arith.constant -1.0 : f64
               %e = tensor.empty() : {packed}
               %p = linalg.pack %x padding_value(%pad : f64) {tiles} into %e : {plain} -> {packed}
               %u = linalg.unpack %p {tiles} into %x : {packed} -> {plain}
               return %p, %u : {packed}, {plain}"""
    x = random((7, 6))
    tiled, back = mj.compile(function(f"%x: {plain}", f"{packed}, {plain}", body)).f(x)
    padded = np.pad(x, ((0, 1), (0, 0)), constant_values=-1)
    np.testing.assert_array_equal(tiled, padded.reshape(2, 4, 3, 2).transpose(2, 0, 1, 3))
    np.testing.assert_array_equal(back, x)


def test_repeated_reductions_that_start_their_outputs_differently():
    row, matrix, count = "tensor<64xf32>", "tensor<64x64xf32>", 8
    maps = "affine_map<(i, j) -> (i, j)>" + ", affine_map<(i, j) -> (i)>" * 2
    body = "%zero = arith.constant 0.0 : f32"
    for n in range(count):
        body += f"""
        %copy{n} = bufferization.alloc_tensor() copy(%start) : {row}
        %new{n} = bufferization.alloc_tensor() : {row}
        %zeros{n} = linalg.fill ins(%zero : f32) outs(%new{n} : {row}) -> {row}
        %r{n}:2 = linalg.generic
            {{indexing_maps = [{maps}], iterator_types = ["parallel", "reduction"]}}
            ins(%x{n} : {matrix})
            outs({", ".join([f"%zeros{n}", f"%copy{n}"][:: (-1) ** n])} : {row}, {row}) {{
        ^bb0(%v: f32, %p: f32, %q: f32):
          %square = arith.mulf %v, %v : f32
          %s = arith.addf %p, %v : f32
          %t = arith.addf %q, %square : f32
          linalg.yield %s, %t : f32, f32
        }} -> ({row}, {row})"""
    types = ", ".join([row] * 2 * count)
    body += f"\nreturn {', '.join(f'%r{n}#0, %r{n}#1' for n in range(count))} : {types}"
    parameters = "".join(f"%x{n}: {matrix}, " for n in range(count)) + f"%start: {row}"
    f = mj.compile(function(parameters, types, body)).f
    results = f(*np.full((count, 64, 64), 2, "f4"), np.full(64, 1000, "f4"))
    np.testing.assert_array_equal(np.transpose(results), [[128, 1256, 1128, 256] * 4] * 64)
