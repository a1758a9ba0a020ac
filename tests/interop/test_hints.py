"""Each hint is triggered, and its remedy is carried out."""

import re

import numpy as np
import pytest
from helpers import function

import mlirjit as mj
from mlirjit._compiler import hints

VALUES = """%x: f32, %n: i32, %b: i1, %v: vector<4xf32>, %m: memref<4xf32>, %t: tensor<4xf32>, \
%q: tensor<2x2xf32>, %u: tensor<1x2x2xf32>"""
T, M, V, Q, U = (
    "tensor<4xf32>",
    "memref<4xf32>",
    "vector<4xf32>",
    "tensor<2x2xf32>",
    "tensor<1x2x2xf32>",
)
UNARY, BINARY = (
    f"ins(%t : {T}) outs(%t : {T}) -> {T}",
    f"ins(%t, %t : {T}, {T}) outs(%t : {T}) -> {T}",
)
TILES = "inner_dims_pos = [0] inner_tiles = [2] into"


def product(op, side):
    batch, operand, kind = ("b, ", "%u", U) if op == "batch_matmul" else ("", "%q", Q)
    subscripts = ["k, i", "k, j"] if side == "a" else ["i, k", "j, k"]
    maps = ", ".join(f"affine_map<({batch}i, j, k) -> ({batch}{s})>" for s in [*subscripts, "i, j"])
    operands = f"ins({operand}, {operand} : {kind}, {kind}) outs({operand} : {kind}) -> {kind}"
    return f"%r = linalg.{op} indexing_maps = [{maps}] {operands}"


# Statements in today's spelling, for the ops of the standard dialect.
STANDARD = [
    *[f"%r = arith.{op} %x, %x : f32" for op in ("addf", "divf", "mulf", "subf")],
    *[f"%r = arith.{op} %n, %n : i32" for op in ("addi", "muli", "subi")],
    *[f"%r = math.{op} %x : f32" for op in ("cos", "exp", "log", "sin", "sqrt", "tanh")],
    *[f"%r = memref.{op}() : {M}" for op in ("alloc", "alloca")],
    "%r = arith.cmpf olt, %x, %x : f32",
    "%r = arith.cmpi slt, %n, %n : i32",
    "%r = arith.fptosi %x : f32 to i32",
    "%r = arith.index_cast %n : i32 to index",
    "%r = arith.negf %x : f32",
    "%r = arith.select %b, %x, %x : f32",
    "%r = arith.sitofp %n : i32 to f32",
    'cf.assert %b, "no"',
    "cf.br ^next ^next:",
    "cf.cond_br %b, ^next, ^next ^next:",
    f"memref.dealloc %m : {M}",
    f"%r = memref.dim %m, %c0 : {M}",
    f"%r = memref.load %m[%c0] : {M}",
    f"memref.store %x, %m[%c0] : {M}",
    f"%r = memref.subview %m[0] [4] [1] : {M} to memref<4xf32, strided<[1]>>",
]

# An old op, and a statement that follows its hint. There is a row for each op that the hint names.
RENAMED = [
    *[(re.search(r"[a-z]+\.(\w+)", today)[1], today) for today in STANDARD],
    *[
        (f"arith.{op}f", f"%r = arith.{op}{end} %x, %x : f32")
        for op in ("max", "min")
        for end in ("imumf", "numf")
    ],
    ("bufferization.to_memref", f"%r = bufferization.to_buffer %t : {T} to {M}"),
    ("linalg.elemwise_binary", f"%r = linalg.add {BINARY}"),
    (
        "linalg.elemwise_binary",
        f"%r = linalg.elementwise kind=#linalg.elementwise_kind<add> {BINARY}",
    ),
    ("linalg.elemwise_unary", f"%r = linalg.exp {UNARY}"),
    (
        "linalg.elemwise_unary",
        f"%r = linalg.elementwise kind=#linalg.elementwise_kind<exp> {UNARY}",
    ),
    ("linalg.init_tensor", f"%r = tensor.empty() : {T}"),
    ("llvm.mlir.null", "%r = llvm.mlir.zero : !llvm.ptr"),
    ("math.abs", "%r = math.absf %x : f32"),
    (
        "memref.tensor_store",
        f"bufferization.materialize_in_destination %t in writable %m : ({T}, {M}) -> ()",
    ),
    ("scf.foreach_thread", f"scf.forall (%i) in (4) {{ memref.store %x, %m[%i] : {M} }}"),
    ("tensor.pack", f"%r = linalg.pack %t {TILES} %q : {T} -> {Q}"),
    ("tensor.unpack", f"%r = linalg.unpack %q {TILES} %t : {Q} -> {T}"),
    ("vector.extractelement", f"%r = vector.extract %v[%c0] : f32 from {V}"),
    ("vector.insertelement", f"%r = vector.insert %x, %v[%c0] : f32 into {V}"),
    ("vector.splat", f"%r = vector.broadcast %x : f32 to {V}"),
    *[
        (f"linalg.{op}_transpose_{side}", product(op, side))
        for op in ("matmul", "batch_matmul")
        for side in "ab"
    ],
]


def inside(statement):
    return function(VALUES, "", f"{statement}\nreturn")


EMPTY = "llvm.func @g() { llvm.return }\n"
PARALLEL = "scf.parallel (%i) = (%c0) to (%c1) step (%c1) {{ scf.{} }}"

# An old program, a part of its hint, and the program that follows the hint.
CHANGED = [
    ("func @f() { return }", "`func.func`", "func.func @f() { return }"),
    (inside("%r = constant 1 : i32"), "`arith.constant`", inside("%r = arith.constant 1 : i32")),
    ("llvm.func @g(!llvm.ptr<f32>)", "`!llvm.ptr`", "llvm.func @g(!llvm.ptr)"),
    (
        "func.func private @g(memref<4xf32, offset: ?, strides: [1]>)",
        "`strided<[1], offset: ?>`",
        "func.func private @g(memref<4xf32, strided<[1], offset: ?>>)",
    ),
    (
        inside(f"%r = bufferization.to_tensor %m : {M}"),
        "to tensor<...>",
        inside(f"%r = bufferization.to_tensor %m : {M} to {T}"),
    ),
    (
        inside(f"%r = vector.extract %v[0] : {V}"),
        "f32 from vector",
        inside(f"%r = vector.extract %v[0] : f32 from {V}"),
    ),
    (
        inside(f"%r = tensor.expand_shape %t [[0, 1]] : {T} into {Q}"),
        "output_shape [2, 2]",
        inside(f"%r = tensor.expand_shape %t [[0, 1]] output_shape [2, 2] : {T} into {Q}"),
    ),
    (
        EMPTY + "llvm.mlir.global_ctors {ctors = [@g], priorities = [0 : i32]}",
        "data = [#llvm.zero]",
        EMPTY + "llvm.mlir.global_ctors ctors = [@g], priorities = [0 : i32], data = [#llvm.zero]",
    ),
    (inside(PARALLEL.format("yield")), "`scf.reduce`", inside(PARALLEL.format("reduce"))),
    ("func.func @g()", "`func.func private`", "func.func private @g()"),
]


def hint_of(source, **options):
    with pytest.raises(mj.CompileError) as caught:
        mj.compile(source, **options)
    return str(caught.value).partition("\nhint: ")[2]


def test_the_tables_cover_every_hint():
    assert {old for old, _ in RENAMED} | {"constant", "func"} == set(hints._RENAMED_OPS)
    for *_, advice in hints._CHANGED_SYNTAX:
        assert any(part in advice for _, part, _ in CHANGED), advice
    assert set(hints._OTHER_DIALECTS) == {"torch"}


@pytest.mark.parametrize(("old", "today"), RENAMED)
def test_a_renamed_op(old, today):
    name = re.search(r"[a-z]+\.[\w.]+", today)[0]
    assert f"`{name}" in hint_of(inside(f"{old} %x"))
    mj.compile(inside(today), opt_level=0)


@pytest.mark.parametrize(("old", "advice", "today"), CHANGED)
def test_changed_syntax(old, advice, today):
    assert advice in hint_of(old)
    mj.compile(today, opt_level=0)


@pytest.mark.parametrize("removed", hints._REMOVED_PASSES)
def test_a_removed_pass(removed):
    source = function(f"%m: {M}", "f32", f"%r = memref.load %m[%c1] : {M}\nreturn %r : f32")
    passes = re.findall("`(.*?)`", hint_of(source, pipeline=removed))
    assert passes
    assert mj.compile(source, pipeline=",".join(passes)).f(np.arange(4, dtype=np.float32)) == 1


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_torch():
    fx, torch = pytest.importorskip("torch_mlir.fx"), pytest.importorskip("torch")
    model, x = torch.nn.ReLU(), torch.tensor([-1.0, 2.0])
    output_type = re.search('output_type="(.*?)"', hint_of(fx.export_and_import(model, x)))[1]
    exported = fx.export_and_import(model, x, output_type=output_type)
    assert mj.compile(exported).main(x).tolist() == [0, 2]
