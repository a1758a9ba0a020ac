"""Products of narrow numbers, packed weights, attention in tiles, and layouts for convolutions."""

import ml_dtypes
import numpy as np
import pytest
from helpers import compile_for, vector_targets

import mlirjit as mj

DTYPES = {
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "i8": np.int8,
    "ui8": np.uint8,
    "i32": np.int32,
}


def tensor(shape, element):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def numbers(shape, element, seed):
    """Whole ones, so that a sum is exact in any order."""
    low, high = {"i8": (-128, 128), "ui8": (0, 256)}.get(element, (-9, 10))
    return np.random.default_rng(seed).integers(low, high, shape).astype(DTYPES[element])


def product(a, b, elements, rows="?", is_constant=False, is_transposed=False):
    left, right = tensor((rows, a.shape[1]), elements[0]), tensor(b.shape, elements[1])
    out = tensor((rows, b.shape[not is_transposed]), elements[2])
    constant = f'%b = stablehlo.constant dense<"0x{b.tobytes().hex()}"> : {right}'
    return f"""func.func @f(%a: {left}{f", %b: {right}" * (not is_constant)}) -> {out} {{
      {constant * is_constant}
      %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [{int(is_transposed)}]
        : ({left}, {right}) -> {out}
      %d = stablehlo.negate %c : {out}
      return %d : {out}
    }}"""


@pytest.mark.parametrize("target", vector_targets())
@pytest.mark.parametrize(
    "elements",
    [
        "bf16 bf16 f32",
        "f16 f16 f32",
        "i8 i8 i32",
        "ui8 i8 i32",
        "i8 ui8 i32",
        "ui8 ui8 i32",
        "f32 i8 f32",
        "f64 f64 f64",
    ],
)
def test_products_of_each_type(elements, target):
    elements = elements.split()
    cases = [
        (1100, 70, "?", True, True),
        (2203, 40, 49, True, False),
        (37, 100, 13, False, True),
        (2051, 21, "?", False, False),
    ]
    for depth, columns, rows, is_constant, is_transposed in cases:
        b = numbers((columns, depth) if is_transposed else (depth, columns), elements[1], 1)
        a = numbers((49, depth), elements[0], 2)
        f = compile_for(target, product(a, b, elements, rows, is_constant, is_transposed)).f
        for count in (1, 2, 7, 49) if rows == "?" else (rows,):
            expected = a[:count].astype(float) @ (b.T if is_transposed else b).astype(float)
            assert (f(a[:count], *[b] * (not is_constant)) == -expected).all()


def test_an_infinity_does_not_meet_the_padding_of_a_word():
    a, b = np.ones((9, 33), ml_dtypes.bfloat16), np.ones((33, 20), ml_dtypes.bfloat16)
    a[2, 32] = b[32, 3] = np.inf
    found = mj.compile(product(a, b, ["bf16", "bf16", "f32"])).f(a, b)
    assert (found == -(a.astype(float) @ b.astype(float))).all()


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(
    ("left", "right"),
    [(1e-39, 1e30), (1e30, 1e-39), (1, -1e-39), (2**-66, 2**-66), (1e-39, np.inf)],
)
def test_a_product_in_bf16_keeps_subnormals(left, right, is_constant):
    a, b = np.abs(numbers((29, 1101), "bf16", 1)), np.abs(numbers((1101, 70), "bf16", 2))
    a[a == 0], b[b == 0] = 1, 1
    a[17], b[:, 66] = left, right
    found = mj.compile(product(a, b, ["bf16", "bf16", "f32"], is_constant=is_constant)).f(
        a, *[b] * (not is_constant)
    )
    expected = -(a.astype(float)[:, :, None] * b.astype(float)).sum(1)
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.parametrize("queries", [40, 300, 263, "?"])
def test_attention_never_holds_all_its_scores(queries):
    jax = pytest.importorskip("jax")

    def attend(q, k, v):
        scores = jax.numpy.einsum("bqhd,bkhd->bhqk", q, k)
        seen = jax.numpy.arange(k.shape[1]) <= jax.numpy.arange(q.shape[1])[:, None]
        return jax.numpy.einsum(
            "bhqk,bkhd->bqhd", jax.nn.softmax(jax.numpy.where(seen, scores, -1e9)), v
        )

    rng = np.random.default_rng(0)
    q, k, v = (
        rng.standard_normal((2, n, 3, 8), np.float32)
        for n in (200 if queries == "?" else queries, 90, 90)
    )
    shape = jax.export.symbolic_shape(f"2, {'n' if queries == '?' else queries}, 3, 8")
    module = mj.compile(
        jax.export.export(jax.jit(attend))(jax.ShapeDtypeStruct(shape, q.dtype), k, v)
    )
    np.testing.assert_allclose(module.main(q, k, v), attend(q, k, v), atol=2e-5)
    assert f"memref<2x3x{queries}x90xf32>" not in module.ir("buffers")


def test_layers_that_share_code_report_their_own_faults():
    kind, lines = "tensor<64xi32>", []
    for i in range(12):
        lines += [
            f"%q{i} = arith.divsi %x{i}, %d : {kind}",
            f"%r{i} = tensor.extract %q{i}[%zero] : {kind}",
            f"%s{i} = tensor.splat %r{i} : {kind}",
            f"%x{i + 1} = arith.subi %q{i}, %s{i} : {kind}",
        ]
    text = "\n".join(lines).replace("divsi %x7, %d", "divsi %x7, %e")
    f = mj.compile(f"""func.func @f(%x0: {kind}, %d: {kind}, %e: {kind}, %zero: index) -> {kind} {{
        {text}
        return %x12 : {kind} }}""").f
    x, ones = np.arange(64, dtype=np.int32), np.ones(64, np.int32)
    assert (f(x + 5, ones, ones, 0) == x).all()
    with pytest.raises(ZeroDivisionError) as caught:
        f(x, ones, 0 * ones, 0)
    assert caught.value.line == 2 + 4 * 7
