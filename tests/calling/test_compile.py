import pickle

import numpy as np
import pytest
from helpers import axpy, function, identity, random, run_python

import mlirjit as mj

MATMUL = function(
    "%a: tensor<8x8xf32>, %c: tensor<8x8xf32>",
    "tensor<8x8xf32>",
    """%r = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>)
            outs(%c : tensor<8x8xf32>) -> tensor<8x8xf32>
       return %r : tensor<8x8xf32>""",
)
BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries}"
TO_LLVM = "convert-linalg-to-loops,convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts"


def check_matmul(module):
    a, c = random((8, 8), np.float32), np.ones((8, 8), np.float32)
    np.testing.assert_allclose(module.f(a, c), a @ a + 1, atol=1e-5)
    assert (c == 1).all()


def test_sources(tmp_path):
    path = tmp_path / "a.mlir"
    path.write_text(identity("i32"))
    for source in (path, str(path), path.read_bytes(), bytearray(path.read_bytes())):
        assert mj.compile(source).f(3) == 3
    with pytest.raises(FileNotFoundError):
        mj.compile("missing.mlir")
    with pytest.raises(TypeError, match="source: expected"):
        mj.compile(3)


def test_module_is_a_collection_of_its_public_functions():
    names = ["f", "ir", '"a.b c"', "__len__", "private @hidden"]
    source = "".join(identity("i32").replace("@f", n if "@" in n else f"@{n}") for n in names)
    module = mj.compile(f"module @outer {{ module {{ {source} }} }}")
    assert list(module) == ["f", "ir", "a.b c", "__len__"]
    assert [module[name](5) for name in module] == [5] * len(module)
    assert module.f is module["f"]
    assert str(module.f.signature) == "(i32) -> i32"
    assert "func.func @ir" in module.ir("input")
    assert "hidden" not in module
    with pytest.raises(KeyError, match="the module has: f, ir"):
        module["hidden"]


def test_stages():
    module = mj.compile(MATMUL)
    marks = {
        "input": "linalg.matmul",
        "simplified": "tensor<8x8xf32>",
        "fused": "linalg.generic",
        "buffers": "memref<8x8xf32>",
        "loops": "scf.for",
        "lowered": "llvm.func @f",
        "translated": "define",
        "llvm": "@mlirjit_entry_f",
        "asm": "mlirjit_entry_f:",
    }
    assert [stage for stage, mark in marks.items() if mark not in module.ir(stage)] == []
    with pytest.raises(ValueError, match="expected one of input"):
        module.ir("assembly")


@pytest.mark.parametrize(
    "pipeline",
    [
        "canonicalize",
        "builtin.module(func.func(linalg-generalize-named-ops), cse)",
        f"{BUFFERIZE}, convert-linalg-to-affine-loops, affine-loop-tile",
        f"builtin.module({BUFFERIZE},{TO_LLVM})",
        f"{BUFFERIZE},func.func(llvm-request-c-wrappers),{TO_LLVM}",
    ],
)
def test_automatic_lowering_finishes_what_a_pipeline_leaves(either_compile, pipeline):
    check_matmul(either_compile(MATMUL, pipeline=pipeline))


def test_a_pipeline_may_change_the_signature():
    bufferize = (
        "one-shot-bufferize{bufferize-function-boundaries "
        "function-boundary-type-conversion=identity-layout-map}"
    )
    pipeline = f"{bufferize},buffer-results-to-out-params{{modify-public-functions}},{TO_LLVM}"
    a, out = random((8, 8), np.float32), np.empty((8, 8), np.float32)
    mj.compile(MATMUL, pipeline=pipeline).f(a, np.zeros_like(a), out)
    np.testing.assert_allclose(out, a @ a, atol=1e-5)


def test_a_pipeline_may_use_bare_pointers():
    pipeline = "convert-scf-to-cf,convert-func-to-llvm{use-bare-ptr-memref-call-conv}"
    y = np.ones(3)
    mj.compile(axpy("memref<3xf64>"), pipeline=pipeline).axpy(2.0, np.arange(3.0), y)
    assert y.tolist() == [1, 3, 5]


def test_embedded_transform_script():
    script = """module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
        %op = transform.structured.match ops{["linalg.matmul"]} in %root
          : (!transform.any_op) -> !transform.any_op
        %tiled, %loop = transform.structured.tile_using_forall %op tile_sizes [2, 4]
          : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
        transform.yield
      }
    }"""
    tiled = mj.compile(MATMUL + script, pipeline="transform-interpreter")
    assert "scf.forall" in tiled.ir("simplified")
    check_matmul(tiled)
    check_matmul(mj.compile(MATMUL + script))


def test_unknown_pass():
    with pytest.raises(mj.CompileError, match="'no-such-pass'"):
        mj.compile(MATMUL, pipeline="builtin.module(cse,no-such-pass)")


def test_compile_error_points_at_the_source(tmp_path):
    path = tmp_path / "bad.mlir"
    path.write_text(function("%x: f32", "i32", "  %y = arith.addf %x, %z : f32"))
    with pytest.raises(mj.CompileError) as caught:
        mj.compile(path)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.file, error.line, error.column) == (str(path), 4, 21)
    assert str(error).splitlines()[1:3] == ["  %y = arith.addf %x, %z : f32", " " * 22 + "^"]


@pytest.mark.parametrize(
    ("op", "name"),
    [
        ('"my.op"(%x) : (f32) -> f32 loc(unknown)', "my.op"),
        ("spirv.FAdd %x, %x : f32", "spirv.FAdd"),
    ],
)
def test_an_op_that_cannot_be_lowered_is_named(op, name):
    with pytest.raises(mj.CompileError, match=f"cannot lower '{name}'") as caught:
        mj.compile(function("%x: f32", "f32", f"%y = {op}\nreturn %y : f32"))
    assert caught.value.line == 4


def test_other_projects_dialects_get_advice():
    op = "torch.aten.relu %x : !torch.vtensor -> !torch.vtensor"
    with pytest.raises(mj.CompileError, match="linalg-on-tensors") as caught:
        mj.compile(function("%x: tensor<f32>", "", f"%y = {op}\nreturn"))
    assert caught.value.line == 4
    assert "torch.aten.relu" in caught.value.message


@pytest.mark.parametrize(
    ("options", "error"), [({"opt_level": 4}, ValueError), ({"pipeline": 1}, TypeError)]
)
def test_wrong_option(options, error):
    with pytest.raises(error, match=next(iter(options))):
        mj.compile(identity("i32"), **options)


def test_numpy_is_imported_only_for_an_array():
    script = f"""
        import sys, mlirjit as mj
        print(mj.compile({identity("f64")!r}).f(2), "numpy" in sys.modules)"""
    assert run_python(script) == "2.0 False\n"


@pytest.mark.parametrize("order", ["mlirjit, numba, jax", "jax, numba, mlirjit"])
def test_beside_other_copies_of_llvm(order):
    script = f"""
        import {order}
        import numpy as np
        from helpers import axpy
        for _ in range(2):
            y = np.ones(3)
            mlirjit.compile(axpy()).axpy(2.0, y, y)
            print(y.sum(), numba.njit(lambda x: x.sum())(y), jax.jit(lambda x: x.sum())(y))"""
    assert run_python(script) == "9.0 9.0 9.0\n" * 2


@pytest.mark.parametrize("opt_level", [0, 3])
def test_a_long_branch_on_a_negated_condition(opt_level):
    def side(name, step):
        loops = "".join(
            f"""%{name}{i + 1} = scf.if %go -> i64 {{
              %s = arith.addi %{name}{i}, {step} : i64
              scf.yield %s : i64
            }} else {{ scf.yield %{name}{i} : i64 }}\n"""
            for i in range(300)
        )
        return f"{{ %{name}0 = arith.addi %a, %b : i64\n{loops} scf.yield %{name}300 : i64 }}"

    source = f"""func.func @f(%c: i1, %go: i1, %a: i64, %b: i64) -> i64 {{
      %true = arith.constant true
      %not = arith.xori %c, %true : i1
      %r = scf.if %not -> i64 {side("x", "%a")} else {side("y", "%b")}
      return %r : i64 }}"""
    f = mj.compile(source, opt_level=opt_level).f
    assert (f(False, True, 1, 2), f(True, True, 1, 2)) == (303, 603)
