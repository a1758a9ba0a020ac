"""StableHLO that JAX does not write, and text that is not StableHLO at all."""

import os
import random
import re

import numpy as np
import pytest
from beside_jax import assert_results, jax

import mlirjit as mj
from mlirjit._base.options import Options
from mlirjit._base.source import read_source
from mlirjit._compiler.driver import compile_to

M, V, S = "tensor<2x3xf32>", "tensor<3xf32>", "tensor<f32>"
X = np.float32([[1, -2, 3], [0.5, 4, -6]])
PAIR = f"tuple<{M}, tuple<tensor<ui32>, !stablehlo.token>>"
BODIES = {
    "tuples": f"""%t = stablehlo.create_token : !stablehlo.token
        %n = stablehlo.replica_id : tensor<ui32>
        %inner = stablehlo.tuple %n, %t : tuple<tensor<ui32>, !stablehlo.token>
        %both = stablehlo.tuple %x, %inner : {PAIR}
        %r = stablehlo.get_tuple_element %both[0] : ({PAIR}) -> {M}""",
    "map and if": f"""%yes = stablehlo.constant dense<true> : tensor<i1>
        %r = "stablehlo.if"(%yes) ({{
          %m = "stablehlo.map"(%x) ({{ ^bb0(%a: {S}):
            %b = stablehlo.multiply %a, %a : {S}
            stablehlo.return %b : {S}
          }}) {{dimensions = array<i64: 0, 1>}} : ({M}) -> {M}
          stablehlo.return %m : {M}
        }}, {{ stablehlo.return %x : {M} }}) : (tensor<i1>) -> {M}""",
    "batch norm": f"""%s = stablehlo.constant dense<[1.0, 2.0, 3.0]> : {V}
        %y:3 = "stablehlo.batch_norm_training"(%x, %s, %s)
            {{epsilon = 0.5 : f32, feature_index = 1 : i64}}
            : ({M}, {V}, {V}) -> ({M}, {V}, {V})
        %g:3 = "stablehlo.batch_norm_grad"(%x, %s, %y#1, %y#2, %y#0)
            {{epsilon = 0.5 : f32, feature_index = 1 : i64}}
            : ({M}, {V}, {V}, {V}, {M}) -> ({M}, {V}, {V})
        %r = "stablehlo.batch_norm_inference"(%g#0, %g#1, %g#2, %s, %s)
            {{epsilon = 0.5 : f32, feature_index = 1 : i64}}
            : ({M}, {V}, {V}, {V}, {V}) -> {M}""",
    "cholesky": f"""%t = stablehlo.transpose %x, dims = [1, 0] : ({M}) -> tensor<3x2xf32>
        %p = stablehlo.dot %x, %t : ({M}, tensor<3x2xf32>) -> tensor<2x2xf32>
        %l = stablehlo.cholesky %p, lower = true : tensor<2x2xf32>
        %r = "stablehlo.triangular_solve"(%l, %x)
            {{left_side = true, lower = true, unit_diagonal = false,
            transpose_a = #stablehlo<transpose TRANSPOSE>}} : (tensor<2x2xf32>, {M}) -> {M}""",
    "broadcast": f"""%zero = stablehlo.constant dense<0.0> : {S}
        %s = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
            : ({M}, {S}) -> {V}
        %r = stablehlo.broadcast %s, sizes = [2] : ({V}) -> {M}""",
}


def program(body):
    return f"func.func @main(%x: {M}) -> {M} {{\n{body}\nreturn %r : {M}\n}}"


@pytest.mark.parametrize("name", BODIES)
def test_beside_xla(name):
    from jax.extend.backend import get_backend

    backend, text = get_backend("cpu"), program(BODIES[name])
    expected = backend.compile_and_load(text, backend.devices()[:1]).execute([jax.device_put(X)])
    assert_results(mj.compile(text).main(X), expected)


def test_mixed_with_upstream_dialects():
    body = f"""%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c3 = arith.constant 3 : index
        %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%y = %x) -> {M} {{
          %size = math.absf %y : {M}
          %next = stablehlo.add %size, %x : {M}
          scf.yield %next : {M}
        }}"""
    assert_results(mj.compile(program(body)).main(X), abs(abs(abs(X) + X) + X) + X)


def test_a_tuple_at_the_edge_is_spread_out():
    pair = "tuple<tensor<2xui8>, tensor<2xui8>>"
    text = f"""func.func @main(%x: tensor<2xui8>) -> {pair} {{
      %y = stablehlo.divide %x, %x : tensor<2xui8>
      %both = stablehlo.tuple %x, %y : {pair}
      return %both : {pair}
    }}"""
    assert_results(
        mj.compile(text).main(np.uint8([0, 200])), [np.uint8([0, 200]), np.uint8([255, 1])]
    )


def test_a_dynamic_size_of_one_is_broadcast():
    text = """func.func @main(%x: tensor<?xf32>, %n: tensor<1xi64>) -> tensor<?xf32> {
      %r = stablehlo.dynamic_broadcast_in_dim %x, %n, dims = [0]
          : (tensor<?xf32>, tensor<1xi64>) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }"""
    spread, three = mj.compile(text).main, np.array([3])
    assert (list(spread(X[0, :1], three)), list(spread(X[0], three))) == ([1, 1, 1], list(X[0]))
    with pytest.raises(ValueError, match="broadcast"):
        spread(X[0, :2], three)


@pytest.mark.parametrize(("kind", "mean", "deviation"), [("UNIFORM", 2, 3**-0.5), ("NORMAL", 1, 3)])
def test_draws_without_a_state(kind, mean, deviation):
    text = f"""func.func @main(%a: {S}, %b: {S}) -> tensor<40000xf32> {{
      %n = stablehlo.constant dense<40000> : tensor<1xi64>
      %r = stablehlo.rng %a, %b, %n, distribution = {kind}
          : ({S}, {S}, tensor<1xi64>) -> tensor<40000xf32>
      return %r : tensor<40000xf32>
    }}"""
    draw = mj.compile(text).main
    first, second = (draw(np.array(1, "f"), np.array(3, "f")) for _ in range(2))
    assert [first.mean(), first.std(), np.corrcoef(first, second)[0, 1]] == pytest.approx(
        [mean, deviation, 0], abs=0.05
    )


QUANTISED = "tensor<2x3x!quant.uniform<i8:f32, 0.5>>"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (f"%r = stablehlo.custom_call @mine(%x) : ({M}) -> {M}", "its target, mine, is not known"),
        (
            f"""%q = stablehlo.uniform_quantize %x : ({M}) -> {QUANTISED}
            %r = stablehlo.abs %x : {M}""",
            "quantised",
        ),
        (f"%r = stablehlo.slice %x [0:2, 1:4] : ({M}) -> {M}", "ranges within"),
        (
            f"%r = stablehlo.transpose %x, dims = [1, 0] : ({M}) -> {M}",
            "of the type tensor<3x2xf32>",
        ),
        (f"%r = stablehlo.popcnt %x : {M}", "another kind"),
        (f"%r = stablehlo.reverse %x, dims = {'[' * 5000} : {M}", "nesting is limited"),
        (f"%r = stablehlo.reverse %x, dims = [0,, 1] : {M}", "expected"),
    ],
    ids=range(7),
)
def test_errors_have_a_place(body, words):
    with pytest.raises(mj.CompileError, match=words) as caught:
        mj.compile(program(body))
    assert (caught.value.line, "^" in str(caught.value)) == (2, True)


def seeds():
    jnp, lax, i = jax.numpy, jax.lax, np.int32([1, 0])
    functions = [
        lambda x: (x.at[i, 1:].add(1), x[i], lax.pad(x, 0.0, [(1, -1, 1)] * 2), x.argmax(1)),
        lambda x: (jnp.sort(x), lax.top_k(x, 2), jnp.fft.irfft(x), x.view("uint8") // 3),
        lambda x: lax.scan(lambda c, r: (lax.cond(r[0] > 0, jnp.sin, jnp.sinh, c), c @ r), x[0], x),
        lambda x: lax.conv_general_dilated(
            x[None], x[:, None], (1,), "SAME", feature_group_count=2
        ),
        jax.grad(
            lambda x: lax.reduce_window(
                jnp.cumsum(x, 1), -np.inf, lax.max, (1, 2), (1, 1), "SAME"
            ).sum()
        ),
        lambda x: (
            lax.linalg.lu(x[:, :2]),
            lax.linalg.qr(x),
            lax.linalg.svd(x),
            lax.rng_bit_generator(jnp.zeros(4, "uint32"), (3,)),
        ),
    ]
    modules = [jax.jit(f).lower(X).compiler_ir().operation for f in functions]
    return [m.get_asm(print_generic_op_form=form) for m in modules for form in (False, True)] + [
        *map(program, BODIES.values())
    ]


def mutated(text, rng):
    """Mostly a word for another of its kind, so that the text still parses."""
    pattern, choices = rng.choice(
        [
            (r"(?<![\w%#^.])-?\d+(?![\w.])", ["0", "1", "2", "3", "-1", "7", "99999999999", ""]),
            (r"%\w+", None),
            (r"stablehlo\.\w+", None),
            (r"tensor<[^>]*>+", None),
            (
                r"(?<=[<x])(?<!array<)(\d+x|u?[fi]\d+)",
                ["0x", "?x", "1x", "", "2x2x", "i1", "f16", "ui8", "index", "complex<f32>"],
            ),
            (r"\w+ = [^,>}]*,|, %\w+|[^\w\s]", [""]),
        ]
    )
    found = list(re.finditer(pattern, text))
    if not found:
        return text
    old, new = rng.choice(found), rng.choice(choices or [match[0] for match in found])
    # A type must change in every place, or the parser would refuse it.
    if "<" in pattern and rng.random() < 0.8:
        return re.sub(pattern, lambda match: new if match[0] == old[0] else match[0], text)
    return text[: old.start()] + new + text[old.end() :]


def test_mutated_programs_are_lowered_or_refused():
    rng, texts, refused = random.Random(0), seeds(), 0
    count = 100 * int(os.environ.get("MLIRJIT_EXAMPLES", "12"))
    for _ in range(count):
        text = mutated(rng.choice(texts), rng)
        try:
            compile_to("buffers", read_source(text), Options())
        except mj.CompileError as error:
            assert "crashed" not in error.message and error.line is not None, text
            refused += 1
    assert count / 2 < refused < count


def test_bounded_sizes_and_deprecated_ops():
    bounded = "tensor<2x?xf32, #stablehlo.bounds<?, 3>>"
    module = mj.compile(f"""
      func.func @cut(%x: {M}, %n: tensor<i32>) -> {bounded} {{
        %c = stablehlo.set_dimension_size %x, %n, dim = 1 : ({M}, tensor<i32>) -> {bounded}
        %r = stablehlo.negate %c : {bounded}
        return %r : {bounded}
      }}
      func.func @old(%x: {M}, %i: tensor<2x2xi32>) -> (tensor<3x3xf32>, {V}, tensor<2x2xf32>) {{
        %p = stablehlo.einsum %x, %x, config = "ki,kj->ji" : ({M}, {M}) -> tensor<3x3xf32>
        %d = stablehlo.unary_einsum %p, config = "ii->i" : (tensor<3x3xf32>) -> {V}
        %t = "stablehlo.torch_index_select"(%x, %i) {{dim = 1 : i64, batch_dims = 1 : i64}}
            : ({M}, tensor<2x2xi32>) -> tensor<2x2xf32>
        return %p, %d, %t : tensor<3x3xf32>, {V}, tensor<2x2xf32>
      }}""")
    assert module.cut(X, np.int32(2)).tolist() == (-X[:, :2]).tolist()
    places = np.int32([[2, 0], [1, 1]])
    expected = (X.T @ X, (X * X).sum(0), np.take_along_axis(X, places, 1))
    assert_results(module.old(X, places), expected)


def test_a_batch_may_be_larger_than_f16_can_count():
    batch, one = "tensor<70000x1xf16>", "tensor<1xf16>"
    f = mj.compile(f"""func.func @f(%x: {batch}, %s: {one}) -> ({batch}, {one}, {one}) {{
      %r:3 = "stablehlo.batch_norm_training"(%x, %s, %s)
          {{epsilon = 0.0 : f32, feature_index = 1 : i64}}
          : ({batch}, {one}, {one}) -> ({batch}, {one}, {one})
      return %r#0, %r#1, %r#2 : {batch}, {one}, {one}
    }}""").f
    x = np.tile(np.float16([[1], [5]]), (35_000, 1))
    normal, mean, variance = f(x, np.ones(1, "f2"))
    assert (normal[:2, 0].tolist(), mean[0], variance[0]) == ([0, 2], 3, 4)
