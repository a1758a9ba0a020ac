"""The forms that a JAX program comes in, and what can be done with it here."""

import io
import subprocess

import numpy as np
import pytest
from beside_jax import assert_results, jax
from helpers import random, run_python, tool

import mlirjit as mj
from mlirjit._cli.main import main

jnp, lax = jax.numpy, jax.lax
W, X = random((6, 4), np.float32), random((5, 6), np.float32, 1)
TOKENS = np.int32([4, 0, 4, 2])


@jax.jit
def model(w, x):
    def step(h, row):
        h = jnp.tanh(h + row @ w)
        return h, jnp.sort(h)

    rows = lax.scan(step, jnp.zeros(4), x.at[TOKENS].add(x[1]))[1]
    image = lax.conv(rows[None, None], w[None, None, :2, :2], (1, 1), "SAME")[0, 0]
    pooled = lax.reduce_window(jnp.cumsum(image, 1), -np.inf, lax.max, (2, 2), (2, 2), "VALID")
    return (
        jax.nn.logsumexp(pooled)
        + jax.nn.gelu(x[TOKENS, ::-1], approximate=False).mean()
        + x[0] @ x[::-1][0]
    )


def forms(function, *arguments):
    lowered, exported = (
        jax.jit(function).lower(*arguments),
        jax.export.export(jax.jit(function))(*arguments),
    )
    generic = lowered.compiler_ir().operation.get_asm(print_generic_op_form=True)
    return [
        lowered,
        exported,
        lowered.as_text(),
        generic,
        lowered.compiler_ir(),
        exported.mlir_module_serialized,
    ]


def test_every_form():
    model.lower(W, X).compiler_ir().operation.write_bytecode(unversioned := io.BytesIO())
    for source in [*forms(model, W, X), unversioned.getvalue()]:
        assert_results(mj.compile(source).main(W, X), model(W, X))


@pytest.mark.parametrize("options", [{"opt_level": 0}, {"checks": False}, {"debug": True}])
def test_options(options):
    assert_results(mj.compile(model.lower(W, X), **options).main(W, X), model(W, X))


def test_unused_arguments_are_still_taken_and_trees_are_flat():
    def f(unused, p, key):
        return {"sum": p["b"] + 1, "product": p["b"] * 2}

    arguments = W, {"a": TOKENS, "b": X}, jax.random.key(0)
    several = jax.export.export(jax.jit(f), platforms=["cuda", "cpu"])(*arguments)
    for source in [*forms(f, *arguments)[:2], several]:
        assert_results(mj.compile(source).main(W, TOKENS, X, np.uint32([0, 0])), f(*arguments))


def test_dynamic_shapes_compile_once():
    def f(x, w):
        pooled = lax.reduce_window(x, 0.0, lax.add, (2, 2), (2, 1), "SAME")
        return [
            jax.nn.softmax(x @ w, 0),
            x.reshape(-1, 3),
            x[1:] - x[:-1],
            jnp.pad(x, 1),
            x[::-1],
            jnp.cumsum(x, 0),
            jnp.sort(x, 0),
            lax.top_k(x.T, 2),
            pooled,
            x[jnp.argmax(x, 0)],
            jnp.arange(x.shape[0]) / x.shape[0],
            jnp.concatenate([x, x]),
            x.at[:, 1].set(2),
            lax.conv(x[None, None], w[None, None], (2, 1), "SAME"),
            jnp.fft.rfft(x),
            lax.scan(lambda total, row: (total + row, total), x[0], x),
            jax.random.normal(jax.random.key(1), x.shape),
            jax.grad(lambda x: jnp.sin(x[:2]).sum())(x),
        ]

    shape = jax.export.symbolic_shape("n, 6", constraints=["n >= 3"])
    main = mj.compile(jax.export.export(jax.jit(f))(jax.ShapeDtypeStruct(shape, X.dtype), W)).main
    for rows in (3, 50):
        x = random((rows, 6), np.float32)
        assert_results(main(x, W), jax.jit(f)(x, W), looser=5)
    with pytest.raises(ValueError, match="n >= 3") as caught:
        main(X[:2], W)
    assert "custom_call" not in str(caught.value)


def test_its_gradient_is_that_of_jax():
    def with_a_solve(w, x):
        return model(w, x) + jnp.linalg.solve(w[:4] + 3 * jnp.eye(4), x[:4, 0]).sum()

    for function in (model, with_a_solve):
        imported = mj.compile(jax.jit(function).lower(W, X)).main
        assert_results(mj.grad(imported, (0, 1))(W, X), jax.grad(function, (0, 1))(W, X), looser=10)


def test_sharding_is_ignored():
    mesh = jax.make_mesh((1,), ("all",), (jax.sharding.AxisType.Auto,))
    sharding = jax.NamedSharding(mesh, jax.P("all"))
    function = jax.jit(
        lambda x: lax.with_sharding_constraint(x + 1, sharding), in_shardings=sharding
    )
    for source in forms(function, X):
        assert_results(mj.compile(source).main(X), X + 1)


def test_it_is_saved_and_runs_without_jax(tmp_path):
    _, exported, text, *_ = forms(model, W, X)
    mj.build(exported).save(tmp_path / "model.mjx")
    (tmp_path / "model.mlir").write_text(text)
    (tmp_path / "model.mlirbc").write_bytes(exported.mlir_module_serialized)
    np.savez(tmp_path / "data.npz", W, X)
    script = f"""import os, sys
sys.modules["jax"] = sys.modules["jaxlib"] = None
import numpy as np, mlirjit as mj
os.chdir({str(tmp_path)!r})
for module in (mj.load("model.mjx"), mj.compile("model.mlir")):
    print(module.main(*np.load("data.npz").values()))
try:
    mj.compile("model.mlirbc")
except mj.CompileError as error:
    print(error.message)"""
    saved, compiled, message = run_python(script).splitlines()
    assert [float(saved), float(compiled)] == pytest.approx([float(model(W, X))] * 2, 1e-5)
    assert "jaxlib, which is not installed" in message


def test_it_runs_from_c(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.mlirbc").write_bytes(forms(lambda w, x: model(w, x)[None], W, X)[-1])
    assert main(["build", "model.mlirbc", "-o", "libmodel.so"]) == 0
    w, x = (", ".join(map(str, array.ravel())) for array in (W, X))
    code = f"""#include "model.h"
    #include <stdio.h>
    float w[] = {{{w}}}, x[] = {{{x}}};
    int main(void) {{
      mlirjit_2d_float32 a = mlirjit_2d_float32_of(w, 6, 4), b = mlirjit_2d_float32_of(x, 5, 6);
      mlirjit_1d_float32 y;
      return model_main(&a, &b, &y) || printf("%f", y.data[y.offset]) < 0;
    }}"""
    command = [tool("cc"), "-I.", "-xc", "-", "-xnone", "libmodel.so", "-Wl,-rpath,."]
    subprocess.run(command, input=code, text=True, check=True)
    assert float(subprocess.check_output("./a.out")) == pytest.approx(float(model(W, X)), 1e-5)


def test_what_cannot_run_is_named_at_its_python_line():
    def summed(x):
        return lax.psum(x, "all")

    def calling_back(x):
        return jax.pure_callback(np.sin, x, x)

    mesh = jax.make_mesh((1,), ("all",), (jax.sharding.AxisType.Auto,))
    mapped = jax.shard_map(summed, mesh=mesh, in_specs=jax.P("all"), out_specs=jax.P())
    for whole, part, words in [
        (mapped, summed, "all_reduce.*other devices"),
        (calling_back, calling_back, "callback"),
    ]:
        with pytest.raises(mj.CompileError, match=words) as caught:
            mj.compile(jax.jit(whole).lower(X))
        assert (caught.value.file, caught.value.line) == (
            __file__,
            part.__code__.co_firstlineno + 1,
        )


def test_damaged_bytecode_and_a_function_that_is_not_lowered():
    with pytest.raises(mj.CompileError, match="damaged"):
        mj.compile(forms(jnp.sin, X)[-1][:60])
    with pytest.raises(TypeError, match="lower"):
        mj.compile(model)


def test_a_captured_mask():
    mask, x = np.tril(np.ones((17, 19), bool)), np.ones((17, 19), np.float32)
    lowered = jax.jit(lambda x: jax.numpy.where(mask, x, 0)).lower(x)
    assert (mj.compile(lowered).main(x) == mask).all()


def test_signed_arguments_refuse_unsigned_data():
    sources = forms(lambda i, tokens: i * 1.0 + tokens, 1, TOKENS)
    for source in (*sources[:2], sources[-1]):
        for module in (mj.compile(source), mj.load(mj.build(source))):
            assert module.main(-5, TOKENS).tolist() == [-1, -5, -1, -3]
            with pytest.raises(OverflowError):
                module.main(3_000_000_000, TOKENS)
            with pytest.raises(TypeError, match="got uint32"):
                module.main(1, TOKENS.astype(np.uint32))
    caller = """func.func private @g(tensor<i32>, tensor<4xi32>) -> tensor<4xf32>
        func.func @f(%i: tensor<i32>, %t: tensor<4xi32>) -> tensor<4xf32> {
          %r = call @g(%i, %t) : (tensor<i32>, tensor<4xi32>) -> tensor<4xf32>
          return %r : tensor<4xf32>
        }"""
    assert mj.compile(caller, symbols={"g": module.main}).f(1, TOKENS).tolist() == [5, 1, 5, 3]


def test_what_was_lowered_by_keyword_is_keyword_only():
    f = jax.jit(lambda a, y, x, unused: (a * (y - x["w"])).sum())
    given = {"y": X, "x": {"w": 3 * X}, "unused": W}
    for source in (f.lower(X, **given), jax.export.export(f)(X, **given)):
        main = mj.compile(source).main
        assert_results(main(X, y=X, x_w=3 * X, unused=W), f(X, **given))
        assert_results(mj.grad(main)(X, y=X, x_w=3 * X, unused=W), -2 * X)
        with pytest.raises(TypeError, match="unused, x_w, y by keyword only"):
            main(X, X, X, W)


def test_a_serialized_export(tmp_path):
    pytest.importorskip("flatbuffers")
    content = jax.export.export(jax.jit(lambda unused, x: x + 1))(W, X).serialize()
    (path := tmp_path / "model.bin").write_bytes(content)
    for source in (content, path, str(path)):
        assert_results(mj.compile(source).main(W, X), X + 1)


def test_what_flax_lowers():
    wrapper = type("Lowered", (), {"__module__": "flax.nnx", "lowered": model.lower(W, X)})
    assert_results(mj.compile(wrapper()).main(W, X), model(W, X))


def test_a_tree_or_a_key_as_an_argument():
    key = jax.random.key(0)
    main = mj.compile(jax.jit(lambda p, key: p["w"] + jax.random.normal(key)).lower({"w": W}, key))
    for arguments in (({"w": W}, key), ({"w": W},), ([W], key)):
        with pytest.raises(TypeError, match=r"jax\.tree\.leaves"):
            main.main(*arguments)
    with pytest.raises(TypeError, match="key_data"):
        main.main(W, key)


def test_closed_over_arrays_and_keys_are_no_arguments():
    table, key = np.arange(40.0, dtype="f4"), jax.random.key(1)
    halves = jnp.arange(40, dtype=jnp.bfloat16)
    function = jax.jit(lambda unused, x: x * table + halves + jax.random.uniform(key, (40,)))
    x = np.ones(40, "f4")
    np.testing.assert_allclose(mj.compile(function.lower(1, x)).main(1, x), function(1, x), 1e-6)


def test_a_fused_multiply_add_rounds_once():
    t = "tensor<2xf64>"
    module = mj.compile(f"""func.func @main(%a: {t}, %c: {t}) -> ({t}, {t}) {{
      %r = stablehlo.fma %a, %a, %c : {t}
      %e = stablehlo.exp2 %c : {t}
      %l = stablehlo.log2 %e : {t}
      return %r, %l : {t}, {t} }}""")
    fused, same = module.main(np.array([1 + 2**-30, 3]), np.array([-1 - 2**-29, 5]))
    assert fused.tolist() == [2**-60, 14]
    np.testing.assert_allclose(same, [-1 - 2**-29, 5], 1e-14)


def test_powers_and_logarithms_of_two_of_complex_numbers():
    t = "tensor<2xcomplex<f64>>"
    module = mj.compile(f"""func.func @main(%z: {t}) -> ({t}, {t}) {{
      %e = stablehlo.exp2 %z : {t}
      %l = stablehlo.log2 %z : {t}
      return %e, %l : {t}, {t} }}""")
    z = np.array([1 + 2j, -0.5 - 1j])
    np.testing.assert_allclose(module.main(z), [np.exp2(z), np.log2(z)], 1e-14)
