"""The ops of tm_tensor and iree_linalg_ext, written by hand and compared with NumPy."""

import subprocess

import numpy as np
import pytest
from helpers import random, tool

import mlirjit as mj

BOTH = pytest.mark.parametrize("dialect", ["tm_tensor", "iree_linalg_ext"])
ADD = "^bb(%a: f64, %b: f64): %r = arith.addf %a, %b : f64"
SUBTRACT = "^bb(%a: f64, %b: f64): %r = arith.subf %a, %b : f64"
GREATER = "^bb(%a: f64, %b: f64): %r = arith.cmpf ogt, %a, %b : f64"


def program(op, ins, outs, body="", yields="f64", kind="tensor", extra=""):
    """A function @f of one op's operands, which are given by their shapes and element types."""
    types = [shape if shape == "index" else f"{kind}<{shape}>" for shape in ins + outs]
    names = [f"%x{i}" for i in range(len(types))]

    def group(keyword, part):
        return f"{keyword}({', '.join(names[part])} : {', '.join(types[part])})" * bool(names[part])

    region = body and f"{{ {body}\n{op.partition('.')[0]}.yield %r : {yields} }}"
    text = f"{op} {group('ins', slice(len(ins)))} {group('outs', slice(len(ins), None))}"
    head = f"func.func @f({', '.join(map('{}: {}'.format, names, types))})"
    if kind == "memref":
        return f"{head} {{\n{text} {extra} {region}\nreturn }}"
    given, results = ", ".join(f"%y{i}" for i in range(len(outs))), ", ".join(types[len(ins) :])
    return (
        f"{head} -> ({results}) {{\n{given} = {text} {extra} {region} -> {results}\n"
        f"return {given} : {results} }}"
    )


def compiled(*arguments, **keywords):
    return mj.compile(program(*arguments, **keywords)).f


def sort(predicate, axis, **keywords):
    body = f"^bb(%a: f64, %b: f64, %i: i64, %j: i64): %r = arith.cmpf {predicate}, %a, %b : f64"
    op = f"tm_tensor.sort dimension({axis})"
    return compiled(op, [], ["?x?xf64", "?x?xi64"], body, "i1", **keywords)


def scatter(dialect, updates="?x?xf64", starts="?x1xi32"):
    op = f"{dialect}.scatter {{dimension_map = array<i64: 0>}} unique_indices(false)"
    return compiled(op, [updates, starts], ["?x?xf64"], ADD)


def attention(mask=(), **keywords):
    return compiled("tm_tensor.attention", ["?x?x?xf64"] * 3 + [*mask], ["?x?x?xf64"], **keywords)


@pytest.mark.parametrize(("predicate", "axis"), [("ole", 1), ("olt", 0), ("oge", 1)])
def test_a_sort_is_stable(predicate, axis):
    f = sort(predicate, axis)
    for shape in [(0, 3), (3, 0), (1, 1), (2, 2), (3, 17), (64, 5), (2, 200_000), (300, 300)]:
        x = np.round(random(shape) * 3)
        values, order = f(x, np.indices(shape)[axis])
        expected = np.argsort(-x if predicate == "oge" else x, axis, kind="stable")
        assert np.array_equal(order, expected)
        assert np.array_equal(values, np.take_along_axis(x, expected, axis))


def test_torchs_sort_takes_nan_for_the_largest():
    x, positions = np.array([[3, np.nan, 1, np.nan, 2]]), np.arange(5)[None]
    assert sort("ole", 1)(x, positions)[1].tolist() == [[2, 4, 0, 1, 3]]
    assert sort("oge", 1)(x, positions)[1].tolist() == [[1, 3, 0, 4, 2]]


def test_memrefs_are_sorted_in_place():
    x, order = random((3, 9)), np.indices((3, 9))[1].copy()
    expected = x.argsort(1), np.sort(x, 1)
    sort("ole", 1, kind="memref")(x, order)
    assert np.array_equal(order, expected[0])
    assert np.array_equal(x, expected[1])


def test_irees_sort_has_inputs():
    op = "iree_linalg_ext.sort dimension(0) is_stable(true)"
    x = random(11)
    f = compiled(op, ["?xf64"], ["?xf64"], GREATER, "i1")
    assert np.array_equal(f(x, np.zeros(11)), np.sort(x)[::-1])


@BOTH
@pytest.mark.parametrize("inclusive", ["true", "false"])
def test_a_scan(dialect, inclusive):
    op = f"{dialect}.scan dimension(0) inclusive({inclusive})"
    f = compiled(op, ["?x?xf64"], ["?x?xf64", "?xf64"], SUBTRACT)
    x, start = random((5, 3)), random(3, seed=1)
    expected = np.subtract.accumulate(x if inclusive == "true" else np.vstack([start, x[:-1]]))
    running, totals = f(x, np.zeros_like(x), start)
    assert np.array_equal(running, expected)
    assert np.array_equal(totals, expected[-1])
    assert f(x[:0], x[:0], start)[0].shape == (0, 3)
    with pytest.raises(ValueError, match="size 3, not 2"):
        f(x, x, start[:2])


@BOTH
def test_a_scatter_adds_repeated_rows(dialect):
    x, updates, rows = random((4, 3)), random((5, 3), seed=1), np.int32([3, 0, 3, 1, 3])
    before, expected = x.copy(), x.copy()
    np.add.at(expected, rows, updates)
    assert np.array_equal(scatter(dialect)(updates, rows[:, None], x), expected)
    assert np.array_equal(x, before)


@pytest.mark.parametrize("row", [-1, 4])
def test_a_scatter_out_of_range(row):
    arguments = np.ones((1, 3)), np.int32([[row]]), np.zeros((4, 3))
    with pytest.raises(IndexError):
        scatter("tm_tensor")(*arguments)
    assert not scatter("iree_linalg_ext")(*arguments).any()


def test_a_gather_heeds_its_mask():
    op = "iree_linalg_ext.gather dimension_map = [0]"
    f = compiled(op, ["?x?xf64", "?xi32", "?xi1"], ["?x?xf64"])
    x, rows, out = random((4, 3)), np.int32([2, 9]), np.zeros((2, 3))
    assert np.array_equal(f(x, rows, np.array([True, False]), out), [x[2], out[1]])
    with pytest.raises(IndexError):
        f(x, rows, np.array([True, True]), out)


@BOTH
def test_topk_prefers_the_first_of_a_tie(dialect):
    f = compiled(f"{dialect}.topk dimension(1)", ["?x?xf64"], ["?x?xf64", "?x?xi32"], GREATER, "i1")
    x = np.round(random((4, 30)) * 2)
    for k in (0, 1, 7, 30):
        values, indices = f(x, np.full((4, k), -np.inf), np.full((4, k), 2**31 - 1, np.int32))
        assert np.array_equal(indices, np.argsort(-x, kind="stable")[:, :k])
        assert np.array_equal(values, -np.sort(-x)[:, :k])


def test_arg_compare_counts_from_its_base():
    text = program(
        "iree_linalg_ext.arg_compare dimension(1)",
        *(["?x?xf64"], ["?xf64", "?xi32"], GREATER, "i1"),
        extra="index_base(%base : index)",
    ).replace("@f(", "@f(%base: index, ")
    x = np.round(random((4, 9)))
    values, indices = mj.compile(text).f(10, x, np.full(4, -np.inf), np.zeros(4, np.int32))
    assert np.array_equal(values, x.max(1))
    assert np.array_equal(indices, x.argmax(1) + 10)


def test_the_stages_of_an_fft():
    stage = compiled("iree_linalg_ext.fft", ["index"], ["?x?xf64"] * 2)
    x = random((3, 8)) + 1j * random((3, 8), seed=1)
    shuffled = x[:, [0, 4, 2, 6, 1, 5, 3, 7]]
    parts = shuffled.real.copy(), shuffled.imag.copy()
    for number in (1, 2, 3):
        parts = stage(number, *parts)
    np.testing.assert_allclose(parts[0] + 1j * parts[1], np.fft.fft(x), atol=1e-12)
    with pytest.raises(ValueError, match="length 8 has no stage 4"):
        stage(4, *parts)


def test_attention_and_its_masks():
    q, k, v = (random(shape, seed=sum(shape)) for shape in [(2, 3, 4), (2, 5, 4), (2, 5, 6)])
    out, bias = np.zeros((2, 3, 6)), random((2, 3, 5))

    def expected(added):
        weights = np.exp(q @ k.transpose(0, 2, 1) / 2 + added)
        return weights @ v / np.maximum(weights.sum(2, keepdims=True), 1e-300)

    np.testing.assert_allclose(attention()(q, k, v, out), expected(0))
    np.testing.assert_allclose(attention(["?x?x?xf64"])(q, k, v, bias, out), expected(bias))
    sees = np.tri(3, 5, -1, bool)[None]
    attention(["1x?x?xi1"], kind="memref")(q, k, v, sees, out)
    np.testing.assert_allclose(out, expected(np.where(sees, 0, -np.inf)))


def test_they_have_derivatives():
    x, positions, rows = random((3, 5)), np.indices((3, 5))[1], np.int32([[2], [0], [2]])
    weights, worst = random((3, 5), seed=1), np.full((3, 2), -np.inf)
    no_index = np.zeros((3, 2), np.int32)
    sorts, scatters, attends = sort("ole", 1), scatter("tm_tensor"), attention()
    op = "tm_tensor.scan dimension(1) inclusive(true)"
    products = compiled(op, ["?x?xf64"], ["?x?xf64", "?xf64"], ADD.replace("addf", "mulf"))
    best = compiled(
        "tm_tensor.topk dimension(1)", ["?x?xf64"], ["?x?xf64", "?x?xi32"], GREATER, "i1"
    )
    assert mj.check_grad(lambda x: (sorts(x, positions)[0] * weights).sum(), x)
    assert mj.check_grad(lambda x: (products(x, x, np.zeros(3))[0] * weights).sum(), x)
    assert mj.check_grad(lambda x: (scatters(x * x, rows, x) * weights).sum(), x)
    assert mj.check_grad(lambda x: (best(x, worst, no_index)[0] * weights[:, :2]).sum(), x)
    assert mj.check_grad(lambda x: (attends(x, x * x, x, x) * weights).sum(), x[None])


def test_a_tape_that_threads_allocate_lasts_until_it_is_read():
    op = "tm_tensor.topk dimension(1)"
    best = compiled(op, ["?x?xf64"], ["?x?xf64", "?x?xi32"], GREATER, "i1")
    x, worst, no_index = random((40, 9)), np.full((40, 2), -np.inf), np.zeros((40, 2), np.int32)

    def total(x, repeats):
        result = 0.0
        for _ in range(repeats):
            result += best(x, worst, no_index)[0].sum()
        return result

    assert np.array_equal(mj.grad(total)(x, 3), 3 * (x >= np.sort(x)[:, -2:-1]))


def test_generic_form():
    f = mj.compile("""func.func @f(%x: tensor<?xi32>) -> tensor<?xi32> {
      %y = "tm_tensor.sort"(%x) <{dimension = 0 : i64, operandSegmentSizes = array<i32: 0, 1>}> ({
      ^bb0(%a: i32, %b: i32):
        %r = arith.cmpi sle, %a, %b : i32
        "tm_tensor.yield"(%r) : (i1) -> ()
      }) : (tensor<?xi32>) -> tensor<?xi32>
      %z = util.optimization_barrier %y : tensor<?xi32>
      return %z : tensor<?xi32>
    }""").f
    assert f(np.int32([3, 1, 2])).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("tm_tensor.sort dimension(1)", [], ["4xf64"], GREATER, "i1"), "`dimension`"),
        (("tm_tensor.sort dimension(0)", [], ["4xf32"], GREATER, "i1"), "region"),
        (("tm_tensor.sort dimension(0)", [], ["4xf64"]), "region"),
        (("tm_tensor.sort dimension(0)", [], ["*xf64"], GREATER, "i1"), "ranked"),
        (
            ("tm_tensor.scan dimension(0) inclusive(true)", ["4xf64"], ["3xf64", "f64"], ADD),
            "size 4",
        ),
        (("tm_tensor.scan dimension(0)", ["4xf64"], ["4xf64"], ADD), "number of operands"),
        (("tm_tensor.scatter dimension_map = [1]", ["1xf64", "1x1xi32"], ["4xf64"], ADD), "_map"),
        (("tm_tensor.attention", ["4xf64"] * 3, ["4xf64"]), "rank"),
    ],
)
def test_a_malformed_op_is_an_error_at_its_line(arguments, complaint):
    with pytest.raises(mj.CompileError, match=complaint) as caught:
        compiled(*arguments)
    assert caught.value.line == 2


@pytest.mark.parametrize("form", [[], ["--mlir-print-op-generic"]])
def test_what_iree_makes_of_a_jax_program(form):
    jax = pytest.importorskip("jax")

    def f(x, rows):
        added = x.at[rows].add(jax.lax.optimization_barrier(x[:3]))
        return (x.argsort(1), x.cumsum(0), added, jax.numpy.fft.rfft(x), *jax.lax.top_k(x, 3))

    arguments = random((4, 8), np.float32), np.int32([1, 7, 1])
    command = [tool("iree-opt"), "--iree-stablehlo-input-transformation-pipeline", *form]
    text = subprocess.check_output(command, input=jax.jit(f).lower(*arguments).as_text(), text=True)
    for got, expected in zip(
        mj.compile(text).main(*arguments), jax.jit(f)(*arguments), strict=True
    ):
        np.testing.assert_allclose(got, expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_what_torch_mlir_makes_of_a_model():
    fx, torch = pytest.importorskip("torch_mlir.fx"), pytest.importorskip("torch")

    class Model(torch.nn.Module):
        def forward(self, x, index):
            return x.cumsum(1), *x.sort(0), *x.topk(2), *x.kthvalue(2), x.scatter_add(1, index, x)

    arguments = torch.from_numpy(random((3, 5), np.float32)), torch.arange(15).reshape(3, 5) % 4
    exported = fx.export_and_import(Model(), *arguments, output_type="linalg-on-tensors")
    for got, expected in zip(
        mj.compile(exported).main(*arguments), Model()(*arguments), strict=True
    ):
        np.testing.assert_allclose(got, expected, atol=1e-5)
