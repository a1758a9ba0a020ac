"""Fusion, vectors, tiles and threads give what NumPy does, for every width of vector."""

import resource

import numpy as np
import pytest
from helpers import STRIDED_1D, STRIDED_2D, axpy, compile_for, function, random, vector_targets
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from random_chains import Chain

import mlirjit as mj

each_width = pytest.mark.parametrize("target", vector_targets())


@pytest.mark.parametrize("seed", range(90))
def test_random_chains(seed, threads):
    chain, targets = Chain(seed), vector_targets()
    f = compile_for(targets[seed % len(targets)], chain.source()).f
    for count in (1, 3):
        threads(count)
        chain.check(chain.call(f))


def tensor(shape, dynamic=False, element="f32"):
    return f"tensor<{''.join('?x' if dynamic else f'{size}x' for size in shape)}{element}>"


def named(op, arrays, dynamic=False, suffix=None):
    """A function of an op's operands, the last of which is its output."""
    types = [tensor(a.shape, dynamic, f"{a.dtype.kind}{8 * a.itemsize}") for a in arrays]
    names = [f"%x{i}" for i in range(len(arrays))]
    body = (
        f"%r = linalg.{op} ins({', '.join(names[:-1])} : {', '.join(types[:-1])}) "
        f"outs({names[-1]} : {types[-1]}) {suffix or f'-> {types[-1]}'}\nreturn %r : {types[-1]}"
    )
    return function(", ".join(map("{}: {}".format, names, types)), types[-1], body)


def whole(shape, seed=0, dtype=np.float32):
    return random(shape, int, seed).astype(dtype)


@each_width
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("stride", "dilation", "channels"), [(1, 1, 300), (2, 1, 3), (5, 2, 19)])
def test_convolutions(target, dynamic, stride, dilation, channels):
    x, w = whole((2, 13, 41, channels)), whole((3, 2, channels, 37), 1)
    windows = sliding_window_view(x, (2 * dilation + 1, dilation + 1), (1, 2))
    windows = windows[:, ::stride, ::stride, :, ::dilation, ::dilation]
    expected = np.einsum("nhwcij,ijcf->nhwf", windows, w, optimize=True) + 1
    pair = "tensor<2xi64>"
    steps = f"{{strides = dense<{stride}> : {pair}, dilations = dense<{dilation}> : {pair}}}"
    for op, image, weights in [
        ("nhwc_hwcf", (0, 1, 2, 3), (0, 1, 2, 3)),
        ("nhwc_fhwc", (0, 1, 2, 3), (3, 0, 1, 2)),
        ("nchw_fchw", (0, 3, 1, 2), (3, 2, 0, 1)),
    ]:
        wanted = expected.transpose(image)
        arrays = [x.transpose(image), w.transpose(weights), np.ones_like(wanted)]
        f = compile_for(target, named(f"conv_2d_{op} {steps}", arrays, dynamic)).f
        np.testing.assert_array_equal(f(*arrays), wanted)


@each_width
@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.parametrize(("op", "order"), [("nhwc_max", (0, 1, 2, 3)), ("nchw_sum", (0, 3, 1, 2))])
def test_pooling(target, stride, op, order):
    x = whole((2, 9, 111, 21))
    windows = sliding_window_view(x, (3, 3), (1, 2))[:, ::stride, ::stride]
    expected = (np.max if "max" in op else np.sum)(windows, (4, 5), initial=-5).transpose(order)
    arrays = [x.transpose(order), whole((3, 3)), np.full_like(expected, -5)]
    source = named(f"pooling_{op} {{strides = dense<{stride}> : tensor<2xi64>}}", arrays)
    module = compile_for(target, source)
    np.testing.assert_array_equal(module.f(*arrays), expected)
    assert "vector<" in module.ir("loops")


@each_width
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.int64])
def test_transposes(target, dtype):
    arrays = [whole((3, 70, 131), dtype=dtype), np.empty((131, 3, 70), dtype)]
    f = compile_for(target, named("transpose", arrays, True, "permutation = [2, 0, 1]")).f
    for x in (arrays[0], arrays[0][:, :1], arrays[0][:, :64, :64], arrays[0][:0]):
        np.testing.assert_array_equal(
            f(x, np.empty_like(x.transpose(2, 0, 1))), x.transpose(2, 0, 1)
        )


@each_width
def test_a_product_of_narrow_integers(target):
    arrays = [whole((45, 700), 0, np.int8), whole((700, 83), 1, np.int8), np.ones((45, 83), "i4")]
    result = compile_for(target, named("matmul", arrays, dynamic=True)).f(*arrays)
    np.testing.assert_array_equal(result, arrays[0].astype("i4") @ arrays[1] + 1)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("op", "oracle"), [("maximumf", np.maximum), ("minnumf", np.fmin)])
def test_reductions_keep_their_rules_for_nan(axis, op, oracle):
    x = random((301, 203), np.float32)
    x[7, 202] = x[300] = x[:, 5] = np.nan
    x = x[:, :-1] if op == "minnumf" else np.delete(x, 5, 1)[:-1]
    arrays = [x, np.full(x.shape[1 - axis], np.nan if op == "minnumf" else -np.inf, np.float32)]
    f = mj.compile(named(f"reduce {{ arith.{op} }}", arrays, True, f"dimensions = [{axis}]")).f
    np.testing.assert_array_equal(f(*arrays), oracle.reduce(x, axis))


@pytest.mark.parametrize(
    ("op", "shapes", "suffix"),
    [
        ("matmul", [(333, 1100), (1100, 517), (333, 517)], None),
        ("reduce { arith.addf }", [(1000, 1003), ()], "dimensions = [0, 1]"),
        ("reduce { arith.addf }", [(20000, 50), (50,)], "dimensions = [0]"),
        ("softmax dimension(0)", [(500, 700), (500, 700)], None),
    ],
)
def test_the_same_bits_on_any_number_of_threads(threads, op, shapes, suffix):
    arrays = [random(shape, np.float32, seed) for seed, shape in enumerate(shapes)]
    module = mj.compile(named(op, arrays, True, suffix))
    results = set()
    for count in (1, 2, 3, 7, 16):
        threads(count)
        results.add(module.f(*arrays).tobytes())
    assert len(results) == 1
    assert "mlirjit.task" in module.ir("loops")


@pytest.mark.parametrize("dynamic", [False, True])
def test_softmax_is_one_pass_with_no_large_temporary(dynamic):
    x = random((300, 1001), np.float32)
    module = mj.compile(named("softmax dimension(1)", [x, x], dynamic))
    e = np.exp(x - x.max(1, keepdims=True))
    np.testing.assert_allclose(module.f(x, x), e / e.sum(1, keepdims=True), rtol=1e-5)
    lowered = module.ir("lowered")
    assert lowered.count("call @mlirjit_parallel_for") == 1
    assert (
        module.ir("loops").count("memref.alloc(") - module.ir("loops").count("memref.dealloc") == 1
    )


def test_a_small_op_between_fused_ones():
    t, row = tensor((3000, 48)), tensor((48,))
    body = f"""%twice = arith.addf %scale, %scale : {row}
        %p = linalg.matmul ins(%x, %w : {t}, {tensor((48, 48))}) outs(%x : {t}) -> {t}
        %root = math.sqrt %twice : {row}
        %wide = linalg.broadcast ins(%root : {row}) outs(%x : {t}) dimensions = [0]
        %r = arith.mulf %p, %wide : {t}
        return %r : {t}"""
    x, w, scale = whole((3000, 48)), whole((48, 48), 1), np.full(48, 2, np.float32)
    parameters = f"%x: {t}, %w: {tensor((48, 48))}, %scale: {row}"
    module = mj.compile(function(parameters, t, body))
    np.testing.assert_array_equal(module.f(x, w, scale), (x + x @ w) * 2)


def test_a_repeated_call_takes_no_page_faults():
    x = random((1000, 1003), np.float32)
    f = mj.compile(named("softmax dimension(1)", [x, x])).f
    faults = []
    for _ in range(10):
        f(x, x)
        faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt)
    assert np.median(np.diff(faults)) == 0


def test_fused_ops_on_memrefs_that_overlap():
    t = "memref<?xf64>"
    body = f"""linalg.add ins(%x, %x : {t}, {t}) outs(%y : {t})
               linalg.mul ins(%y, %x : {t}, {t}) outs(%z : {t})
               return"""
    module = mj.compile(function(f"%x: {t}, %y: {t}, %z: {t}", "", body))
    for offsets in [(0, 5000, 10000), (0, 0, 0), (0, 5000, 0), (3000, 0, 10000), (0, 5000, 5001)]:
        memory = random(15001).clip(-1, 1) / 2
        expected = memory.copy()
        x, y, z = (expected[start : start + 5000] for start in offsets)
        for i in range(5000):
            y[i] = x[i] + x[i]
        for i in range(5000):
            z[i] = y[i] * x[i]
        module.f(*(memory[start : start + 5000] for start in offsets))
        np.testing.assert_array_equal(memory, expected)


@pytest.mark.parametrize("around", ["scf.for %i = %c0 to %c1 step %c1", "scf.if %yes"])
def test_ops_keep_their_places_around_a_region(around):
    t = "memref<8x8xf64>"
    product = f"linalg.matmul ins(%x, %x : {t}, {t}) outs(%y : {t})"
    body = f"""%yes = arith.cmpi eq, %n, %c1 : index
        %one = arith.constant 1.0 : f64
        %y = memref.alloc() : {t}
        linalg.fill ins(%one : f64) outs(%y : {t})
        {around} {{ {product} }}
        {product}
        {around} {{ linalg.add ins(%y, %y : {t}, {t}) outs(%y : {t}) }}
        linalg.sqrt ins(%y : {t}) outs(%y : {t})
        return %y : {t}"""
    f = mj.compile(function(f"%x: {t}, %n: index", t, body)).f
    np.testing.assert_array_equal(f(np.ones((8, 8)), 1), np.full((8, 8), np.sqrt(34)))


@pytest.mark.parametrize("op", ["maxnumf", "maximumf"])
def test_a_reduction_that_promises_finite_numbers(op):
    x = random(100, np.float32)
    body = f"""dimensions = [0] (%v: f32, %m: f32) {{
        %n = arith.{op} %v, %m fastmath<fast> : f32
        linalg.yield %n : f32 }}"""
    arrays = [x, np.zeros((), np.float32)]
    assert mj.compile(named("reduce", arrays, True, body)).f(*arrays) == x.max()


@given(st.lists(st.integers(0, 12), min_size=4, max_size=4), st.booleans())
def test_blocks_of_one_matrix(corners, transposed):
    body = f"linalg.add ins(%x, %x : {STRIDED_2D}, {STRIDED_2D}) outs(%y : {STRIDED_2D})\nreturn"
    source = function(f"%x: {STRIDED_2D}, %y: {STRIDED_2D}", "", body)
    results = []
    for level in (0, 3):
        results.append(random((18, 18)).T if transposed else random((18, 18)))
        blocks = [results[-1][i : i + 5, j : j + 6] for i, j in (corners[:2], corners[2:])]
        mj.compile(source, opt_level=level).f(*blocks)
    np.testing.assert_array_equal(*results)


def test_the_report_on_linalg():
    t, bias = tensor((300, 300)), tensor((300,))
    body = f"""%e = tensor.empty() : {t}
        %b = linalg.broadcast ins(%bias : {bias}) outs(%e : {t}) dimensions = [0]
        %p = linalg.matmul ins(%x, %x : {t}, {t}) outs(%b : {t}) -> {t}
        %s = math.sin %p : {t}
        %r = math.exp %s : {t}
        return %r : {t}"""
    source = function(f"%x: {t}, %bias: {bias}", t, body)
    parts = dict(
        part.split(":", 1) for part in mj.report(mj.compile(source)).split("<string>:")[1:]
    )
    assert "fused with line 6" in parts["5"] and "fused with line 6" in parts["8"]
    assert "vectorised as a contraction" in parts["6"] and "  threaded" in parts["6"]
    assert "fused into line 8" in parts["7"]
    assert "not threaded: the options forbid it" in mj.report(mj.compile(source, parallel=False).f)


@pytest.mark.parametrize("array", ["memref<?xf64>", STRIDED_1D])
def test_loops_written_by_hand_vectorise(array):
    source = axpy(array).replace("arith.mulf %a, %xi", "math.sin %xi")
    module = mj.compile(source)
    assert "\n  vectorised by" in mj.report(module)
    x, y = np.concatenate([random(1000), [1e22]]), np.zeros(1001)
    module.axpy(0.0, x, y)
    np.testing.assert_allclose(y, np.sin(x), rtol=1e-15)
    # The vector loop and the scalar one after it agree to the bit.
    one_by_one = np.zeros(1001)
    for i in range(1001):
        module.axpy(0.0, x[i : i + 1], one_by_one[i : i + 1])
    np.testing.assert_array_equal(y, one_by_one)


def nested_sum(array, update):
    """out[i, j] takes in a[i, k] * b[k, j], in a loop over k."""
    body = f"""%m = memref.dim %out, %c0 : {array}
        %n = memref.dim %out, %c1 : {array}
        %depth = memref.dim %b, %c0 : {array}
        affine.for %i = 0 to %m {{ affine.for %j = 0 to %n {{ {update} }} }}
        return"""
    product = f"""%x = affine.load %a[%i, %k] : {array}
        %y = affine.load %b[%k, %j] : {array}
        %p = arith.mulf %x, %y : f64
        %next = arith.addf %sum, %p : f64"""
    body = body.replace("PRODUCT", product).replace("ARRAY", array)
    return function(f"%a: {array}, %b: {array}, %out: {array}", "", body)


IN_MEMORY = """affine.for %k = 0 to %depth {
    %sum = affine.load %out[%i, %j] : ARRAY
    PRODUCT
    affine.store %next, %out[%i, %j] : ARRAY }"""
IN_A_REGISTER = """%first = affine.load %out[%i, %j] : ARRAY
    %last = affine.for %k = 0 to %depth iter_args(%sum = %first) -> f64 {
      PRODUCT
      affine.yield %next : f64 }
    affine.store %last, %out[%i, %j] : ARRAY"""


@each_width
@pytest.mark.parametrize("array", ["memref<?x?xf64>", STRIDED_2D])
@pytest.mark.parametrize("update", [IN_MEMORY, IN_A_REGISTER], ids=["memory", "register"])
def test_an_outer_loop_vectorises_and_keeps_its_bits(target, array, update):
    module = compile_for(target, nested_sum(array, update))
    plain = mj.compile(nested_sum(array, update), opt_level=0)
    assert "vector<" in module.ir("loops")
    views = [
        lambda m: (m[0], m[1], m[2]),
        lambda m: (m[0], m[1], m[0]),
        lambda m: (m[0], m[1], m[1]),
    ]
    if array == STRIDED_2D:
        views += [lambda m: (m[0], m[1].T, m[2]), lambda m: (m[0, 1:], m[1, :, 1:], m[2, :-1, :-1])]
    for view in views:
        ours, theirs = random((3, 43, 43)) / 50, random((3, 43, 43)) / 50
        module.f(*view(ours))
        plain.f(*view(theirs))
        np.testing.assert_array_equal(ours, theirs)
    with pytest.raises(IndexError, match="index 42 is out of bounds for axis 1 of size 42"):
        module.f(np.ones((43, 43)), np.ones((43, 42)), np.ones((43, 43)))


@pytest.mark.parametrize("place", ["%j + %k", "%j + 1", "%k"])
def test_an_outer_loop_whose_iterations_meet_stays_in_order(place):
    update = IN_MEMORY.replace("%next, %out[%i, %j]", f"%next, %out[%i, {place}]")
    source = nested_sum("memref<?x?xf64>", update).replace("0 to %n", "0 to 40")
    ours, theirs = random((21, 50)), random((21, 50))
    module = mj.compile(source)
    module.f(random((21, 7)), random((7, 40)), ours)
    mj.compile(source, opt_level=0).f(random((21, 7)), random((7, 40)), theirs)
    np.testing.assert_array_equal(ours, theirs)


def test_a_conditional_store_vectorises_and_is_still_checked():
    t = "memref<?xf64>"
    body = f"""%n = memref.dim %x, %c0 : {t}
        %zero = arith.constant 0.0 : f64
        scf.for %i = %c0 to %n step %c1 {{
          %v = memref.load %x[%i] : {t}
          %positive = arith.cmpf ogt, %v, %zero : f64
          scf.if %positive {{ memref.store %v, %y[%i] : {t} }}
        }}
        return"""
    module = mj.compile(function(f"%x: {t}, %y: {t}", "", body))
    assert "llvm.masked.store" in module.ir("llvm") or "x86-64-v3" not in vector_targets()
    x = np.concatenate([random(100), [-1, -1]])
    for size in (102, 100):
        module.f(x, y := np.zeros(size))
        np.testing.assert_array_equal(y, x[:size].clip(0))
    with pytest.raises(IndexError, match="index 100 is out of bounds"):
        module.f(np.ones(102), np.zeros(100))


def test_the_report_says_what_stopped_a_loop():
    body = """%n = memref.dim %x, %c0 : memref<?xf32>
              %zero = arith.constant 0.0 : f32
              %r = affine.for %i = 0 to %n iter_args(%sum = %zero) -> f32 {
                %v = affine.load %x[%i] : memref<?xf32>
                %next = arith.addf %sum, %v : f32
                affine.yield %next : f32
              }
              return %r : f32"""
    source = function("%x: memref<?xf32>", "f32", body)
    assert "not vectorised: it keeps the order" in mj.report(mj.compile(source))
    assert "\n  vectorised by" in mj.report(mj.compile(source, fastmath=True))


@pytest.mark.parametrize("parallel", [False, True])
def test_our_passes_in_a_pipeline_heed_the_options_and_keep_the_checks(parallel):
    t = "memref<?xf64>"
    source = function(f"%x: {t}, %y: {t}", "", f"linalg.exp ins(%x : {t}) outs(%y : {t}) return")
    module = mj.compile(source, pipeline="lower-linalg-to-loops", parallel=parallel)
    lowered = module.ir("simplified")
    assert "vector<" in lowered and ("scf.parallel" in lowered) == parallel
    module.f(x := random(1001), y := np.zeros(1001))
    np.testing.assert_allclose(y, np.exp(x), rtol=1e-15)
    with pytest.raises(ValueError, match="size 0 of operand 1 is 1000, expected 1001"):
        module.f(x, y[1:])
